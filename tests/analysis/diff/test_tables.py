"""The changes between two lists of merges lead from the one to the other."""

from hypothesis import given
from hypothesis import strategies as st

from tokviz.analysis.diff.changes.change import MergeOrderChange, SingleMergeMove
from tokviz.analysis.diff.changes.tables import TableDiff
from tokviz.model.definition import Definition

MERGES = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("de")), unique=True)


@given(MERGES, MERGES, st.integers(0, 2), st.integers(0, 2))
def test_all_changes_together_give_the_new_merges(old, new, same_before, same_after):
    before, after = [("x", "1"), ("x", "2")][:same_before], [("y", "1"), ("y", "2")][:same_after]
    old, new = ([*before, *merges, *after] for merges in (old, new))
    diff = TableDiff.of(*(Definition("", {}, {}, merges=merges) for merges in (old, new)))
    changed = set()
    for change in diff.changes:
        is_move = isinstance(change, MergeOrderChange | SingleMergeMove)
        changed.update(change.merges)
        assert is_move or all(
            (old + new)[rank + len(old) * (m in new)] == m for m, rank in change.merges.items()
        )
    assert bool(changed) == (old != new)
    assert (diff.patched_merges([]), diff.patched_merges(changed)) == (old, new)
