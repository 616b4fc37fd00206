"""Slow, plain twins of the kernels, and seeded corpora. Nothing here imports the package."""
