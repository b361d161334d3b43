"""What changed between two definitions of one family, and definitions in between."""
