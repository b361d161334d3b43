"""Find the changes to a pipeline's steps and to its added tokens."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from tokviz.analysis.diff.changes.change import (
    MOST_SEPARATE,
    AddedTokenChange,
    Change,
    OtherSettingChange,
    PipelineChange,
    Presence,
    SettingChange,
    StepChange,
    TokenTypeChange,
)
from tokviz.model.definition import OTHER_SETTINGS, Definition, Stage, Step


class AlignedStep(NamedTuple):
    """An old step and its new counterpart. One is None where a step was added or removed."""

    old: Step | None
    new: Step | None


def align_steps(old: Sequence[Step], new: Sequence[Step]) -> list[AlignedStep]:
    """Pair up the steps of one stage: equal steps first, and between those, steps of one type."""
    aligned: list[AlignedStep] = []
    for equal, old_run, new_run in _matching_runs(old, new, partial(json.dumps, sort_keys=True)):
        if equal:
            aligned += map(AlignedStep, old_run, new_run)
            continue
        for same_types, old_part, new_part in _matching_runs(old_run, new_run, itemgetter("type")):
            if same_types:
                aligned += map(AlignedStep, old_part, new_part)
            else:
                aligned += [AlignedStep(step, None) for step in old_part]
                aligned += [AlignedStep(None, step) for step in new_part]
    return aligned


def step_changes(stage: Stage, aligned: Sequence[AlignedStep]) -> Iterator[Change]:
    """Yield a change for each step that came or went, and for each setting that differs."""
    for position, (old, new) in enumerate(aligned):
        if old is not None and new is not None:
            for setting in dict.fromkeys([*old, *new]):
                if old.get(setting) != new.get(setting):
                    yield SettingChange(stage, position, setting, old, new)
        elif old is not None:
            yield StepChange(stage, position, Presence.REMOVED, old)
        elif new is not None:
            yield StepChange(stage, position, Presence.ADDED, new)


def token_changes(old: Definition, new: Definition) -> list[Change]:
    """List the tokens that got another type, and then the other changes to the added tokens."""
    retyped = {}
    if old.token_types is not None and new.token_types is not None:
        for token in dict.fromkeys([*old.token_types, *new.token_types]):
            types = old.token_types.get(token, "normal"), new.token_types.get(token, "normal")
            if types[0] != types[1] and token in old.ids and token in new.ids:
                retyped[token] = types
    before, after = ({k: v for k, v in d.added.items() if k not in retyped} for d in (old, new))
    return [*type_changes(retyped), *added_token_changes(before, after)]


def type_changes(types: Mapping[str, tuple[str, str]]) -> Iterator[Change]:
    """Yield the changes for these tokens, each of which comes with its old and its new type."""
    changed_alike: dict[tuple[str, str], list[str]] = {}
    for token, both in types.items():
        changed_alike.setdefault(both, []).append(token)
    for both, tokens in changed_alike.items():
        yield from (TokenTypeChange(group, *both) for group in _groups(tokens))


def _groups(tokens: list[str]) -> list[list[str]]:
    return [tokens] if len(tokens) > MOST_SEPARATE else [[token] for token in tokens]


def added_token_changes(old: Mapping[str, Step], new: Mapping[str, Step]) -> Iterator[Change]:
    """Yield the added tokens that came, went or got other flags. Their ids do not count here."""
    changed_alike: dict[tuple[Presence | None, tuple[tuple[str, object], ...]], list[str]] = {}
    for token in dict.fromkeys([*old, *new]):
        if token in old and token in new:
            before, after = old[token], new[token]
            if flags := tuple((k, v) for k, v in after.items() if k != "id" and v != before.get(k)):
                changed_alike.setdefault((None, flags), []).append(token)
        else:
            side = Presence.ADDED if token in new else Presence.REMOVED
            changed_alike.setdefault((side, ()), []).append(token)

    for (presence, flags), tokens in changed_alike.items():
        for group in _groups(tokens):
            yield AddedTokenChange(group, presence, dict(flags))


def other_setting_changes(
    old: Mapping[str, object], new: Mapping[str, object], changes: Sequence[Change]
) -> list[OtherSettingChange]:
    """Return the `Definition.other_settings` that differ.

    A step that comes or goes takes its offset settings along, so those are left out if a step
    outside the model is among the `changes`.
    """
    names = [name for name in OTHER_SETTINGS if old.get(name) != new.get(name)]
    if any(isinstance(c, PipelineChange) and c.stage is not Stage.MODEL for c in changes):
        names = [name for name in names if name != "offsets"]
    has_other_template = any(change.stage is Stage.POST_PROCESSOR for change in changes)
    if has_other_template or "pair" not in old or "pair" not in new:
        names = [name for name in names if name != "pair"]
    if changes:  # Those would be in its digest too.
        names = [name for name in names if name != "sentencepiece"]
    return [OtherSettingChange(name) for name in names]


def _matching_runs(
    old: Sequence[Step], new: Sequence[Step], label: Callable[[Step], str]
) -> Iterator[tuple[bool, Sequence[Step], Sequence[Step]]]:
    """Cut both lists into corresponding runs, and say of each whether the labels match."""
    old_labels, new_labels = [label(step) for step in old], [label(step) for step in new]
    matcher = SequenceMatcher(None, old_labels, new_labels, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        yield tag == "equal", old[old_start:old_end], new[new_start:new_end]
