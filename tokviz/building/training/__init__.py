"""Train tokenizers. `recipes.train` is the way in; `flavors.py` and `small.py` do the work."""
