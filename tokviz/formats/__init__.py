"""The tokenizer formats. Nothing above this package asks which one it has.

Each file format has a module with a `Backend` and a `FORMAT` (see `file_format.py`), and a line in
`registry.py`. `detect.py` tells which format a file has, and `opening.py` opens it.
"""
