"""Changes to the steps of a pipeline and to its added tokens."""

import json
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from tokviz.analysis.diff.changes.change import MOST_SEPARATE, Change
from tokviz.model.backend import TokenizerInfo
from tokviz.model.definition import TEXT_SLOT, Stage, Step
from tokviz.model.text import first_difference
from tokviz.runtime.wording import counted, listing, quoted

Pair = tuple[Step | None, Step | None]

_STAGE_NAMES = {Stage.ADDED_TOKENS: "added tokens"}
_LONG = 2000


def pair_steps(old: Sequence[Step], new: Sequence[Step]) -> list[Pair]:
    """Equal steps first, and in between them steps of one type."""
    pairs: list[Pair] = []
    for equal, before, after in _stretches(old, new, [*map(_text, old)], [*map(_text, new)]):
        types = ([step["type"] for step in steps] for steps in (before, after))
        for alike, a, b in [(True, before, after)] if equal else _stretches(before, after, *types):
            if alike:
                pairs += zip(a, b, strict=True)
            else:
                pairs += [*((step, None) for step in a), *((None, step) for step in b)]
    return pairs


def step_changes(stage: Stage, pairs: Sequence[Pair]) -> Iterator[Change]:
    where = _STAGE_NAMES.get(stage, stage.replace("_", "-"))
    for place, (old, new) in enumerate(pairs):
        if old is None or new is None:
            step, verb = (new, "added to") if old is None else (old, "removed from")
            assert step is not None
            summary = f"{_describe(step)} was {verb} the {where}."
            yield _change(stage, summary, (place, None), [step])
            continue
        for key in dict.fromkeys([*old, *new]):
            before, after = old.get(key), new.get(key)
            if before != after:
                summary = f"In the {where}, {old['type']}: {key} {_transition(before, after)}."
                values = [old, new] if stage is not Stage.MODEL else [before, after]
                yield _change(stage, summary, (place, key), values)


def added_changes(old: Mapping[str, Step], new: Mapping[str, Step]) -> Iterator[Change]:
    by_fate: dict[str, list[str]] = {}
    for content in dict.fromkeys([*old, *new]):
        if content not in old or content not in new:
            fate = "introduced" if content in new else "removed"
        else:
            own = new[content]
            flags = [flag for flag in own if flag != "id" and own[flag] != old[content].get(flag)]
            fate = listing([f"{flag} {_value(own[flag])}" for flag in flags], 5)
        if fate:
            by_fate.setdefault(fate, []).append(content)
    for fate, contents in by_fate.items():
        many, one = (
            ("were", "was") if fate in ("introduced", "removed") else ("now have", "now has")
        )
        if len(contents) > MOST_SEPARATE:
            summary = f"{counted(len(contents), 'added token')} {many} {fate}: {listing(contents)}."
            yield Change(Stage.ADDED_TOKENS, summary, added=contents)
            continue
        for content in contents:
            summary = f"The added token {content} {one} {fate}."
            yield Change(Stage.ADDED_TOKENS, summary, added=[content])


def config_of(info: TokenizerInfo) -> dict[str, str]:
    """What the files beside a tokenizer set. It shows only with --bos, --eos or a chat."""
    template = {"chat_template": info.chat_template} if info.chat_template else {}
    return {**info.named_tokens, **template}


def config_changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[Change]:
    """Only of what both set: a file that was copied without its neighbours has not changed."""
    return [
        Change(Stage.POST_PROCESSOR, f"In the config, {key} {_transition(old[key], new[key])}.")
        for key in old
        if new.get(key, old[key]) != old[key]
    ]


def _stretches(
    old: Sequence[Step], new: Sequence[Step], old_keys: list[str], new_keys: list[str]
) -> Iterator[tuple[bool, Sequence[Step], Sequence[Step]]]:
    for tag, a, b, c, d in SequenceMatcher(None, old_keys, new_keys, False).get_opcodes():
        yield tag == "equal", old[a:b], new[c:d]


def _text(step: Step) -> str:
    return json.dumps(step, sort_keys=True)


def _change(stage: Stage, summary: str, step: tuple[int, str | None], values: object) -> Change:
    leaves = [*_leaves(values)]
    literals = [leaf for leaf in leaves if isinstance(leaf, str) and len(leaf) < _LONG]
    lengths = [leaf for leaf in leaves if type(leaf) is int]
    return Change(stage, summary, step, literals=literals, lengths=lengths)


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        value = [entry for key, entry in value.items() if key != "type"]
    if isinstance(value, list):
        for entry in value:
            yield from _leaves(entry)
    else:
        yield value


def _describe(step: Step) -> str:
    if step["type"] == "Template":
        return f"The template {_value(step['tokens'])}"
    settings = [f"{k} {_value(v)}" for k, v in step.items() if k != "type" and v is not None]
    return f"The step {step['type']}" + (f" ({', '.join(settings)})" if settings else "")


def _transition(before: object, after: object) -> str:
    if isinstance(before, bool) and isinstance(after, bool):
        return f"was switched {_value(after)}"
    old, new = _bare(before), _bare(after)
    if isinstance(old, str) and isinstance(new, str) and max(len(old), len(new)) > 60:
        if max(len(old), len(new)) > _LONG or "{%" in old + new:
            return "changed"
        # Only the alternatives of a regex that differ.
        head = old.rfind("|", 0, first_difference(old, new)) + 1
        ends = old[head:][::-1], new[head:][::-1]
        tail = ends[0].rfind("|", 0, first_difference(*ends)) + 1
        parts = (quoted(text[head : len(text) - tail], 200) for text in (old, new))
        return "has {1} where it had {0}".format(*parts)
    if old == new:
        return f"went from {json.dumps(before)} to {json.dumps(after)}"
    return f"went from {_value(before)} to {_value(after)}"


def _bare(value: object) -> object:
    """A pattern without the `Regex` or `String` around it."""
    return next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value


def _value(value: object) -> str:
    value = _bare(value)
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return quoted(" ".join("…" if entry == TEXT_SLOT else str(entry) for entry in value))
    if isinstance(value, str):
        return "a table" if len(value) > _LONG else quoted(value)
    return "none" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
