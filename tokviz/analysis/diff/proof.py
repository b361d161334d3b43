"""Prove that two byte-level BPEs of different formats agree, by their normal forms."""

from typing import NamedTuple

from tokviz.formats.ranks.normal_form import NoNormalFormError, NormalForm, normal_form
from tokviz.formats.ranks.regex_engines import classes_agree
from tokviz.model.definition import Definition


class Proof(NamedTuple):
    """How far two tokenizers are proven equal."""

    statement: str | None = None
    """What was proven, if anything."""
    obstacle: str | None = None
    """A clause on what stands in the way of a whole proof, if one was tried."""

    @property
    def is_whole(self) -> bool:
        return self.statement is not None and self.obstacle is None


EQUAL_DEFINITIONS = Proof(
    "Proven: as they were read, both have the same steps, pieces, merges and ids. A bare "
    "vocabulary records no offsets and no template for pairs of texts, so those were not compared."
)


def prove(old: Definition, new: Definition) -> Proof:
    """Compare the normal forms. The proof covers all texts, or those without added tokens."""
    forms = []
    for side, definition in (("old", old), ("new", new)):
        try:
            forms.append(normal_form(definition))
        except NoNormalFormError as reason:
            return Proof(obstacle=f"as for the {side} one, {reason}")
    before, after = forms
    if obstacle := _difference_in_plain_text(before, after):
        return Proof(obstacle=obstacle)
    grounds = (
        f"Both split by {before.pattern.name} regex, apply the same {len(before.merged):,} merges "
        "in the same order, and number the pieces alike."
    )
    if obstacle := _other_difference(before, after):
        texts = "every text" if before.added == after.added else "a text without added tokens"
        return Proof(f"Proven: {texts} gets the same ids, before any template. {grounds}", obstacle)
    return Proof(
        "Proven: every text gets the same ids, and they decode to the same text when special "
        f"tokens are kept. {grounds}"
    )


def _difference_in_plain_text(old: NormalForm, new: NormalForm) -> str | None:
    if old.pattern != new.pattern:
        return f"the old one splits by {old.pattern.name} regex, and the new by {new.pattern.name}"
    if old.ids != new.ids:
        return "they do not give the same pieces with the same ids"
    if old.merged != new.merged:
        return "they merge in another order"
    if old.in_tiktoken != new.in_tiktoken and not classes_agree(old.pattern.portable[0]):
        return "the installed tiktoken and tokenizers follow different versions of Unicode"
    return None


def _other_difference(old: NormalForm, new: NormalForm) -> str | None:
    if old.added != new.added:
        return "they do not match the same added tokens in a text"
    if old.texts != new.texts:
        return "some ids that no text gives stand for other pieces"
    if old.extras or new.extras:
        return f"as for the {'old' if old.extras else 'new'} one, {old.extras or new.extras}"
    return None
