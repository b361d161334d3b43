"""Compare a tokenizer's ids for a text with ids that the user pasted from another engine."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile, zip_longest

from tokviz.formats.engines.backend import Engine
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.backend import EncodedBatch
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.readings import with_reading
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.wording import counted, listing


def against_pasted(
    handle: TokenizerHandle, text: str, ids: list[int]
) -> tuple[str, list[Tokenization]]:
    """Return a sentence on where the ids part, and the text as each side tokenizes it.

    If the ids lack the template's tokens at one end or both, they are compared without those, and
    a second sentence says so.
    """
    tokenizer = Tokenizer(handle)
    full = tokenizer.inspect(text)
    native = full if ids == full.ids else _without_missing_template(ids, handle, full)
    same_template = native is full
    pasted = _always_giving(ids, handle).inspect(text, specials=same_template)
    if ids == native.ids:
        summary = f"The ids are the same, all {counted(len(ids), 'token')}."
        pasted = replace(pasted, spans=native.spans)
    else:
        index = next(n for n, (a, b) in enumerate(zip_longest(native.ids, ids)) if a != b)
        summary = (
            f"They part at token {index + 1:,}: {_token_at(native, index)} "
            f"against the pasted {_token_at(pasted, index)}."
        )
    if not same_template:
        summary += (
            f" The pasted ids lack {_left_out(full, native)}, so the comparison leaves that out."
        )
    return summary, [native, pasted]


def _without_missing_template(
    ids: list[int], handle: TokenizerHandle, full: Tokenization
) -> Tokenization:
    """Return the tokenization without the template's tokens at each end where the ids have none.

    An end has none if it has no more special tokens than the text itself gives there. A wrong BOS
    is thus a difference, and not a missing template.
    """
    bare = Tokenizer(handle).inspect(full.text, specials=False)
    if ids == bare.ids:
        return bare
    template = set(_template_pieces(full))

    def is_special(id: int) -> bool:
        piece = handle.backend.piece(id)
        return piece is None or piece.kind is PieceKind.SPECIAL or piece.as_special() in template

    def specials_at(end: Iterable[int]) -> int:
        return len(list(takewhile(is_special, end)))

    typed = specials_at(bare.ids), specials_at(reversed(bare.ids))
    added = specials_at(full.ids) - typed[0], specials_at(reversed(full.ids)) - typed[1]
    has_start = added[0] > 0 and specials_at(ids) > typed[0]
    has_end = added[1] > 0 and specials_at(reversed(ids)) > typed[1]
    cut_start, cut_end = (0 if has_start else added[0]), (0 if has_end else added[1])
    if not template or (cut_start <= 0 and cut_end <= 0):
        return full
    if not (has_start or has_end):
        return bare
    return replace(full, spans=full.spans.keep(max(cut_start, 0), len(full.ids) - max(cut_end, 0)))


def _template_pieces(tokenization: Tokenization) -> list[Piece]:
    spans = tokenization.spans
    inserted = (spans.pieces[row] for row in spans.index[spans.inserted].tolist())
    return [piece for piece in inserted if piece.kind is PieceKind.SPECIAL]


def _left_out(full: Tokenization, compared: Tokenization) -> str:
    """Name the template's tokens that the comparison goes without. An engine does not show them."""
    missing = Counter(_template_pieces(full)) - Counter(_template_pieces(compared))
    names = listing([piece.spelling for piece in missing])
    return f"what the template adds ({names})" if missing else "what the template adds"


def _always_giving(ids: list[int], handle: TokenizerHandle) -> Tokenizer:
    """Return an engine that gives these ids for any text, spelled by the handle's vocabulary."""
    engine = Engine(
        handle.info, lambda texts, _: EncodedBatch.of([ids] * len(texts)), handle.backend
    )
    return Tokenizer(replace(handle.running(engine), name="pasted ids"))


def _token_at(tokenization: Tokenization, index: int) -> str:
    if index >= len(tokenization.spans):
        return "nothing"
    token = tokenization.tokens[index]
    return f"{token.id} ({with_reading(token.piece, token.bytes)})"
