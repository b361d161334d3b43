"""No text gives some pieces, so their embeddings stay untrained. It warns only with a proof."""

from tokviz.analysis.chat.control_tokens import TAG
from tokviz.analysis.diff.probes.targeted import texts_containing
from tokviz.analysis.explain.bpe import replay_merges
from tokviz.analysis.explain.model_tables import model_tables
from tokviz.analysis.lint.context import Context, is_truncated
from tokviz.analysis.lint.rule import RETRAINING, Findings, Rule, Shown
from tokviz.analysis.vocabulary.reachability import unreached_pieces
from tokviz.model.backend import Backend
from tokviz.model.piece import Piece
from tokviz.model.readings import Speller
from tokviz.runtime.wording import counted, listing

_MOST_LISTED = 5
RULE = Rule(
    "unreachable-token",
    "warning",
    "Their embeddings stay untrained, and a model that emits one can derail.",
    "Restore the merges that make them, or leave the pieces out.",
    RETRAINING,
)
_MISTYPED = RULE._replace(
    consequence="llama.cpp does not match a token of the type normal in a text, and so spells it "
    "out in pieces.",
    remedy="Give them the token type user-defined, or control if users should not see them, or "
    "convert the model again.",
    why_not_fixed="tokviz does not write GGUF files.",
)


def check(context: Context) -> Findings:
    unreached = unreached_pieces(context.backend.unlimited)
    proven = _never_merged(context.backend.unlimited, unreached)
    definition = context.backend.definition
    has_types = definition is not None and definition.token_types is not None
    mistyped = [piece for piece in proven if has_types and TAG.fullmatch(piece.spelling)]
    for rule, pieces in (_MISTYPED, mistyped), (RULE, sorted({*proven} - {*mistyped})):
        if pieces:
            message = f"No order of merges makes {_named(pieces)}."
            yield rule.finding(message, _example(pieces[:1]), _shown(context, pieces))
    if others := sorted(set(unreached) - set(proven)):
        message = f"No text that was tried gives {_named(others)}."
        remedy = "None, if they are placeholders or bytes that UTF-8 never uses."
        shown = _shown(context, others)
        yield RULE.finding(message, _example(others), shown, severity="info", remedy=remedy)


def _never_merged(backend: Backend, pieces: list[Piece]) -> list[Piece]:
    """Return the pieces that BPE's merges cannot make in any text.

    BPE gives a piece in some text only if it gives it for the piece's spelling alone. That does
    not hold for a model that looks whole words up, or that spells with a prefix or a suffix.
    """
    if not (pieces and backend.definition) or (model := model_tables(backend)).algorithm != "BPE":
        return []
    if model.settings.get("ignore_merges") or model.prefix or model.suffix:
        return []
    joined = (piece for piece in pieces if len(piece.spelling) > 1)
    return [piece for piece in joined if len(replay_merges(model, piece.spelling).trees) > 1]


def _example(pieces: list[Piece]) -> str | None:
    """Return a text that holds the first of the pieces that any text can hold."""
    return next((text for p in pieces if p.bytes for text in texts_containing(p.bytes)), None)


def _shown(context: Context, pieces: list[Piece]) -> Shown | None:
    """Find the text of a piece that the message names, which Inspect shows as other tokens."""
    texts, ids = [_example([piece]) for piece in pieces[:_MOST_LISTED]], {p.id for p in pieces}
    return context.showing(texts, lambda got: ids.isdisjoint(got.ids) and not is_truncated(got))


def _named(pieces: list[Piece]) -> str:
    names = [Speller().name(piece) or "(empty)" for piece in pieces]
    return f"{counted(len(pieces), 'piece')}: {listing(names, _MOST_LISTED)}"
