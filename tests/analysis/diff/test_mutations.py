"""Seeded mutations. `MUTATIONS=200` runs more of them for each tokenizer."""

import os
import random

import pytest

import tokviz
from tests import slow, zoo
from tests.analysis.diff import mutations
from tests.analysis.diff.pairs import save
from tests.scale import scaled, thorough

ROUNDS = int(os.environ.get("MUTATIONS", scaled(5, 60)))
REPEATED = ["word-end", "fused-unknowns", "spm-suffix"]
"""Each has the algorithm of another base."""
USUAL = [base for base in mutations.BASES if base not in REPEATED]


@pytest.mark.parametrize("base", [*slow.params(USUAL, ["word-level"]), *map(thorough, REPEATED)])
def test_what_brute_force_can_observe_is_found(base, tmp_path):
    file = zoo.build(base, tmp_path)
    original, old = mutations.read(file), tokviz.load(file)
    texts = mutations.brute_force_texts(mutations.spellings(original))
    expected = mutations.outcomes(original, texts)
    observable, missed = 0, []
    for seed in range(ROUNDS):
        tree, touched = mutations.mutate(
            original, random.Random(f"{base}{seed}"), 1 + seed % 3 // 2
        )
        try:
            new = tokviz.load(save(tree, tmp_path / "new"))
        except ValueError:  # The library refuses it too.
            continue
        result = tokviz.diff(old, new)
        assert result.verdict != "identical" or mutations.outcomes(tree, texts) == expected
        assert {cause.stage for cause in result.causes} <= touched, (seed, result.causes)
        for cause in result.causes:
            before, after = (mutations.outcomes(t, [cause.witness])[0] for t in (original, tree))
            assert (cause.old_ids, cause.new_ids) == (before[0], after[0])
            assert before != after or cause.old.pieces != cause.new.pieces, (seed, cause)
        if result.causes or mutations.outcomes(tree, texts) != expected:
            observable += 1
            missed += [] if result.causes else [(seed, result.changes)]
    print(f"{base}: found {observable - len(missed)} of {observable}")
    assert observable > ROUNDS / 3
    assert len(missed) <= observable / 100, missed
