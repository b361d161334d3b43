"""Find a minimal conversation that two chat formats turn into other ids."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from typing import Any

from tokviz.analysis.chat.conversation import (
    TEMPLATE_CHOICE,
    TOOL_TEMPLATE,
    ChatFormat,
    Conversation,
    Message,
)
from tokviz.analysis.chat.source import read_source
from tokviz.analysis.chat.template import Rendering, render_all
from tokviz.analysis.diff.folder.conversations import conversation_batches
from tokviz.analysis.diff.shrinking import shrink
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.runtime.errors import TokvizError

_MOST_ENCODED_PER_BATCH = 30


@dataclass(frozen=True)
class ChatSearch:
    """Looks for conversations on which an old and a new chat format differ."""

    old: ChatFormat
    new: ChatFormat
    ids_differ: Callable[[str, str], bool]
    """Whether the old tokenizer's ids for one text differ from the new one's for another."""
    now: datetime = field(default_factory=datetime.now)
    """The one moment at which all is rendered, since a template can write the time."""

    def find_witness(self, without: ChatFormat, name: str) -> Conversation | None:
        """Find a conversation that uses the template `name`, and that shows one change.

        `without` is the new format without that change. A conversation that both render is
        preferred to one that fails on one side.
        """
        templates = {f.templates[name] for f in (without, self.new) if name in f.templates}
        for batch in conversation_batches([*map(read_source, sorted(templates))]):
            using = [c for c in (_asking_for(name, c) for c in batch) if self._uses(name, c)]
            for conversation in islice(self._changed(without, using), _MOST_ENCODED_PER_BATCH):
                if outcome := self._outcome(without, conversation):

                    def holds(smaller: Conversation, outcome: object = outcome) -> bool:
                        return (
                            self._uses(name, smaller) and self._outcome(without, smaller) == outcome
                        )

                    return shrink_conversation(conversation, holds)
        return None

    def render(self, chat_format: ChatFormat, conversation: Conversation) -> Rendering:
        """Render one conversation. A template that hangs on it has failed on it."""
        try:
            return render_all(chat_format, [conversation], self.now)[0]
        except TokvizError as error:
            return Rendering(None, str(error))

    def _uses(self, name: str, conversation: Conversation) -> bool:
        return name in (self.old.template_name(conversation), self.new.template_name(conversation))

    def _changed(self, without: ChatFormat, batch: list[Conversation]) -> list[Conversation]:
        if len(batch) <= 1:
            return batch
        before, after = (render_all(side, batch, self.now) for side in (without, self.new))
        changed = [n for n in range(len(batch)) if before[n].text != after[n].text]
        changed.sort(key=lambda n: None in (before[n].text, after[n].text))
        return [batch[n] for n in changed]

    def _outcome(self, without: ChatFormat, conversation: Conversation) -> tuple[bool, bool] | None:
        """Return which sides fail on a witness, or None if the conversation is no witness."""
        before, after = (self.render(side, conversation).text for side in (without, self.new))
        if before == after:
            return None
        if without != self.old:
            before = self.render(self.old, conversation).text
        if before is None or after is None:
            return None if before == after else (before is None, after is None)
        return (False, False) if self.ids_differ(before, after) else None


def shrink_conversation(
    conversation: Conversation, holds: Callable[[Conversation], bool]
) -> Conversation:
    """Drop messages, keys, tools and variables, and then characters, for as long as `holds`."""
    while True:
        while smaller := next(filter(holds, _with_one_part_less(conversation)), None):
            conversation = smaller
        before = conversation
        for place, message in enumerate(conversation.messages):
            for key, value in message.items():
                if key != "role" and isinstance(value, str):
                    conversation = _with_shorter_text(conversation, place, key, holds)
        if conversation == before:
            return conversation


def _with_shorter_text(
    conversation: Conversation, place: int, key: str, holds: Callable[[Conversation], bool]
) -> Conversation:
    message = conversation.messages[place]

    def with_text(text: str) -> Conversation:
        return _with_message(conversation, place, {**message, key: text})

    return with_text(shrink(message[key], lambda text: holds(with_text(text))))


def _with_one_part_less(conversation: Conversation) -> Iterator[Conversation]:
    messages, tools = list(conversation.messages), conversation.tools
    # A template that demands alternating roles lets messages go only in pairs.
    for count in dict.fromkeys([len(messages) // 4 * 2, 2, 1]):
        for place in range(len(messages) - count + 1) if 0 < count < len(messages) else ():
            yield replace(conversation, messages=messages[:place] + messages[place + count :])
    if tools is not None:
        yield from (replace(conversation, tools=fewer) for fewer in (None, *_one_less(tools)))
    if conversation.add_generation_prompt:
        yield replace(conversation, add_generation_prompt=False)
    for name in conversation.variables:
        yield replace(conversation, variables=_without_key(conversation.variables, name))
    for place, message in enumerate(messages):
        for key, value in message.items():
            if key not in ("role", "content"):
                yield _with_message(conversation, place, _without_key(message, key))
            for fewer in _one_less(value) if isinstance(value, list) else ():
                yield _with_message(conversation, place, {**message, key: fewer})


def _one_less(entries: Sequence[Any]) -> list[list[Any]]:
    places = range(len(entries)) if len(entries) > 1 else ()
    return [[*entries[:place], *entries[place + 1 :]] for place in places]


def _without_key(values: Mapping[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name != key}


def _with_message(conversation: Conversation, place: int, message: Message) -> Conversation:
    messages = list(conversation.messages)
    messages[place] = message
    return replace(conversation, messages=messages)


def _asking_for(name: str, conversation: Conversation) -> Conversation:
    """transformers picks these two by itself. Any other template must be asked for."""
    if name in (DEFAULT_TEMPLATE, TOOL_TEMPLATE):
        return conversation
    return replace(conversation, variables={**conversation.variables, TEMPLATE_CHOICE: name})
