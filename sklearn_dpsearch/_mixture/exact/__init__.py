"""The exact search: A* under a bound from column generation."""
