"""One change to a definition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tokviz.model.definition import OTHER_SETTINGS, Merge, Stage

MOST_SEPARATE = 4
"""More changes of one kind than this are summed up as one."""


@dataclass(frozen=True, eq=False)
class Change:
    """Making it means taking the entries that it lists from the new definition."""

    stage: Stage
    summary: str
    step: tuple[int, str | None] | None = None
    """A place among the stage's paired steps, and a setting there or else the whole step."""
    added: Sequence[str] = ()
    pieces: Sequence[str] = ()
    scores: Sequence[str] = ()
    merges: Sequence[Merge] = ()

    rivals: Sequence[str] = ()
    """Pieces whose merges now come in another order relative to these."""
    literals: Sequence[str] = ()
    """The strings and patterns in the changed settings."""
    lengths: Sequence[int] = ()
    """The numbers in them."""

    @property
    def focus(self) -> list[str]:
        """The model's pieces that it concerns. None, if it is a change of settings."""
        return [*dict.fromkeys([*self.pieces, *self.scores, *map("".join, self.merges)])]


def aside_changes(
    old: Mapping[str, object], new: Mapping[str, object], changes: Sequence[Change]
) -> list[str]:
    """A sentence each. A step that comes or goes takes its offset settings along."""
    keys = [key for key in OTHER_SETTINGS if old.get(key) != new.get(key)]
    along = any(change.step and change.stage is not Stage.MODEL for change in changes)
    return [f"{OTHER_SETTINGS[key]} differs." for key in keys if not (along and key == "offsets")]
