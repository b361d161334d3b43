r"""Learn the markup that a chat template writes around messages, to find it again in stored ids.

The template is run on short chats of every shape, whose strings are placeholders. The *gaps*
between the placeholders are its markup. For ChatML, these are some of them:

    <|im_start|>user\n                       opens a chat
    <|im_end|>\n<|im_start|>assistant\n      comes before an answer
    <|im_end|>\n                             closes a chat

Each rendering is encoded and spelled out first, since a tokenizer can add or strip white space.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from tokviz.analysis.audit.id_table import END, IdTable
from tokviz.analysis.chat.control_tokens import TAG, pattern_of
from tokviz.analysis.chat.conversation import CONTINUE, EXAMPLE, Conversation, Message, without_key
from tokviz.analysis.chat.source import read_source
from tokviz.analysis.chat.template import render_all
from tokviz.runtime.errors import TokvizError

ASSISTANT, USER = "assistant", "user"
EARLIER, BETWEEN, FINAL = "earlier", "between", "final"
"""Where an answer stands: before a later question, after the last one, or at the very end."""

# A placeholder is `zq`, a letter for its kind, and `qz`.
_PLACEHOLDER = re.compile(r"zq([a-z])qz[0-9]*", re.IGNORECASE)
_ROLES = {"s": "system", "d": "system", "u": USER, "o": "tool"} | dict.fromkeys("arg", ASSISTANT)
"""By a placeholder's kind. A tool's name (n), a call's id (i) and a variable (v) have no role."""
_PLAIN = "suar"
"""The kinds that are written as they are. What stands around the others depends on their value."""
_NOW = datetime(2187, 11, 23)
_DATE = re.compile(r"[\w ,./-]{0,30}2187[\w./-]*")
_MOST_VARIABLES = 8


def _call(arguments: object) -> dict[str, Any]:
    function = {"name": "zqnqz", "arguments": arguments}
    return {"id": "zqiqz0001", "type": "function", "function": function}


_CALLS = [_call({"zqgqz": "zqgqz"}), _call({"zqgqz": 1})]
_MESSAGES: dict[str, Message] = {
    "s": {"role": "system", "content": "zqsqz"},
    "d": {"role": "developer", "content": "zqsqz"},
    "u": {"role": USER, "content": "zquqz"},
    "a": {"role": ASSISTANT, "content": "zqaqz"},
    "r": {"role": ASSISTANT, "content": "zqaqz", "reasoning_content": "zqrqz"},
    "t": {"role": ASSISTANT, "content": "<think>\nzqrqz\n</think>\n\nzqaqz"},
    "c": {"role": ASSISTANT, "content": "", "tool_calls": _CALLS[:1]},
    "n": {"role": ASSISTANT, "tool_calls": _CALLS[1:]},
    "j": {"role": ASSISTANT, "content": "", "tool_calls": [_call('{"zqgqz": "zqgqz"}')]},
    "b": {"role": ASSISTANT, "content": "zqaqz", "tool_calls": _CALLS},
    "k": {"role": ASSISTANT, "content": "", "reasoning_content": "zqrqz", "tool_calls": _CALLS[1:]},
    "o": {"role": "tool", "content": "zqoqz", "name": "zqnqz", "tool_call_id": "zqiqz0001"},
    "f": {"role": "function", "content": "zqoqz", "name": "zqnqz"},
    "p": {"role": "ipython", "content": "zqoqz"},
}
_CHATS = "uauau suau duau ururu ututu uuaau uasuau auau uaoau uafau uapau"
_CHATS_WITH_TOOLS = "suau sucoau ucoauau ucocoau unonoau ujojoau ubooau ukokoru ucouau ucuau unuau"
_CHATS_WITH_A_VARIABLE = "suau uauau ururu ututu ucoau"
_TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "zqnqz",
            "description": "zqdqz",
            "parameters": {
                "type": "object",
                "properties": {"zqdqz": {"type": "string", "description": "zqdqz"}},
                "required": ["zqdqz"],
            },
        },
    }
]


@dataclass
class Gap:
    """What is known of one stretch of markup that comes before a message."""

    role: str | None
    """That message's. None if the same markup comes before answers and before other messages."""
    places: set[str] = field(default_factory=set)
    """Where the answers stood before which the template wrote it."""
    is_plain: bool = False
    """Whether a question's or an answer's own text follows it."""
    starts: list[int] = field(default_factory=list)
    """The offsets in it at which a model can begin to write, the lowest first."""


@dataclass
class Markup:
    turn_markers: list[bytes]
    """The tags that stand only between turns, and the end tokens."""
    ends: list[bytes]
    bos: bytes
    trims: bool = False
    """Whether the template strips the white space around questions and answers."""
    openings: dict[bytes, Gap] = field(default_factory=dict)
    gaps: dict[bytes, Gap] = field(default_factory=dict)
    closings: set[bytes] = field(default_factory=set)
    reasoning_ends: set[bytes] = field(default_factory=set)
    """What stands between an answer's reasoning and its text, such as `</think>`."""

    @cached_property
    def opening(self) -> re.Pattern[bytes]:
        """Matches the start of a chat. Its group is one of `openings`."""
        return re.compile(b"(?:%b)*?(%b)" % (_any([*self.ends, self.bos]), _any(self.openings)))

    @cached_property
    def gap_or_marker(self) -> re.Pattern[bytes]:
        return re.compile(_any([*self.gaps, *self.turn_markers]))

    @cached_property
    def marker(self) -> re.Pattern[bytes]:
        return re.compile(_any(self.turn_markers))

    @cached_property
    def end(self) -> re.Pattern[bytes]:
        return re.compile(_any(self.ends))

    @cached_property
    def closing(self) -> re.Pattern[bytes]:
        """Matches what closes a chat, from its first marker on, with any further end tokens."""
        tails = {self.from_marker(closing).rstrip() for closing in self.closings}
        return re.compile(rb"(?:%b)(?:\s|%b)*" % (_any(tails), _any(self.ends)))

    def from_marker(self, markup: bytes) -> bytes:
        first = self.marker.search(markup)
        return markup[first.start() :] if first else b""


class _Probe(NamedTuple):
    shape: str
    """A letter of `_MESSAGES` for each message."""
    conversation: Conversation


_LEARNED = WeakKeyDictionary[IdTable, dict[str, Markup | None]]()


def markup_of(table: IdTable, variables: Mapping[str, Any]) -> Markup | None:
    """Return the template's markup. None if there is no template, or none that can be followed."""
    known, key = _LEARNED.setdefault(table, {}), repr(variables)
    if key not in known:
        try:
            known[key] = _learn(table, without_key(variables, CONTINUE))
        except TokvizError:  # The template hangs, which conversations would show.
            known[key] = None
    return known[key]


def _learn(table: IdTable, variables: Mapping[str, Any]) -> Markup | None:
    like = Conversation(EXAMPLE, variables=variables)
    if (template := table.chat_format.template_for(like)) is None:
        return None
    free = [name for name in read_source(template).variables if name not in variables]
    probes = [*_probes(variables, [name for name in free if not name.endswith("_token")])]
    spaced = [{**_MESSAGES[key], "content": f"\n{_MESSAGES[key]['content']}\n"} for key in "uau"]
    conversations = [Conversation(spaced, variables=variables), *(p.conversation for p in probes)]
    renderings = render_all(table.chat_format, conversations, _NOW)
    texts = [_DATE.sub("zqvqz", rendering.text or "") for rendering in renderings]
    batch = table.view.encode_batch(texts, specials=False).split()
    with_spaces, *spelled = (table.spell(ids)[0].decode(errors="replace") for ids in batch)

    asked_again = next(
        text for probe, text in zip(probes, spelled, strict=True) if probe.shape == "uau"
    )
    plain = _PLACEHOLDER.split(asked_again)
    if "".join(plain[1::2]).replace("v", "") != "uau":
        return None
    controls = pattern_of((*table.controls.specials, *table.controls.added))
    tags = re.compile(f"{controls.pattern}|{TAG.pattern}")
    (example,) = table.render([like])
    ends = {*map(bytes, table.surfaces[table.ids_with(END)]), *map(str.encode, example.ends)}
    between = {*tags.findall(plain[-3]), *tags.findall(plain[-5])[:1]}
    markers = {*map(str.encode, between), *(end for end in ends if tags.search(end.decode()))}
    bos = b"" if table.bos is None else table.surfaces[table.bos]
    markup = Markup([*markers], [*ends], bos, trims=with_spaces == asked_again)
    starts = set[bytes]()
    for probe, text in zip(probes, spelled, strict=True):
        _add(markup, starts, tags, probe, text)
    if b"" in markup.closings:  # With nothing to close it, a packed chat ends where another opens.
        markup.gaps = {
            k: v for k, v in markup.openings.items() if markup.from_marker(k)
        } | markup.gaps
    for form, gap in (*markup.gaps.items(), *markup.openings.items()):
        gap.starts = sorted(len(start) for start in starts if form.startswith(start)) or [len(form)]
    # A generation prompt that goes further than an answer's own markup, as into `<think>`, is
    # what the model will get. So it is as sound as that markup.
    for form, gap in [item for item in markup.gaps.items() if not item[1].places]:
        shorter = (other for start, other in markup.gaps.items() if form.startswith(start))
        gap.places = {place for other in shorter for place in other.places}
    return markup


def _probes(variables: Mapping[str, Any], free: Sequence[str]) -> Iterator[_Probe]:
    """Yield every start of each chat, and with a generation prompt where one can follow."""
    settings: list[tuple[str, Any, Mapping[str, Any]]] = [(_CHATS, None, variables)]
    settings += [(_CHATS_WITH_TOOLS, tools, variables) for tools in (None, _TOOLS)]
    for name in free[:_MOST_VARIABLES]:
        for value in (True, False, "zqvqz"):
            settings.append((_CHATS_WITH_A_VARIABLE, None, {**variables, name: value}))
    for chats, tools, given in settings:
        shapes = (chat[:stop] for chat in chats.split() for stop in range(1, len(chat) + 1))
        for shape in dict.fromkeys(shapes):
            messages = [_MESSAGES[key] for key in shape]
            for prompt in (False, True)[: 1 + (shape[-1] in "uo")]:
                yield _Probe(shape, Conversation(messages, tools, prompt, given))


def _add(
    markup: Markup, starts: set[bytes], tags: re.Pattern[str], probe: _Probe, text: str
) -> None:
    """Record the gaps of one rendering, and in `starts` those after which a model writes."""
    parts = _PLACEHOLDER.split(text)
    kinds = "".join(parts[1::2]).lower() + "a" * probe.conversation.add_generation_prompt
    if "g" not in kinds and any("tool_calls" in message for message in probe.conversation.messages):
        return  # The template drops calls, and their empty turns are no markup.
    current = None
    for number, between in enumerate(parts[::2] if len(parts) > 1 else ()):
        before, kind = kinds[number - 1 : number], kinds[number : number + 1]
        forms = _stable_forms(markup, tags, between, before, kind)
        if not kind:
            markup.closings.update(forms)
            continue
        is_prompt = 2 * number == len(parts) - 1
        ahead = [_ROLES[other] for other in kinds[number:] if other in _ROLES]
        role = (current or "system") if kind == "v" or not ahead else ahead[0]
        has_marker = bool(markup.marker.search(between.encode()))
        is_visible = tags.search(between) or (
            between.strip() and before + kind in ("ua", "au", "su")
        )
        if before + kind == "ra" and tags.search(between):
            markup.reasoning_ends.add(between.strip().encode())
        if number and not (has_marker or (role != current and is_visible)):
            continue
        is_answer = kind == "a" and current != ASSISTANT
        current, later = role, kinds[number + 1 :]
        is_last = "o" not in later and _MESSAGES[probe.shape[-1]]["role"] == ASSISTANT
        for form in forms:
            gap = (markup.gaps if number else markup.openings).setdefault(form, Gap(role))
            if gap.role != role and ASSISTANT in (gap.role, role):
                gap.role = None
            gap.is_plain |= kind in "ua"
            if not is_prompt:
                gap.places.add(EARLIER if "u" in later else FINAL if is_last else BETWEEN)
            if is_answer:
                starts.add(form)


def _stable_forms(
    markup: Markup, tags: re.Pattern[str], between: str, before: str, after: str
) -> set[bytes]:
    """Cut from a gap the JSON or the like that belongs to a call, a result or a definition."""
    found = [*tags.finditer(between)]
    if found and after and after not in _PLAIN:
        value = re.compile(r'[\[{"]').search(between, found[-1].end())
        between = between[: value.start()] if value else between
    if not (found and before and before not in _PLAIN):
        return {between.encode()}
    data = between[found[0].start() :].encode()
    return {data, markup.from_marker(data) or data}


def _any(strings: Iterable[bytes]) -> bytes:
    """Return a pattern for the longest of some strings. With none, it never matches."""
    listed = sorted(strings, key=len, reverse=True)
    return b"|".join(map(re.escape, listed)) if listed else b"(?!)"
