"""The debugger for tokenizers. These functions and what they return are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "audit",
    "chat",
    "convert",
    "diff",
    "edit",
    "history",
    "lint",
    "load",
    "show",
    "stats",
    "verify",
]

if TYPE_CHECKING:
    from tokviz.api import (
        audit,
        chat,
        convert,
        diff,
        edit,
        history,
        lint,
        load,
        show,
        stats,
        verify,
    )
else:
    # On first use, since the app and each worker start through this file too.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'tokviz' has no attribute {name!r}")
        return getattr(import_module("tokviz.api"), name)

    def __dir__() -> list[str]:
        return __all__
