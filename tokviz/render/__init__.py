"""Results as a token view, a table, a chart or terminal output."""
