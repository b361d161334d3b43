"""Try one chat template on many conversations, and find the shortest that shows each fault.

A trial first learns what the template *claims* to support, from its source and from a few short
chats: system messages, answers, tools, content parts. Then it renders the `shapes` that fit. A rule
says what is wrong with one rendering, and `search` does the rest. It shrinks the conversation,
leaves out what an earlier finding explains, and makes a warning of an error in a shape that is not
claimed.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

from tokviz.analysis.chat.conversation import TOOL_TEMPLATE, ChatFormat, Conversation, without_nulls
from tokviz.analysis.chat.examples import DOCUMENTS, example
from tokviz.analysis.chat.shrinking import drop_parts
from tokviz.analysis.chat.source import read_source
from tokviz.analysis.chat.template import Failure, Rendering, render_all, render_one
from tokviz.analysis.lint import shapes
from tokviz.analysis.lint.finding import Coverage, Finding
from tokviz.analysis.lint.rule import Findings
from tokviz.analysis.lint.shapes import Trait
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.runtime.errors import TokvizError

_NOT_TRIED = Rendering(None)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")
"""In the `repr` of a Python object. It differs from one rendering to the next."""
_NEVER_CLAIMED = {
    *(Trait.NULL, Trait.JSON_ARGUMENTS, Trait.IMAGE, Trait.OTHERS_PARTS),
    *(Trait.LATER_SYSTEM, Trait.DEVELOPER, Trait.BY_NAME),
}
"""Clients and servers differ in whether these ever reach a template."""
_OTHER_INPUTS = {"audio", "image", "query", "document"}
_WORDS_OF_AN_INSTRUCTION = 10
_ONLY_WITH_NULL = " transformers 4.57 hands the null to the template. transformers 5 drops it."


class Fault(NamedTuple):
    """What a rule finds wrong with one conversation."""

    kind: str
    """Faults of one kind can have one cause, so the simplest conversation stands for the others."""
    finding: Finding
    """Its message goes on from "The chat template", and has no full stop. `{chat}` in it stands
    for the conversation's most telling trait."""
    cause: str = ""
    """Where it arises. Each cause is reported once. By default, that trait stands for it."""


Judge = Callable[[Conversation, Rendering], Iterable[Fault]]


class Trial:
    def __init__(self, chat_format: ChatFormat, name: str, now: datetime) -> None:
        self.chat_format, self.name, self.now = chat_format, name, now
        self.subject = "The chat template" + f" “{name}”" * (name != DEFAULT_TEMPLATE)
        self.template = chat_format.templates[name]
        self.source = read_source(self.template)
        self._renderings: dict[str, Rendering] = {}
        self._was_stopped = False
        self._needs_system = self._needs_parts = False
        self._find_what_it_needs()

    def fitted(self, conversation: Conversation) -> Conversation:
        """Give a conversation what this template needs in every one, such as a system message."""
        conversation = shapes.with_system(conversation) if self._needs_system else conversation
        return self._routed(shapes.in_parts(conversation) if self._needs_parts else conversation)

    def render(self, conversation: Conversation) -> Rendering:
        """Render a conversation, once. After the template has hung, nothing more is tried."""
        key = repr(conversation)
        if key not in self._renderings and not self._was_stopped:
            rendering = render_one(self.chat_format, conversation, self.now)
            self._renderings[key] = without_addresses(rendering)
            self._was_stopped = rendering.failure is Failure.STOPPED
        return self._renderings.get(key, _NOT_TRIED)

    def text_of(self, order: str, has_tools: bool = False) -> str:
        """Render an example. If that fails, the text is empty."""
        return self.render(self.fitted(example(order, has_tools))).text or ""

    @cached_property
    def tried(self) -> list[tuple[Conversation, Rendering]]:
        """Each conversation that fits the template, the simplest first, with its rendering."""
        chats = [*{repr(chat): chat for chat in self._conversations()}.values()]
        new = [c for c in chats if repr(c) not in self._renderings and not self._was_stopped]
        with suppress(TokvizError):  # `render` then finds the one on which it hangs.
            renderings = map(without_addresses, render_all(self.chat_format, new, self.now))
            self._renderings.update(zip(map(repr, new), renderings, strict=True))
        pairs = ((chat, self.render(chat)) for chat in chats)
        return [pair for pair in pairs if pair[1] is not _NOT_TRIED]

    @property
    def renders_any(self) -> bool:
        return any(rendering.text is not None for _, rendering in self.tried)

    @property
    def coverage(self) -> Coverage:
        refused = sum(rendering.failure is Failure.REFUSED for _, rendering in self.tried)
        lacking = {
            "tools": not self._takes_tools and self._gets_tools,
            "content parts": not self._looks_for_parts,
        }
        return Coverage(self.name, len(self.tried), refused, [k for k in lacking if lacking[k]])

    def search(self, judge: Judge) -> Findings:
        """Yield a finding for each fault that no simpler conversation shows."""
        found: list[tuple[str, set[Trait]]] = []
        causes: set[tuple[str, str]] = set()

        def is_explained(kind: str, traits: Sequence[Trait]) -> bool:
            return any(not ts or (k == kind and ts.issubset(traits)) for k, ts in found)

        for conversation, rendering in self.tried if self.renders_any else ():
            for kind in dict.fromkeys(fault.kind for fault in judge(conversation, rendering)):
                if is_explained(kind, self._traits(conversation)):
                    continue
                shown = partial(self._fault, judge, kind)
                smallest = rendered = self.shrunk(conversation, shown)
                without = replace(smallest, messages=[*map(without_nulls, smallest.messages)])
                if shown(without):  # It does not matter whether a null reaches the template.
                    rendered = without
                traits, fault = self._traits(rendered), shown(rendered)
                if fault is None or is_explained(kind, traits):
                    continue
                found.append((kind, {*traits}))
                finding = self._finding(fault.finding, rendered, traits)
                cause = fault.cause or f"{kind} {traits[:1]}"
                if not {(cause, "error"), (cause, finding.severity)} & causes:
                    causes.add((cause, finding.severity))
                    yield replace(finding, conversation=smallest)

    def _fault(self, judge: Judge, kind: str, conversation: Conversation) -> Fault | None:
        faults = judge(conversation, self.render(conversation))
        return next((fault for fault in faults if fault.kind == kind), None)

    def shrunk(self, given: Conversation, shown: Callable[[Conversation], object]) -> Conversation:
        """Drop parts of a conversation while it stays well formed, and its fault is `shown`."""

        def prompted(chat: Conversation) -> Conversation:
            return replace(chat, add_generation_prompt=chat.messages[-1]["role"] != "assistant")

        def holds(chat: Conversation) -> bool:
            # A part that is dropped must not bring a fault of its own, as a result's name could.
            is_simpler = {*self._traits(chat)} <= {*self._traits(given)}
            is_fit = shapes.is_well_formed(chat) and self._routed(chat) == chat and self._gets(chat)
            return is_simpler and is_fit and bool(shown(prompted(chat)))

        return prompted(drop_parts(given, holds))

    def _finding(self, finding: Finding, chat: Conversation, traits: Sequence[Trait]) -> Finding:
        is_claimed = self._is_for_chats and self._claimed.issuperset(traits)
        is_excused = finding.severity == "error" and not is_claimed
        telling = [trait.value for trait in traits if trait is not Trait.BY_NAME]
        given = telling[0] if telling else "a plain chat"
        message = finding.message.replace("{chat}", given, 1)
        return replace(
            finding,
            severity="warning" if is_excused else finding.severity,
            message=f"{self.subject} {message}." + _ONLY_WITH_NULL * (Trait.NULL in traits),
            example=self.render(chat).text,
        )

    def _traits(self, conversation: Conversation) -> list[Trait]:
        """Return what a conversation has beyond the simplest that the template takes."""
        return [trait for trait in shapes.traits_of(conversation) if trait not in self._always]

    @cached_property
    def _always(self) -> set[Trait]:
        always = {*shapes.traits_of(self.fitted(example("u")))} - {Trait.BY_NAME}
        return always | {Trait.OTHERS_PARTS} if self._needs_parts else always

    @cached_property
    def _is_for_chats(self) -> bool:
        """False for the template of a transcriber, a reranker, an embedding model or a guard.

        The first two look for other input than a user's text, and the third has no answers. A guard
        quotes a chat, and follows it with instructions.
        """
        named = {*self.source.tested_strings}
        if "hi 1" not in self.text_of("u").lower():
            return "user" in named or not named & _OTHER_INPUTS
        if Trait.ANSWER not in self._claimed:
            return False
        words_after = self.text_of("ua").partition("Hello 2.")[2].split()
        return len(words_after) < _WORDS_OF_AN_INSTRUCTION

    @cached_property
    def _claimed(self) -> set[Trait]:
        """The traits that the template writes in their simplest chat, or names in its source."""
        named = self.source.tested_strings
        answered = [self.text_of(order).lower() for order in ("ua", "uau")]
        drops_answers = all(text and "hello 2" not in text for text in answered)
        claims = {
            Trait.SYSTEM: "system" in named or "brief" in self.text_of("su"),
            Trait.ANSWER: "assistant" in named or not drops_answers,
            Trait.PARTS: self._writes_parts,
            Trait.PLAIN_STRING: "is string" in self.template,
        }
        return {trait for trait in Trait if claims.get(trait, trait not in _NEVER_CLAIMED)}

    def _conversations(self) -> Iterator[Conversation]:
        source, has_tools = self.source, self._takes_tools
        chats = [*shapes.plain_shapes(source), *(shapes.tool_shapes() if has_tools else ())]
        if self._looks_for_parts:
            chats += shapes.part_shapes(source, has_tools)
        elif (text := self._text_of_parts) is not None and "Hi 1" not in text:
            # Parts that it fails on, or writes as they are, show at once. A loss does not.
            chats.append(shapes.in_parts(example("u")))
        chats += shapes.reasoning_shapes(source, has_tools)
        yield from filter(self._gets, map(self.fitted, chats))
        if self._needs_parts:
            yield self._routed(example("u"))

    def _find_what_it_needs(self) -> None:
        """Find whether the template demands a system message, or reads only content parts."""
        is_refused = self.render(self.fitted(example("u"))).failure is Failure.REFUSED
        for needs in product((False, True), (False, True)[: 1 + is_refused]):
            self._needs_parts, self._needs_system = needs
            if "hi 1" in self.text_of("u").lower():
                return
        self._needs_parts = self._needs_system = False

    def _routed(self, conversation: Conversation) -> Conversation:
        """Add what makes transformers pick this template."""
        if self.name == TOOL_TEMPLATE:
            return shapes.with_tools(conversation)
        if self.name != DEFAULT_TEMPLATE and "documents" in self.source.variables:
            conversation = conversation.with_variables(documents=DOCUMENTS)
        return conversation.asking_for(self.name)

    def _gets(self, conversation: Conversation) -> bool:
        return self.chat_format.template_name(conversation) == self.name

    @property
    def _gets_tools(self) -> bool:
        """False for a default template beside one for tools."""
        return self._gets(self.fitted(example("u", has_tools=True)))

    @cached_property
    def _takes_tools(self) -> bool:
        reads_calls = "tool_calls" in (*self.source.keys, *self.source.tested_strings)
        return self._gets_tools and (
            self.name == TOOL_TEMPLATE
            or reads_calls
            or any(self.text_of(o, has_tools=True) != self.text_of(o) for o in ("u", "su"))
        )

    @cached_property
    def _text_of_parts(self) -> str | None:
        return self.render(self.fitted(shapes.in_parts(example("u")))).text

    @cached_property
    def _writes_parts(self) -> bool:
        """Whether it writes a part's text, and not the list of parts as Python or as JSON."""
        text = self._text_of_parts or ""
        return "Hi 1" in text and not re.search(r"""text["']: ["']Hi 1""", text)

    @cached_property
    def _looks_for_parts(self) -> bool:
        return self._writes_parts or "text" in self.source.tested_strings


def without_addresses(rendering: Rendering) -> Rendering:
    return rendering._replace(text=rendering.text and _ADDRESS.sub(">", rendering.text))
