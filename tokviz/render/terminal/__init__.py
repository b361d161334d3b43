"""Print results in a terminal, with rich."""
