"""Build the old tokenizer with only some of the changes applied, for `ablation` to try out."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from tokviz.analysis.diff.changes.change import (
    Change,
    MergeOrderChange,
    ScoreChange,
    SettingChange,
    StepChange,
    VocabularyChange,
)
from tokviz.analysis.diff.changes.definition_diff import DefinitionDiff
from tokviz.analysis.diff.outputs import Aspect, TokenizerRunner
from tokviz.model.backend import Backend
from tokviz.model.definition import Definition, Merge, Stage, Step
from tokviz.runtime.errors import TokvizError

_MOST_BUILDS_KEPT = 12
_Entry = TypeVar("_Entry")


class PatchedTokenizer:
    """The old tokenizer, run with any subset of the changes applied to it.

    With none it acts as the old one. With all it gives the new one's pieces, if the list of
    changes is complete. Each subset is built when it is first needed.
    """

    def __init__(
        self, diff: DefinitionDiff, make_runner: Callable[[Backend], TokenizerRunner]
    ) -> None:
        self.changes = diff.changes
        self._diff = diff
        self._make_runner = make_runner
        self._runner = lru_cache(_MOST_BUILDS_KEPT)(self._build)

    def outputs(
        self, applied: Collection[Change], texts: list[str], aspect: Aspect
    ) -> Sequence[Hashable]:
        """Return each text's output, or None for each if these changes alone make no working
        tokenizer. None equals no real output."""
        if runner := self._runner(frozenset(applied), aspect is Aspect.FINAL_IDS):
            with suppress(TokvizError):
                return runner.outputs(texts, aspect)
        return [None] * len(texts)

    def all_but(self, change: Change, texts: list[str], aspect: Aspect) -> Sequence[Hashable]:
        """Return the outputs with every change applied but this one."""
        return self.outputs([other for other in self.changes if other is not change], texts, aspect)

    def _build(self, applied: frozenset[Change], post_process: bool) -> TokenizerRunner | None:
        definition = patched_definition(self._diff, [c for c in self.changes if c in applied])
        if not post_process:
            definition = definition.without_post_processor()
        assert definition.build
        try:
            return self._make_runner(definition.build(definition))
        except TokvizError:
            return None


def patched_definition(diff: DefinitionDiff, applied: Sequence[Change]) -> Definition:
    """Return the old definition, with what these changes name taken from the new one."""
    model_changes = [change for change in diff.changes if change.stage is Stage.MODEL]
    # Either side can lend its model as it is, which saves building one.
    if not any(change in applied for change in model_changes):
        base = diff.old
    elif all(change in applied for change in model_changes):
        base = diff.new
    else:
        base = _with_patched_tables(diff, applied)
    steps = {stage: list(_patched_steps(diff, stage, applied)) for stage in Stage}
    old, new = diff.old, diff.new
    tokens = [token for change in applied for token in change.affected_tokens]
    types = None
    if old.token_types is not None:
        types = _patched_entries(old.token_types, new.token_types or {}, tokens)
    added = _patched_entries(old.added, new.added, tokens)
    return replace(base, steps=steps, added=added, token_types=types)


def _patched_steps(diff: DefinitionDiff, stage: Stage, applied: Sequence[Change]) -> Iterator[Step]:
    steps = [aligned.old for aligned in diff.aligned_steps[stage]]
    for change in applied:
        if change.stage is not stage:
            continue
        if isinstance(change, StepChange):
            steps[change.position] = diff.aligned_steps[stage][change.position].new
        elif isinstance(change, SettingChange):
            step = steps[change.position]
            assert step is not None
            steps[change.position] = step | {change.setting: change.new_value}
    return (step for step in steps if step)


def _patched_entries(
    old: Mapping[str, _Entry], new: Mapping[str, _Entry], tokens: Sequence[str]
) -> dict[str, _Entry]:
    entries = dict(old)
    for token in tokens:
        entries.pop(token, None)
        if token in new:
            entries[token] = new[token]
    return entries


def _with_patched_tables(diff: DefinitionDiff, applied: Sequence[Change]) -> Definition:
    """Patch the pieces, scores and merges. The ids are new, since only pieces are compared."""
    old, new = diff.old, diff.new
    changed_pieces: dict[str, int] = {}
    changed_merges: set[Merge] = set()
    rescored: list[str] = []
    for change in applied:
        if isinstance(change, VocabularyChange):
            changed_pieces.update(change.pieces)
        if isinstance(change, VocabularyChange | MergeOrderChange):
            changed_merges.update(change.merges)
        if isinstance(change, ScoreChange):
            rescored += change.scores

    pieces = [piece for piece in old.ids if piece not in changed_pieces]
    pieces += [piece for piece in changed_pieces if piece in new.ids]
    ids = {piece: id for id, piece in enumerate(pieces)}

    scores = dict(old.scores)
    for piece in [*changed_pieces, *rescored]:
        if piece in new.scores:
            scores[piece] = new.scores[piece]

    merges = diff.tables.patched_merges(changed_merges) if changed_merges else old.merges
    # A library refuses a merge whose parts or result the vocabulary lacks.
    absent = (old.ids.keys() | new.ids.keys()) - ids.keys()
    if absent:
        merges = [m for m in merges if absent.isdisjoint(m) and "".join(m) not in absent]
    return replace(old, ids=ids, scores=scores, merges=merges)
