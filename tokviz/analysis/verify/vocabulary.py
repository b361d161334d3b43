"""The check `vocabulary`: each id means the same piece."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from tokviz.analysis.diff.conversion import Conversion
from tokviz.analysis.verify.remedies import Kind
from tokviz.analysis.verify.result import Basis, Check, Failure
from tokviz.analysis.verify.targets import Target
from tokviz.formats.engines.interpreter import Interpreter
from tokviz.formats.engines.program import Program, RefusalError, failures_are_errors
from tokviz.formats.engines.servers.llama import LlamaServer
from tokviz.formats.engines.servers.ollama import Ollama
from tokviz.formats.gguf.converter import is_same_spelling, is_typed_control, padding_id
from tokviz.formats.gguf.header import PREFIX
from tokviz.model.backend import Backend
from tokviz.model.piece import Piece, PieceKind
from tokviz.runtime.wording import counted, listing, quoted

T = TypeVar("T")

_IDS_PER_DECODING = 500
_MOST_SOUGHT = 3


class _Difference(NamedTuple):
    id: int
    model: str | None
    target: str | None
    """None if that side has no such id."""


def check(target: Target) -> Check:
    model, program = target.view, target.program
    same = f"All {len(model.pieces):,} ids mean the same piece."
    basis: Basis = "ran"
    is_counted = True
    if isinstance(program, LlamaServer) and program.vocab_size and program.takes_lists:
        found = _by_bytes(model, program.pieces())
    elif isinstance(program, Interpreter):
        found = _by_spelling(model, program.spellings())
    elif isinstance(program, Ollama):
        if not isinstance(tokens := program.modelfile.keys.get(f"{PREFIX}tokens"), list):
            return Check.skipped("vocabulary", target.name, "Ollama does not list its tokens.")
        found = _by_spelling(model, dict(enumerate(map(str, tokens))))
    elif program:
        try:
            with failures_are_errors():
                program.decode(model.encode("a", specials=False).tolist())
        except RefusalError as error:
            return Check.skipped("vocabulary", target.name, f"It decodes no ids: {error.reason}.")
        ids, step = [piece.id for piece in model.pieces], _IDS_PER_DECODING
        parts = (ids[start : start + step] for start in range(0, len(ids), step))
        found = [*islice((d for p in parts for d in _by_decoding(model, program, p)), _MOST_SOUGHT)]
        same = f"The model's {len(ids):,} ids decode to the same text. It lists no vocabulary."
        is_counted = False
    elif target.handle.spec.is_engine:
        return Check.skipped("vocabulary", target.name, "An engine gives only ids.")
    else:
        basis = "ran" if target.handle.spec.transformers else "proven"
        found = _in_files(model, target.handle.backend)
    found = [d for d in found if d.target or padding_id(d.model or "") is None]  # A GGUF model's.
    failures = [_failure(target, found, is_counted)] if found else []
    if target.kind is Kind.GGUF:
        failures += _hidden_tokens(target)
    return target.conclude("vocabulary", basis, same, failures)


def _failure(target: Target, found: Sequence[_Difference], is_counted: bool) -> Failure:
    def side(piece: str | None) -> str:
        return "nothing" if piece is None else quoted(piece)

    id, ours, theirs = found[0]
    summary = f"Id {id} is {side(ours)} in the model, and {side(theirs)} in the target."
    if len(found) > 1:
        summary += f" {'In all' if is_counted else 'At least'} {counted(len(found), 'id')} differ."
    piece = target.view.piece(id)
    witness = piece.surface.decode(errors="replace") if piece else theirs
    return Failure.of("other-piece", summary, target.remedy("other-piece"), witness)


def _hidden_tokens(target: Target) -> list[Failure]:
    """Report the added tokens that the model writes as text, and that llama.cpp would not show."""
    added = (piece for piece in target.view.pieces if piece.kind is PieceKind.ADDED)
    pairs = ((piece, target.handle.backend.piece(piece.id)) for piece in added)
    hidden = [
        ours.spelling
        for ours, theirs in pairs
        if theirs and theirs.kind is PieceKind.SPECIAL and not is_typed_control(ours.spelling)
    ]
    summary = f"It types {listing(hidden)} as control, so llama.cpp leaves that out of its answers."
    remedy = target.remedy("token-hidden")
    return [Failure.of("token-hidden", summary, remedy, hidden[0])] if hidden else []


def _in_files(model: Backend, other: Backend) -> list[_Difference]:
    if conversion := Conversion.of(model, other):  # That leaves out the converter's padding.
        model, other = conversion.sides
    ours, theirs = ({piece.id: piece for piece in side.pieces} for side in (model, other))

    def is_same(a: Piece | None, b: Piece | None) -> bool:
        if a is None or b is None:
            return False
        return a.spelling == b.spelling or model.content_key(a) == other.content_key(b)

    return _differences(ours, theirs, is_same, lambda piece: piece.spelling)


def _by_spelling(model: Backend, theirs: Mapping[int, str]) -> list[_Difference]:
    ours = {piece.id: piece.spelling for piece in model.pieces}
    is_word_piece = model.info.algorithm == "WordPiece"

    def is_same(a: str | None, b: str | None) -> bool:
        if a is None or b is None:
            return b is not None and padding_id(b) is not None
        return a == b or is_same_spelling(a.removeprefix("##" * is_word_piece), b, is_word_piece)

    return _differences(ours, theirs, is_same, str)


def _by_bytes(model: Backend, told: Sequence[Piece]) -> list[_Difference]:
    """Compare with the text that llama.cpp writes for each id. For a spare row it writes none."""
    ours = {piece.id: piece for piece in model.pieces}
    theirs = {piece.id: piece for piece in told}
    is_word_piece = model.info.algorithm == "WordPiece"

    def is_same(a: Piece | None, b: Piece | None) -> bool:
        if a is None or b is None:
            return b is not None and (not b.bytes or padding_id(b.spelling) is not None)
        written = b.bytes.removeprefix(b" " * is_word_piece)
        return written == a.surface or is_same_spelling(a.spelling, b.spelling, is_word_piece)

    def shown(piece: Piece) -> str:
        return piece.bytes.decode(errors="backslashreplace") or piece.spelling

    return _differences(ours, theirs, is_same, shown)


def _differences(
    ours: Mapping[int, T],
    theirs: Mapping[int, T],
    is_same: Callable[[T | None, T | None], bool],
    shown: Callable[[T], str],
) -> list[_Difference]:
    """Compare two vocabularies at each id that either has."""
    pairs = ((id, ours.get(id), theirs.get(id)) for id in sorted(ours.keys() | theirs.keys()))
    return [
        _Difference(id, None if a is None else shown(a), None if b is None else shown(b))
        for id, a, b in pairs
        if not is_same(a, b)
    ]


def _by_decoding(model: Backend, program: Program, ids: list[int]) -> Iterator[_Difference]:
    """Halve a run of ids that decodes to another text, down to single ids."""
    ours: str = model.decode(ids, keep_specials=True)
    try:
        theirs = program.decode(ids)
    except RefusalError:  # It has no such id.
        theirs = ""
    if theirs.removeprefix(" ") == ours.removeprefix(" "):
        return  # Decoders differ on a first space.
    if len(ids) > 1:
        for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :]):
            yield from _by_decoding(model, program, half)
    else:
        yield _Difference(ids[0], ours, theirs or None)
