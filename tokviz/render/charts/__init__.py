"""Draw results as Altair charts."""
