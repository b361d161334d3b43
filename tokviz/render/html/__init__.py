"""Render results as HTML, for the app and for reports that work offline.

The markup is in `templates/`, as Jinja macros. Each module here works out what to show, and passes
it to the template of its own name. A fragment is returned as `Markup`, which another template takes
as it is. A whole page is returned as a plain `str`.
"""
