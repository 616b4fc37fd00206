"""Local search on a partition, and its merge tree."""
