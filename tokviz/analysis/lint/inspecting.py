"""Find a text that shows a fault when it is opened in the token view.

A check mostly probes the tokenizer without its template, truncation and padding. The view runs it
whole, so each text is tried again as the view would run it.
"""

from collections.abc import Callable, Iterable

from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.errors import TokvizError


def first_showing(
    handle: TokenizerHandle, texts: Iterable[str | None], shows: Callable[[Tokenization], bool]
) -> str | None:
    """Return the first text whose tokens show the fault, or None if there is none."""
    for text in filter(None, texts):
        result = _inspect(handle, text)
        if result is not None and shows(result):
            return text
    return None


def first_giving(handle: TokenizerHandle, texts: Iterable[str], id: int | None) -> str | None:
    """Return the first text of which some part becomes the token with this id."""
    return first_showing(
        handle, texts, lambda result: any(t.id == id and not t.inserted for t in result.tokens)
    )


def first_failing(handle: TokenizerHandle, texts: Iterable[str | None]) -> str | None:
    """Return the first text for which the view shows an error in place of tokens."""
    return next((text for text in filter(None, texts) if _inspect(handle, text) is None), None)


def is_truncated(result: Tokenization) -> bool:
    return any(loss.kind == "truncated" for loss in result.losses)


def _inspect(handle: TokenizerHandle, text: str) -> Tokenization | None:
    try:
        return Tokenizer(handle).inspect(text)
    except TokvizError:
        return None
