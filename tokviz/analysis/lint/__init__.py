"""Find what in a tokenizer is likely to cause its users trouble.

`linting.py` runs each file of `rules/` on one `Context`, which computes what the rules share. Each
chat template gets a `trial` on many `shapes` of conversation.
"""
