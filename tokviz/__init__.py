"""The debugger for tokenizers. These functions and what they return are the public API."""

from tokviz.api import diff, lint, load, show, stats

__all__ = ["diff", "lint", "load", "show", "stats"]
