"""Check for settings of one run that were saved into the file: truncation, padding and dropout."""

from collections.abc import Iterator

from tokviz.analysis.lint.finding import FileFix, Finding
from tokviz.analysis.lint.inspecting import first_failing, first_showing, is_truncated
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage, Step
from tokviz.model.tokenization import Tokenization
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.wording import counted

_MAX_EXAMPLE_LENGTH = 20_000
_WORDS_PAST_LIMIT = 6
_UNITS = ("a ", "the cat 7\n")
"""What long texts repeat. A tokenizer can drop the first, or join many of them in one token."""


def truncation_and_padding(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report a file that cuts or pads every text, and one whose truncation raises an error."""
    definition = handle.backend.definition
    steps = definition.steps_of(Stage.POST_PROCESSOR) if definition else []
    for step in steps:
        if step["type"] == "Truncation":
            yield from _failing_truncation(handle, step["max_length"])
            yield _truncation(handle, step["max_length"])
        elif step["type"] == "Padding":
            yield _padding(handle, step)


def dropout(backend: Backend) -> Iterator[Finding]:
    """Report a stored BPE dropout, which tokviz itself switches off."""
    rate = backend.definition.other_settings.get("dropout") if backend.definition else None
    if rate:
        yield Finding(
            "baked-dropout",
            "warning",
            f"The file stores a BPE dropout of {rate}.",
            "Other loaders give the same text other ids on every call.",
            'Set "dropout" to null for inference.',
            fix=FileFix.DROPOUT,
        )


def _failing_truncation(handle: TokenizerHandle, max_length: int) -> Iterator[Finding]:
    text = _text_longer_than(min(max_length, limits.PADDED_LENGTH))
    try:
        with native_errors("Encoding fails on a text that is to be cut"):
            handle.backend.encode(text, specials=True)
    except TokvizError as error:
        yield Finding(
            "encoding-fails",
            "error",
            str(error),
            "One long text stops a job.",
            'Set "truncation" to null.',
            example=text[:_MAX_EXAMPLE_LENGTH],
            inspect_text=first_failing(handle, [text[:_MAX_EXAMPLE_LENGTH], text]),
            fix=FileFix.TRUNCATION,
        )


def _truncation(handle: TokenizerHandle, max_length: int) -> Finding:
    units = _UNITS if max_length < _MAX_EXAMPLE_LENGTH else ()
    texts = [_text_longer_than(max_length, unit) for unit in units]
    return Finding(
        "baked-truncation",
        "warning",
        f"The file cuts every text to {counted(max_length, 'token')}.",
        "Loaders that follow the file drop the rest of a long text without a word.",
        'Set "truncation" to null, and truncate where the model is called.',
        example=texts[0] if texts else None,
        inspect_text=first_showing(handle, texts, is_truncated),
        fix=FileFix.TRUNCATION,
    )


def _padding(handle: TokenizerHandle, step: Step) -> Finding:
    def is_padded(result: Tokenization) -> bool:
        return any(t.inserted and step["token"] in (t.piece, t.id) for t in result.tokens)

    length = counted(step["length"], "token") if step["length"] else "a batch's longest"
    pads_a_lone_text = step["length"] or step["pad_to_multiple_of"]
    return Finding(
        "baked-padding",
        "warning",
        f"The file pads every text to {length}.",
        "Token counts are too high, and padding reaches code that passes no mask.",
        'Set "padding" to null, and pad where the model is called.',
        example="a" if pads_a_lone_text else None,
        inspect_text=first_showing(handle, ["a", "a b"] if pads_a_lone_text else [], is_padded),
        fix=FileFix.PADDING,
    )


def _text_longer_than(tokens: int, unit: str = _UNITS[0]) -> str:
    return unit * (tokens + _WORDS_PAST_LIMIT)
