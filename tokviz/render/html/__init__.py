"""Render results as HTML, for the app and for reports that work offline."""
