"""Collect all the changes between two definitions of one family."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tokviz.analysis.diff.changes.change import Change, OtherSettingChange
from tokviz.analysis.diff.changes.settings import (
    AlignedStep,
    align_steps,
    other_setting_changes,
    step_changes,
    token_changes,
)
from tokviz.analysis.diff.changes.tables import TableDiff
from tokviz.model.definition import Definition, Stage


@dataclass(frozen=True, eq=False)
class DefinitionDiff:
    """Two definitions, and the changes that lead from the old one to the new one."""

    old: Definition
    new: Definition
    aligned_steps: Mapping[Stage, Sequence[AlignedStep]]
    tables: TableDiff
    changes: Sequence[Change]
    """In pipeline order. Renumbering is not among them: it shows in ids, and never in pieces."""

    @classmethod
    def of(cls, old: Definition, new: Definition) -> "DefinitionDiff":
        aligned_steps = {
            stage: align_steps(old.steps_of(stage), new.steps_of(stage)) for stage in Stage
        }
        tables = TableDiff.of(old, new)
        changes = [*token_changes(old, new), *tables.changes]
        for stage, aligned in aligned_steps.items():
            changes += step_changes(stage, aligned)
        changes.sort(key=lambda change: pipeline_order(change.stage))
        return cls(old, new, aligned_steps, tables, changes)

    @property
    def renumbered(self) -> bool:
        """Whether a piece or an added token that both sides have got another id."""
        old, new = self.old, self.new
        for content, token in old.added.items():
            if new.added.get(content, token)["id"] != token["id"]:
                return True
        if self.tables.has_same_ids:
            return False
        return any(new.ids.get(piece, id) != id for piece, id in old.ids.items())

    @property
    def other_setting_changes(self) -> list[OtherSettingChange]:
        return other_setting_changes(
            self._recorded(self.old), self._recorded(self.new), self.changes
        )

    @property
    def complete(self) -> bool:
        """Whether the changes are all that can make a text differ."""
        if self.old.opaque or self.new.opaque:
            return False
        return self._recorded(self.old).keys() == self._recorded(self.new).keys()

    def _recorded(self, side: Definition) -> dict[str, object]:
        """Return those of a side's other settings that both formats can hold."""
        unrecorded = {*self.old.unrecorded, *self.new.unrecorded}
        return {key: value for key, value in side.other_settings.items() if key not in unrecorded}


def pipeline_order(stage: Stage) -> int:
    """Return a sort key that puts stages in the order in which a text passes through them."""
    return list(Stage).index(stage)
