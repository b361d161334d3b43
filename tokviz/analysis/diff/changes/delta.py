"""All the changes between two definitions, and a definition with only some of them made."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from tokviz.analysis.diff.changes.change import Change, aside_changes
from tokviz.analysis.diff.changes.settings import added_changes, pair_steps, step_changes
from tokviz.analysis.diff.changes.tables import Tables
from tokviz.model.definition import Definition, Stage, Step


class Delta:
    """Renumbering is not among the changes: it shows in the ids, and never in the pieces."""

    def __init__(self, old: Definition, new: Definition) -> None:
        self.old, self.new = old, new
        self._pairs = {
            stage: pair_steps(old.steps_of(stage), new.steps_of(stage)) for stage in Stage
        }
        self._tables = Tables(old, new)
        changes = [*added_changes(old.added, new.added), *self._tables.changes()]
        for stage, pairs in self._pairs.items():
            changes += step_changes(stage, pairs)
        self.changes = sorted(changes, key=lambda change: [*Stage].index(change.stage))

    @property
    def renumbered(self) -> bool:
        old, new = self.old, self.new
        if any(new.added.get(name, own)["id"] != own["id"] for name, own in old.added.items()):
            return True
        return old.ids != new.ids and any(new.ids.get(p, id) != id for p, id in old.ids.items())

    @property
    def asides(self) -> list[str]:
        return aside_changes(self.old.other_settings, self.new.other_settings, self.changes)

    @property
    def complete(self) -> bool:
        """Whether the changes are all that can make a text differ."""
        old, new = self.old, self.new
        return (
            not (old.opaque or new.opaque)
            and old.other_settings.keys() == new.other_settings.keys()
        )

    def making(self, changes: Collection[Change]) -> Definition:
        steps = {stage: [*self._steps(stage, changes)] for stage in Stage}
        added = dict(self.old.added)
        for content in (content for change in changes for content in change.added):
            added.pop(content, None)
            if content in self.new.added:
                added[content] = self.new.added[content]
        # Either side can lend its model as it is, which saves building one.
        made = [change in changes for change in self.changes if change.stage is Stage.MODEL]
        if not any(made) or all(made):
            return replace(self.new if any(made) else self.old, steps=steps, added=added)
        return replace(self._with_tables(changes), steps=steps, added=added)

    def _steps(self, stage: Stage, changes: Collection[Change]) -> Iterator[Step]:
        made = [change.step for change in changes if change.stage is stage and change.step]
        for place, (old, new) in enumerate(self._pairs[stage]):
            step = new if (place, None) in made else old
            if step and new:
                step = step | {key: new.get(key) for at, key in made if at == place and key}
            if step:
                yield step

    def _with_tables(self, changes: Collection[Change]) -> Definition:
        old, new = self.old, self.new
        pieces = dict.fromkeys(piece for change in changes for piece in change.pieces)
        kept = [piece for piece in old.ids if piece not in pieces]
        ids = {p: id for id, p in enumerate([*kept, *(p for p in pieces if p in new.ids)])}
        rescored = [*pieces, *(piece for change in changes for piece in change.scores)]
        scores = {**old.scores, **{p: new.scores[p] for p in rescored if p in new.scores}}
        taken = {merge for change in changes for merge in change.merges}
        merges = self._tables.merges_with(taken) if taken else old.merges
        if gone := (old.ids.keys() | new.ids.keys()) - ids.keys():
            merges = [m for m in merges if gone.isdisjoint(m) and "".join(m) not in gone]
        return replace(old, ids=ids, scores=scores, merges=merges)
