"""Find what in a tokenizer is likely to cause its users trouble.

A check is a function that yields a `Finding` for each fault. `linting.py` lists and runs them.
"""
