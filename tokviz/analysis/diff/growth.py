"""Tell whether a vocabulary kept its ids, and whether it did nothing but grow."""

from collections.abc import Collection, Sequence

from tokviz.analysis.diff.changes.change import (
    AddedTokenChange,
    AnyChange,
    Presence,
    VocabularyChange,
)
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.model.definition import Definition


def keeps_ids(pair: TokenizerPair) -> bool:
    """Tell whether every old id still stands for the same piece."""
    if diff := pair.definition_diff:  # Quicker than listing the vocabularies.
        is_same = diff.tables.has_same_ids and diff.old.added == diff.new.added
        return is_same or all_ids(diff.old).items() <= all_ids(diff.new).items()
    return not (pair.vocabularies.removed or pair.vocabularies.renumbered)


def only_adds_tokens(old: Definition, new: Definition, changes: Sequence[AnyChange]) -> bool:
    """Tell whether each change that can alter ids is a new piece, or a merge that goes with one."""
    if not (staged := [change for change in changes if change.stage]):
        return True
    if not all(getattr(change, "presence", None) is Presence.ADDED for change in staged):
        return False
    new_pieces = all_ids(new).keys() - all_ids(old).keys()
    return all(_is_addition(change, new_pieces) for change in staged)


def _is_addition(change: AnyChange, new_pieces: Collection[str]) -> bool:
    """Tell whether an addition is of nothing but these pieces and their merges.

    An old piece that becomes an added token is no such change, and nor is a merge of old pieces.
    """
    if isinstance(change, AddedTokenChange):
        return all(token in new_pieces for token in change.tokens)
    if isinstance(change, VocabularyChange):
        return all(any(p in new_pieces for p in ("".join(m), *m)) for m in change.merges)
    return False


def all_ids(definition: Definition) -> dict[str, int]:
    """Return the id of each piece, the added tokens among them."""
    return {**definition.ids, **{token: flags["id"] for token, flags in definition.added.items()}}
