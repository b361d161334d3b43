"""A definition in a few readable rows: steps and added tokens in full, tables as digests."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tokviz.analysis.diff.changes.change import Change, aside_changes
from tokviz.analysis.diff.changes.delta import Delta
from tokviz.model.definition import Definition, Stage, Step

Row = dict[str, Any]

_LONG = 2000
_PREFIX = "sha256:"


def rows(definition: Definition) -> Iterator[Row]:
    yield {"family": definition.family, "opaque": definition.opaque}
    for stage in Stage:
        for step in definition.steps_of(stage):
            yield {"stage": stage, "step": {key: _short(value) for key, value in step.items()}}
    for content, token in definition.added.items():
        yield {"added": content, **token}
    for table, (count, digest) in _tables(definition).items():
        yield {"table": table, "count": count, "digest": digest}
    for name, value in definition.other_settings.items():
        yield {"aside": name, "digest": _digest(value)}


@dataclass(frozen=True)
class Drift:
    """How a definition departs from the one that some rows record."""

    changes: list[Change]
    asides: list[str]
    tables: list[Stage]
    """The stages whose tables changed, which cannot be put back."""
    restored: Definition | None
    """The recorded steps and added tokens on the new tables, if they can be built."""
    complete: bool

    @classmethod
    def of(cls, recorded: Sequence[Row], new: Definition) -> "Drift | None":
        """None if the two are of different families."""
        head = next((row for row in recorded if "family" in row), None)
        steps = _steps(recorded, new)
        kinds = ([s["type"] for s in own.get(Stage.MODEL, [])] for own in (steps, new.steps))
        if head is None or head["family"] != new.family or next(kinds) != next(kinds):
            return None
        added = {
            row["added"]: {key: value for key, value in row.items() if key != "added"}
            for row in recorded
            if "added" in row
        }
        old = replace(new, steps=steps, added=added)
        delta = Delta(old, new)
        tables = [*_table_changes({row["table"]: row for row in recorded if "table" in row}, new)]
        if delta.renumbered and not tables:
            tables.append(Change(Stage.IDS, "Added tokens have other ids."))
        aside = {row["aside"]: row["digest"] for row in recorded if "aside" in row}
        now = {name: _digest(value) for name, value in new.other_settings.items()}
        lost = any(
            str(v).startswith(_PREFIX) for own in steps.values() for s in own for v in s.values()
        )
        return cls(
            [*delta.changes, *tables],
            aside_changes(aside, now, delta.changes),
            [*dict.fromkeys(change.stage for change in tables)],
            None if lost or new.build is None else old,
            complete=not (head["opaque"] or new.opaque) and aside.keys() == now.keys(),
        )


def _steps(recorded: Sequence[Row], new: Definition) -> dict[Stage, list[Step]]:
    """With long values taken from the new definition, where it still has them."""
    values = (value for own in new.steps.values() for step in own for value in step.values())
    long = {_short(value): value for value in values if isinstance(value, str)}
    steps: dict[Stage, list[Step]] = {}
    for row in (row for row in recorded if "step" in row):
        step = {k: long.get(v, v) if isinstance(v, str) else v for k, v in row["step"].items()}
        steps.setdefault(Stage(row["stage"]), []).append(step)
    return steps


def _table_changes(recorded: Mapping[str, Row], new: Definition) -> Iterator[Change]:
    now = _tables(new)
    changed = [table for table in now if recorded[table]["digest"] != now[table][1]]
    for table in changed:
        before, after = recorded[table]["count"], now[table][0]
        if table in ("pieces", "merges") or "pieces" not in changed:
            size = f"from {before:,} to {after:,}" if before != after else f"still {after:,}"
            if table == "ids":
                yield Change(Stage.IDS, "Same pieces, other ids.")
            else:
                yield Change(Stage.MODEL, f"The model's {table} changed ({size}).")


def _tables(definition: Definition) -> dict[str, tuple[int, str]]:
    pieces = sorted(definition.ids)
    tables: dict[str, Sequence[object]] = {
        "pieces": pieces,
        "ids": [definition.ids[piece] for piece in pieces],
        "scores": [float(definition.scores[piece]) for piece in pieces if definition.scores],
        "merges": definition.merges,
    }
    return {name: (len(table), _digest(table)) for name, table in tables.items()}


def _short(value: object) -> object:
    return _digest(value) if isinstance(value, str) and len(value) > _LONG else value


def _digest(value: object) -> str:
    return _PREFIX + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
