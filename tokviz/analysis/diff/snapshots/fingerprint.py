"""Record a definition in a few readable rows, and find the changes since it was recorded.

The steps and the added tokens are recorded in full, so they can be restored. The model's tables
are too large for that, and get only a count and a digest each.
"""

import hashlib
import json
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tokviz.analysis.diff.changes.change import AnyChange, Change, OtherSettingChange, TableChange
from tokviz.analysis.diff.changes.definition_diff import DefinitionDiff
from tokviz.analysis.diff.changes.settings import other_setting_changes
from tokviz.analysis.diff.growth import all_ids, only_adds_tokens
from tokviz.model.definition import Definition, Stage, Step

Row = dict[str, Any]
"""One line of a snapshot. Its field names are part of the file's format."""

FIELDS = {"family", "step", "added", "table", "single_precision_scores", "id_ranges", "aside"}
FIELDS |= {"token_type"}
"""Each row of a fingerprint has one of these."""
_LONGEST_VALUE = 2000
"""A longer setting, such as a precompiled character map, is recorded as its digest."""
_DIGEST_PREFIX = "sha256:"
_DIGEST_LENGTH = 32
_MOST_RANGES = 1000


def rows(definition: Definition) -> Iterator[Row]:
    """Yield the fingerprint of a definition."""
    yield {"family": definition.family, "opaque": definition.opaque}
    for stage in Stage:
        for step in definition.steps_of(stage):
            settings = {name: _digest_if_long(value) for name, value in step.items()}
            yield {"stage": stage, "step": settings}
    for content, token in definition.added.items():
        yield {"added": content, **token}
    if (types := definition.token_types) is not None:
        for name in sorted({"control", *types.values()}):  # So there is a row even without any.
            yield {"token_type": name, "tokens": [t for t in types if types[t] == name]}
    yield from _table_rows(definition).values()
    if definition.scores:
        yield {"single_precision_scores": _single_precision_digest(definition)}
    ranges = _ranges(definition.ids.values())
    if len(ranges) <= _MOST_RANGES:
        yield {"id_ranges": ranges}
    for name, value in definition.other_settings.items():
        yield {"aside": name, "digest": _digest(value)}


@dataclass(frozen=True)
class FingerprintDiff:
    """The changes from a recorded definition to the present one."""

    changes: list[Change]
    table_changes: list[Change]
    """Those of the changes that cannot be besides_tables, since the old tables are not known."""
    other_setting_changes: list[OtherSettingChange]
    restored: Definition | None
    """The recorded steps and added tokens on the present tables, if that can be built."""
    complete: bool
    """Whether the changes are all that can make a text differ."""
    ids_kept: bool | None
    """Whether every recorded id still stands for the same piece. None if that cannot be known."""
    original: Definition | None
    """The recorded definition itself, if its tables are the present ones but for new pieces."""
    only_new_tokens: bool
    """Whether the tokenizer has at most gained pieces and their merges."""

    @classmethod
    def of(cls, recorded: Sequence[Row], new: Definition) -> "FingerprintDiff | None":
        """Compare the two. Return None if their families or their types of model differ."""
        head = next((row for row in recorded if "family" in row), None)
        steps = recorded_steps(recorded, new)
        if head is None or head["family"] != new.family:
            return None
        if _model_types(steps) != _model_types(new.steps):
            return None

        table_changes = changed_tables(recorded, new)
        types = _restored_types(recorded, new, table_changes)
        restored = replace(
            new, steps=steps, added=recorded_added_tokens(recorded), token_types=types
        )
        diff = DefinitionDiff.of(restored, new)
        rounding = []
        is_rescored = any(change.key == "scores.changed" for change in table_changes)
        if is_rescored and {"single_precision_scores": _single_precision_digest(new)} in recorded:
            table_changes = [change for change in table_changes if change.key != "scores.changed"]
            rounding.append(OtherSettingChange("score_rounding"))
        if diff.renumbered and not table_changes:
            table_changes.append(TableChange(Stage.IDS, "added_tokens"))

        old_settings = {row["aside"]: row["digest"] for row in recorded if "aside" in row}
        new_settings = {name: _digest(value) for name, value in new.other_settings.items()}
        opaque = head["opaque"] or new.opaque
        has_a_digest = any(str(v).startswith(_DIGEST_PREFIX) for v in _setting_values(steps))
        changes = [*diff.changes, *table_changes]
        others = [*other_setting_changes(old_settings, new_settings, changes), *rounding]
        model_kept, original = _original_tables(recorded, restored, new, table_changes)
        added_ids = {token: flags["id"] for token, flags in restored.added.items()}
        besides_tables: list[AnyChange] = [*diff.changes, *others]
        return cls(
            changes=changes,
            table_changes=table_changes,
            other_setting_changes=others,
            restored=restored if new.build and not has_a_digest else None,
            complete=not opaque and old_settings.keys() ^ new_settings.keys() <= {"pair"},
            ids_kept=added_ids.items() <= all_ids(new).items() and model_kept,
            original=original,
            only_new_tokens=bool(original and only_adds_tokens(original, new, besides_tables)),
        )


def _original_tables(
    recorded: Sequence[Row], restored: Definition, new: Definition, table_changes: list[Change]
) -> tuple[bool | None, Definition | None]:
    """Cut the present tables back to the recorded ids, and hold them to the recorded digests.

    Return whether the model's ids are kept and, if its scores and merges are too, the definition.
    """
    if all(change.key == "ids.added_tokens" for change in table_changes):
        return True, restored
    before = {row["table"]: row for row in recorded if "table" in row}
    count = before["ids"]["count"]
    ranges = next((row["id_ranges"] for row in recorded if "id_ranges" in row), None)
    firsts, lasts = zip(*(ranges or [[0, count - 1]]), strict=True)
    ids = {
        p: id for p, id in all_ids(new).items() if firsts[0] <= id <= lasts[bisect(firsts, id) - 1]
    }
    later = new.ids.keys() - ids.keys()
    cut = replace(
        restored,
        ids=ids,
        scores={piece: new.scores.get(piece, 0.0) for piece in ids} if new.scores else {},
        merges=[merge for merge in new.merges if later.isdisjoint(("".join(merge), *merge))],
    )
    same = {name for name, t in _table_rows(cut).items() if t["digest"] == before[name]["digest"]}
    if same >= {"pieces", "ids"}:
        return True, cut if same == before.keys() else None
    if all(change.key in ("scores.changed", "merges.changed") for change in table_changes):
        return True, None
    # Without the ranges, the recorded ids may have had gaps, which new pieces now fill.
    return None if ranges is None and len(new.ids) > count else False, None


def _ranges(ids: Iterable[int]) -> list[list[int]]:
    """Return the first and the last of each run of consecutive ids."""
    ranges: list[list[int]] = []
    for id in sorted(set(ids)):
        if ranges and ranges[-1][1] == id - 1:
            ranges[-1][1] = id
        else:
            ranges.append([id, id])
    return ranges


def recorded_steps(recorded: Sequence[Row], new: Definition) -> dict[Stage, list[Step]]:
    """Read the steps. A digest becomes its long value again, if the new definition has that."""
    values_by_digest = {
        _digest_if_long(value): value
        for value in _setting_values(new.steps)
        if isinstance(value, str)
    }
    steps: dict[Stage, list[Step]] = {}
    for row in recorded:
        if "step" in row:
            step = {
                name: values_by_digest.get(value, value) if isinstance(value, str) else value
                for name, value in row["step"].items()
            }
            steps.setdefault(Stage(row["stage"]), []).append(step)
    return steps


def recorded_added_tokens(recorded: Sequence[Row]) -> dict[str, Step]:
    return {
        row["added"]: {name: value for name, value in row.items() if name != "added"}
        for row in recorded
        if "added" in row
    }


def recorded_types(recorded: Sequence[Row]) -> dict[str, str] | None:
    """Read the token types, which only a GGUF file's snapshot of version 3 or later has."""
    rows = [row for row in recorded if "token_type" in row]
    types = {str(token): str(row["token_type"]) for row in rows for token in row["tokens"]}
    return types if rows else None


def _restored_types(
    recorded: Sequence[Row], new: Definition, table_changes: Sequence[Change]
) -> Mapping[str, str] | None:
    """Read the token types. An older snapshot has none, and is taken to have the present ones."""
    types = recorded_types(recorded)
    if types is None or new.token_types is None:
        return new.token_types
    # A token without a recorded type was a normal piece, unless it may be a new one.
    has_other_pieces = any(change.key == "vocabulary.changed" for change in table_changes)
    return {**new.token_types, **types} if has_other_pieces else types


def _setting_values(steps: Mapping[Stage, Sequence[Step]]) -> Iterator[object]:
    for stage_steps in steps.values():
        for step in stage_steps:
            yield from step.values()


def _model_types(steps: Mapping[Stage, Sequence[Step]]) -> list[str]:
    return [step["type"] for step in steps.get(Stage.MODEL, [])]


def changed_tables(recorded: Sequence[Row], new: Definition) -> list[Change]:
    """Return a change for each table whose digest is not the recorded one."""
    before = {row["table"]: row for row in recorded if "table" in row}
    after = _table_rows(new)
    changed = [name for name in after if before[name]["digest"] != after[name]["digest"]]
    if "pieces" in changed:  # Ids and scores are listed by piece, so their digests say no more.
        changed = [name for name in changed if name not in ("ids", "scores")]
    return [
        TableChange(Stage.IDS, name)
        if name == "ids"
        else TableChange(Stage.MODEL, name, before[name]["count"], after[name]["count"])
        for name in changed
    ]


def _table_rows(definition: Definition) -> dict[str, Row]:
    pieces = sorted(definition.ids)
    scores = [float(definition.scores[piece]) for piece in pieces] if definition.scores else []
    tables: dict[str, Sequence[object]] = {
        "pieces": pieces,
        "ids": [definition.ids[piece] for piece in pieces],
        "scores": scores,
        "merges": definition.merges,
    }
    return {n: {"table": n, "count": len(t), "digest": _digest(t)} for n, t in tables.items()}


def _single_precision_digest(definition: Definition) -> str:
    """Digest the scores as SentencePiece stores them, which loading and saving leaves alone."""
    scores = [definition.scores[piece] for piece in sorted(definition.ids)]
    with np.errstate(over="ignore"):
        return _digest(np.array(scores, np.float32).tolist())


def _digest_if_long(value: object) -> object:
    return _digest(value) if isinstance(value, str) and len(value) > _LONGEST_VALUE else value


def _digest(value: object) -> str:
    data = json.dumps(value, sort_keys=True).encode()
    return _DIGEST_PREFIX + hashlib.sha256(data).hexdigest()[:_DIGEST_LENGTH]
