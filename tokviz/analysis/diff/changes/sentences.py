"""Put a change into English. Rewording a sentence here changes no verdict, cause or count."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from tokviz.analysis.diff.changes.change import (
    MOST_SEPARATE,
    AddedTokenChange,
    AnyChange,
    ChatTemplateChange,
    ConfigChange,
    MergeOrderChange,
    ModelTypeChange,
    OtherSettingChange,
    Presence,
    Renumbering,
    ScoreChange,
    SettingChange,
    SingleMergeMove,
    StepChange,
    TableChange,
    TokenTypeChange,
    UnmatchedPieces,
    VocabularyChange,
)
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.model.definition import OTHER_SETTINGS, TEXT_SLOT, Merge, Stage, Step
from tokviz.model.readings import PieceNamer
from tokviz.model.text import first_difference
from tokviz.runtime.wording import counted, listing, quoted

_LONGEST_QUOTED_WHOLE = 60
"""Of longer strings, only the part that differs is quoted."""
_LONGEST_QUOTED_PART = 200
_LONGEST_TEXT = 2000
"""A longer string is a table, such as a precompiled character map, and is not quoted at all."""
_MOST_FLAGS_LISTED = 5
_MOST_LISTED = 3
_SHARE_OF_A_SHIFT = 0.9
"""A renumbering is told as a shift if at least this share of its pieces moved by one amount."""

_Entry = TypeVar("_Entry")


def describe(change: AnyChange, name: PieceNamer) -> str:
    """Return one sentence that says what changed. `name` gives the words for each piece in it."""
    match change:
        case StepChange():
            return _step(change)
        case SettingChange():
            where = f"{_stage_name(change.stage)}, {change.old_step['type']}"
            transition = _transition(change.old_value, change.new_value)
            return f"In the {where}: {change.setting} {transition}."
        case AddedTokenChange():
            return _added_tokens(change)
        case TokenTypeChange():
            many = f"{counted(len(change.tokens), 'token')} ({listing(change.tokens)})"
            return (
                f"The type of {many if change.tokens[1:] else change.tokens[0]} went from "
                f"{change.old_type} to {change.new_type}. Programs go by the type to match a token "
                "in a text, and to hide it in their output."
            )
        case VocabularyChange():
            return _many_entries(change, name) if change.summed_up else _one_entry(change, name)
        case SingleMergeMove():
            return _single_move(change, name)
        case MergeOrderChange():
            names = _listed(change.merges, lambda merge: _merge_name(merge, name))
            return f"{len(change.merges):,} merges were reordered: {names}."
        case ScoreChange():
            return _scores(change, name)
        case Renumbering():
            return _renumbering(change, name)
        case ModelTypeChange():
            return f"The model was {change.old_type} and is now {change.new_type}."
        case UnmatchedPieces():
            side = "new" if change.presence is Presence.ADDED else "old"
            names = _listed(change.pieces, name)
            return f"Only the {side} one has {counted(len(change.pieces), 'piece')}: {names}."
        case ConfigChange():
            return f"{_config(change)} {change.effect}"
        case ChatTemplateChange():
            return _chat_template(change)
        case TableChange(table="ids"):
            return "Same pieces, other ids."
        case TableChange(table="added_tokens"):
            return "Added tokens have other ids."
        case TableChange():
            before, after = change.old_count, change.new_count
            size = f"from {before:,} to {after:,}" if before != after else f"still {after:,}"
            return f"The model's {change.table} changed ({size})."
        case OtherSettingChange():
            return f"{OTHER_SETTINGS[change.name]} differs."
    raise NotImplementedError(f"{type(change).__name__} has no sentence.")


def _stage_name(stage: Stage) -> str:
    return "added tokens" if stage is Stage.ADDED_TOKENS else stage.replace("_", "-")


def _step(change: StepChange) -> str:
    step = change.step
    if step["type"] == "Template":
        subject = f"The template {_value(step['tokens'])}"
    else:
        subject = f"The step {step['type']}"
        settings = [
            f"{name} {_value(value)}"
            for name, value in step.items()
            if name != "type" and value is not None
        ]
        if settings:
            subject += f" ({', '.join(settings)})"
    verb = "added to" if change.presence is Presence.ADDED else "removed from"
    return f"{subject} was {verb} the {_stage_name(change.stage)}."


def _added_tokens(change: AddedTokenChange) -> str:
    tokens = change.tokens
    if change.presence:
        verb = "introduced" if change.presence is Presence.ADDED else "removed"
        singular, plural = f"was {verb}", f"were {verb}"
    else:
        singular, plural = f"now has {_flags(change.flags)}", f"now have {_flags(change.flags)}"
    if len(tokens) == 1:
        return f"The added token {tokens[0]} {singular}."
    return f"{counted(len(tokens), 'added token')} {plural}: {listing(tokens)}."


def _config(change: ConfigChange) -> str:
    if change.key == "only_template":
        now = "now" if change.new_value else "no longer"
        return f"The chat template is {now} only in {change.file}."
    before, after = change.old_value, change.new_value
    if change.name == "unreadable":
        return f"{change.file} cannot be read in the {'new' if after else 'old'} one."
    if change.name == "code" and change.file.endswith(".py"):
        verb = "changed" if before and after else "was added" if after else "was removed"
        return f"{change.file} {verb}."
    if change.tokens:
        details = [_config_token(token, before[token], after[token]) for token in change.tokens]
        return f"By {change.file}, {listing(details)}."
    if isinstance(before, bool | str) and isinstance(after, bool | str):
        return f"In {change.file}, {change.name} {_transition(before, after)}."
    old, new = map(_config_value, (before, after), change.spellings)
    transition = f"went from {old} to {new}" if old != new else "changed"
    return f"In {change.file}, {change.name} {transition}."


def _config_token(token: str, before: Step | None, after: Step | None) -> str:
    if before is None or after is None:
        return f"{token} is {'now' if after else 'no longer'} an added token"
    return f"{token} now has {_flags({k: v for k, v in after.items() if v != before[k]})}"


def _flags(flags: Mapping[str, object]) -> str:
    return listing([f"{flag} {_value(value)}" for flag, value in flags.items()], _MOST_FLAGS_LISTED)


def _config_value(value: object, spellings: Mapping[int, str]) -> str:
    """Write a JSON value in short, with its piece beside each id."""
    if isinstance(value, list):
        entries = [_config_value(entry, spellings) for entry in value]
        is_nested = any(isinstance(entry, list) for entry in value)
        return listing([f"[{entry}]" if is_nested else entry for entry in entries], 8) or "none"
    if type(value) is int:
        return f"{value} ({spellings[value]})" if value in spellings else str(value)
    return quoted(json.dumps(value)) if isinstance(value, dict) else _value(value)


def _chat_template(change: ChatTemplateChange) -> str:
    name = "" if change.name == DEFAULT_TEMPLATE else f" {quoted(change.name)}"
    if change.old_value is None or change.new_value is None:
        return f"The chat template{name} was {'added' if change.new_value else 'removed'}."
    if change.moves_marks:
        return f"The chat template{name} changed, and its marks put other text under the loss."
    if change.generation_marks is None:
        return f"The chat template{name} changed."
    has = "now has" if change.generation_marks else "has lost"
    return (
        f"The chat template{name} changed, and {has} the {{% generation %}} marks that say what is "
        "trained on."
    )


def _many_entries(change: VocabularyChange, name: PieceNamer) -> str:
    counts = {"piece": len(change.pieces), "merge": len(_merges_of_pairs(change))}
    subject = listing([counted(count, noun) for noun, count in counts.items() if count])
    names = _listed(change.pieces, name) or _listed(
        change.merges, lambda merge: _merge_name(merge, name)
    )
    return f"{subject} were {change.presence}: {names}."


def _one_entry(change: VocabularyChange, name: PieceNamer) -> str:
    ranked = [
        f"{_merge_name(merge, name)} (rank {change.merges[merge]})"
        for merge in _merges_of_pairs(change)
    ]
    noun, verb = ("merges", "were") if len(ranked) > 1 else ("merge", "was")
    if not change.pieces:
        return f"The {noun} {listing(ranked)} {verb} {change.presence}."
    ((piece, id),) = change.pieces.items()
    along = f", with the {noun} {listing(ranked)}" if ranked else ""
    return f"The piece {name(piece)} (id {id}) was {change.presence}{along}."


def _merges_of_pairs(change: VocabularyChange) -> list[Merge]:
    """Leave out a rank file's merges, each of which is just its piece over again."""
    return [merge for merge in change.merges if len(merge) > 1]


def _single_move(change: SingleMergeMove, name: PieceNamer) -> str:
    (merge,) = change.merges
    noun = "merge" if len(merge) > 1 else "piece"
    passed = change.passed
    others = _merge_name(passed[0], name) if len(passed) == 1 else counted(len(passed), "other")
    ranks = f"from rank {change.old_rank} to {change.new_rank}"
    return f"The {noun} {_merge_name(merge, name)} moved {ranks}, past {others}."


def _merge_name(merge: Merge, name: PieceNamer) -> str:
    return " + ".join(map(name, merge))


def _listed(entries: Iterable[_Entry], name: Callable[[_Entry], str]) -> str:
    """List the first entries and count the rest, which can be a whole vocabulary."""
    return listing(
        [name(e) if n < _MOST_LISTED else "" for n, e in enumerate(entries)], _MOST_LISTED
    )


def _scores(change: ScoreChange, name: PieceNamer) -> str:
    pieces = list(change.scores)
    if change.by_rounding:
        most = max(abs(after - before) for before, after in change.scores.values())
        return f"Rounding moved scores by at most {most:.0e}, as when a file is loaded and saved."
    if len(pieces) > 1:
        return f"The scores of {len(pieces):,} pieces changed: {_listed(pieces, name)}."
    before, after = change.scores[pieces[0]]
    return f"The score of {name(pieces[0])} went from {before:.7g} to {after:.7g}."


def _renumbering(change: Renumbering, name: PieceNamer) -> str:
    """Name a few moves, or else the one shift that most pieces share."""
    moves = change.moves
    moved = f"Same pieces, other ids: {counted(len(moves), 'piece')} moved"
    named = [f"{name(old)} from {old.id} to {new.id}" for old, new in moves[:MOST_SEPARATE]]
    if len(moves) <= MOST_SEPARATE:
        return f"{moved}, {listing(named, MOST_SEPARATE)}."
    ((shift, count),) = Counter(new.id - old.id for old, new in moves).most_common(1)
    if count < _SHARE_OF_A_SHIFT * len(moves):
        return f"{moved}, {', '.join(named[:3])} and {len(moves) - 3:,} more."
    shifted = [old.id for old, new in moves if new.id - old.id == shift]
    others = f", and {len(moves) - count:,} more moved otherwise" if count < len(moves) else ""
    return (
        f"Same pieces, ids {shift:+} from {min(shifted)} on "
        f"({counted(count, 'piece')}, up to the old id {max(shifted)}){others}."
    )


def _transition(before: object, after: object) -> str:
    """Say how a setting's value changed, as in `was switched on` or `went from 1 to 2`."""
    if isinstance(before, bool) and isinstance(after, bool):
        return f"was switched {_value(after)}"
    old, new = _unwrapped(before), _unwrapped(after)
    if isinstance(old, str) and isinstance(new, str):
        length = max(len(old), len(new))
        if length > _LONGEST_QUOTED_WHOLE:
            is_jinja = "{%" in old + new
            if length > _LONGEST_TEXT or is_jinja:
                return "changed"
            return _changed_alternatives(old, new)
    if old == new:  # Only the wrapping differs, as where a String became a Regex.
        return f"went from {json.dumps(before)} to {json.dumps(after)}"
    return f"went from {_value(before)} to {_value(after)}"


def _changed_alternatives(old: str, new: str) -> str:
    """Quote two regexes without the alternatives that they share at the start and at the end."""
    head = _shared_alternatives_length(old, new)
    tail = _shared_alternatives_length(old[head:][::-1], new[head:][::-1])
    had = quoted(old[head : len(old) - tail], _LONGEST_QUOTED_PART)
    has = quoted(new[head : len(new) - tail], _LONGEST_QUOTED_PART)
    return f"has {has} where it had {had}"


def _shared_alternatives_length(a: str, b: str) -> int:
    """Return the length of the common prefix, cut back to just after its last `|`."""
    return a.rfind("|", 0, first_difference(a, b)) + 1


def _unwrapped(value: object) -> object:
    """Return a pattern without the `{"Regex": ...}` or `{"String": ...}` around it."""
    if isinstance(value, dict) and len(value) == 1:
        return next(iter(value.values()))
    return value


def _value(value: object) -> str:
    value = _unwrapped(value)
    if value is None:
        return "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, list):
        return quoted(" ".join("…" if entry == TEXT_SLOT else str(entry) for entry in value))
    if isinstance(value, str):
        return "a table" if len(value) > _LONGEST_TEXT else quoted(value)
    return str(value)
