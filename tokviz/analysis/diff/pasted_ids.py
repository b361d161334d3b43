"""Ids that another engine gave for a text, against a tokenizer's own."""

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
    """A sentence, and the text in the tokenizer and in the pasted ids."""
    tokenizer = Tokenizer(handle)
    own = tokenizer.inspect(text)
    engine = Engine(
        handle.info, lambda texts, _: EncodedBatch.of([ids] * len(texts)), handle.backend
    )
    other = Tokenizer(replace(handle, name="pasted ids", _backend=engine)).inspect(text)
    mine = own.ids
    if ids == mine:
        return f"The ids are the same, all {counted(len(ids), 'token')}.", [own, other]
    if ids == tokenizer.encode(own.text, specials=False):
        return "The ids are the same, but without the tokens that the template adds.", [own, other]
    at = next((n for n, id in enumerate(ids) if mine[n : n + 1] != [id]), len(ids))
    first, second = (
        f"{result.tokens[at].id} ({result.tokens[at].piece})"
        if at < len(result.spans)
        else "nothing"
        for result in (own, other)
    )
    return f"They part at token {at + 1:,}: {first} against the pasted {second}.", [own, other]
