"""Present results.

`reports/` turns each result into `blocks`, which `terminal/`, `html/` and `markdown` draw. `web/`
is the token view, `charts/` and `tables` serve the app, and `text/` has the words that all share.
"""
