"""Tell whether a vocabulary kept its ids, and whether it did nothing but grow."""

from collections.abc import Collection

from tokviz.analysis.diff.changes.change import AddedTokenChange, Change, Presence, VocabularyChange
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.model.definition import Definition


def keeps_ids(pair: TokenizerPair) -> bool:
    """Tell whether every old id still stands for the same piece."""
    if diff := pair.definition_diff:  # Quicker than listing the vocabularies.
        return all_ids(diff.old).items() <= all_ids(diff.new).items()
    return not (pair.vocabularies.removed or pair.vocabularies.renumbered)


def only_adds_tokens(pair: TokenizerPair) -> bool:
    """Tell whether each change is a new piece, or a merge that makes or needs one."""
    diff = pair.definition_diff
    if diff is None or any(change.stage for change in pair.other_setting_changes):
        return False
    if not pair.changes:
        return True
    new_pieces = all_ids(diff.new).keys() - all_ids(diff.old).keys()
    return all(is_addition(change, new_pieces) for change in pair.changes)


def is_addition(change: Change, new_pieces: Collection[str]) -> bool:
    """Tell whether a change adds nothing but these pieces and their merges.

    An old piece that becomes an added token is no such change, and nor is a merge of old pieces.
    """
    if isinstance(change, AddedTokenChange) and change.presence is Presence.ADDED:
        return all(token in new_pieces for token in change.tokens)
    if isinstance(change, VocabularyChange) and change.presence is Presence.ADDED:
        return all(any(p in new_pieces for p in ("".join(m), *m)) for m in change.merges)
    return False


def all_ids(definition: Definition) -> dict[str, int]:
    """Return the id of each piece, the added tokens among them."""
    return {**definition.ids, **{token: flags["id"] for token, flags in definition.added.items()}}
