"""A text that spells a special token gets that token, so untrusted input can steer the model."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import IN_CALLER, Findings, Rule
from tokviz.model.piece import PieceKind
from tokviz.runtime.wording import counted, listing

RULE = Rule(
    "special-in-text",
    "info",
    "A document or a user can end a turn or a sequence by typing one.",
    "Escape them in untrusted text, or encode that with special tokens split.",
    IN_CALLER,
)


def check(context: Context) -> Findings:
    backend = context.backend.unlimited
    names = [piece.spelling for piece in backend.info.specials if piece.kind is PieceKind.SPECIAL]
    encoded = backend.encode_batch(names, specials=False).split()
    if found := [
        name for name, ids in zip(names, encoded, strict=True) if backend.find(name) in ids
    ]:
        # A token with `single_word` on is matched only between words.
        texts = [f"a{found[0]}b", f"a {found[0]} b", found[0]]
        message = f"Text can spell {counted(len(found), 'special token')}: {listing(found)}."
        yield RULE.finding(message, texts[0], context.giving(texts, backend.find(found[0])))
