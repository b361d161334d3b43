"""Compare a tokenizer's ids for a text with ids that the user pasted from another engine."""

from dataclasses import replace

from tokviz.formats.engines.backend import Engine
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.backend import EncodedBatch
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.wording import counted


def against_pasted(
    handle: TokenizerHandle, text: str, ids: list[int]
) -> tuple[str, list[Tokenization]]:
    """Return a sentence on where the ids part, and the text as each side tokenizes it."""
    tokenizer = Tokenizer(handle)
    native = tokenizer.inspect(text)
    pasted = _always_giving(ids, handle).inspect(text)
    if ids == native.ids:
        summary = f"The ids are the same, all {counted(len(ids), 'token')}."
    elif ids == tokenizer.encode(native.text, specials=False):
        summary = "The ids are the same, but without the tokens that the template adds."
    else:
        index = _first_mismatch(native.ids, ids)
        summary = (
            f"They part at token {index + 1:,}: {_token_at(native, index)} "
            f"against the pasted {_token_at(pasted, index)}."
        )
    return summary, [native, pasted]


def _always_giving(ids: list[int], handle: TokenizerHandle) -> Tokenizer:
    """Return an engine that gives these ids for any text, spelled by the handle's vocabulary."""
    engine = Engine(
        handle.info, lambda texts, _: EncodedBatch.of([ids] * len(texts)), handle.backend
    )
    return Tokenizer(replace(handle, name="pasted ids", _backend=engine))


def _first_mismatch(a: list[int], b: list[int]) -> int:
    for index, (x, y) in enumerate(zip(a, b, strict=False)):
        if x != y:
            return index
    return min(len(a), len(b))


def _token_at(tokenization: Tokenization, index: int) -> str:
    if index >= len(tokenization.spans):
        return "nothing"
    token = tokenization.tokens[index]
    return f"{token.id} ({token.piece})"
