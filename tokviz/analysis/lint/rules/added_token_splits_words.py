"""An added token matches inside words that the vocabulary has whole, and so breaks them up."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import RETRAINING, Findings, Rule
from tokviz.model.piece import PieceKind
from tokviz.model.readings import Speller
from tokviz.runtime.wording import counted, listing, quoted

RULE = Rule(
    "added-token-splits-words",
    "warning",
    "Words that the model knows reach it as pieces that it has not seen together.",
    "Add such a token with single_word on, or put it in the model's own vocabulary.",
    RETRAINING,
)


def check(context: Context) -> Findings:
    backend = context.backend.unlimited
    added = {p.id: p.spelling for p in context.added_tokens if p.spelling.strip().isalnum()}
    if not added:
        return
    starts = [piece for piece in backend.pieces if piece.kind is PieceKind.NORMAL]
    if backend.info.algorithm.startswith("WordPiece"):  # Leave out what continues a word.
        starts = [piece for piece in starts if backend.content_key(piece).startswith(b" ")]
    texts = (piece.bytes.decode(errors="replace") for piece in starts)
    words = [text for text in texts if text.strip().isalnum()]
    cut: dict[int, list[str]] = {}
    for word, ids in zip(words, backend.encode_batch(words, specials=False).split(), strict=True):
        for id in added.keys() & ids.tolist():
            if len(word.strip()) > len(added[id].strip()):
                cut.setdefault(id, []).append(word)
    if cut:
        # Words come in the order of their ids, which puts common ones first.
        id, (example, *_) = next(iter(cut.items()))
        pieces = map(backend.piece_or_placeholder, backend.encode(example, specials=False).tolist())
        count = len({word for words in cut.values() for word in words})
        message = (
            f"{counted(len(cut), 'added token')} ({listing([added[id] for id in cut])}) can match "
            f"inside a word, and cut {counted(count, 'word')} of the vocabulary: "
            f"{quoted(example)} becomes {' '.join(map(Speller().name, pieces))}."
        )
        yield RULE.finding(message, example, context.giving([example], id))
