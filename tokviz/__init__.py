"""The debugger for tokenizers. These functions and what they return are the public API."""

from tokviz.api import diff, load

__all__ = ["diff", "load"]
