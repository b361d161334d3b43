"""Render blocks and the app's own fragments as HTML, by the Jinja macros in `templates/`.

A fragment is returned as `Markup`, which another template takes as it is. A whole page, which works
offline, is returned as a plain `str`.
"""
