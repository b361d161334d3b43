"""The debugger for tokenizers. `load` and the tokenizer it returns are the public API."""

from tokviz.encoding.tokenizer import load

__all__ = ["load"]
