"""Find a minimal conversation that two chat formats turn into other ids."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any

from tokviz.analysis.chat.conversation import (
    TEMPLATE_CHOICE,
    TOOL_TEMPLATE,
    ChatFormat,
    Conversation,
)
from tokviz.analysis.chat.source import read_source
from tokviz.analysis.chat.template import Rendering, render_all
from tokviz.analysis.diff.changes.change import ChatTemplateChange, ConfigChange
from tokviz.analysis.diff.folder.conversations import conversation_batches, with_message
from tokviz.analysis.diff.folder.text_witness import FolderPair
from tokviz.analysis.diff.report import witness_output
from tokviz.analysis.diff.result import NOT_RUN, WitnessOutput
from tokviz.analysis.diff.shrinking import shrink
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.workers import LOADING_SIZE

_MOST_ENCODED_PER_BATCH = 30

Folders = Callable[[], FolderPair]
"""Gives the pair in whichever process calls it, so it must be picklable."""


@dataclass(frozen=True)
class ChatSearch:
    """Looks for conversations on which an old and a new chat format differ."""

    old: ChatFormat
    new: ChatFormat
    folders: Folders
    handles: Sequence[TokenizerHandle]
    """The renderings are tokenized in the worker that has these open."""
    now: datetime = field(default_factory=datetime.now)
    """The one moment at which all is rendered, since a template can write the time."""

    def find_witness(self, change: ConfigChange | ChatTemplateChange) -> Conversation | None:
        """Find a conversation that shows a changed template, or a changed token that one reads."""
        old, new = self.old, self.new
        if isinstance(change, ChatTemplateChange):
            return self._find(new._replace(templates=old.templates), change.name)
        if change.key not in {*old.named_tokens, *new.named_tokens}:
            return None
        tokens = {**new.named_tokens, change.key: change.old_value}
        without = new._replace(named_tokens={k: v for k, v in tokens.items() if v is not None})
        names = [n for n, t in new.templates.items() if change.key in read_source(t).variables]
        return next(filter(None, (self._find(without, name) for name in names)), None)

    def outputs(self, conversation: Conversation) -> list[WitnessOutput]:
        """Render and tokenize a conversation on both sides."""
        renderings = [self._render(side, conversation) for side in (self.old, self.new)]
        job = partial(_tokenize, self.folders, renderings)
        return run_isolated(job, self.handles, LOADING_SIZE, slow=True)

    def _find(self, without: ChatFormat, name: str) -> Conversation | None:
        """Find a conversation that uses the template `name`, and that shows one change.

        `without` is the new format without that change. A conversation that both render is
        preferred to one that fails on one side.
        """

        def keeps(outcome: object, smaller: Conversation) -> bool:
            return self._uses(name, smaller) and self._outcome(without, smaller) == outcome

        templates = {f.templates[name] for f in (without, self.new) if name in f.templates}
        for batch in conversation_batches([*map(read_source, sorted(templates))]):
            using = [c for c in (_asking_for(name, c) for c in batch) if self._uses(name, c)]
            for conversation in islice(self._changed(without, using), _MOST_ENCODED_PER_BATCH):
                if outcome := self._outcome(without, conversation):
                    return shrink_conversation(conversation, partial(keeps, outcome))
        return None

    def _render(self, chat_format: ChatFormat, conversation: Conversation) -> Rendering:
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
        before, after = (self._render(side, conversation).text for side in (without, self.new))
        if before == after:
            return None
        if without != self.old:
            before = self._render(self.old, conversation).text
        if before is None or after is None:
            return None if before == after else (before is None, after is None)
        job = partial(_ids_differ, self.folders, before, after)
        return (False, False) if run_isolated(job, self.handles, LOADING_SIZE, slow=True) else None


def _ids_differ(folders: Folders, old_text: str, new_text: str) -> bool:
    old, new = folders().old, folders().new
    old_ids = old.view.encode(old_text, specials=False).tolist()
    return bool(old_ids != new.view.encode(new_text, specials=False).tolist())


def _tokenize(folders: Folders, renderings: Sequence[Rendering]) -> list[WitnessOutput]:
    """Tokenize each side's rendering. The rendered text stands for the decoded one."""
    outputs = []
    for folder, (text, error, _) in zip((folders().old, folders().new), renderings, strict=True):
        if text is None:
            outputs.append(WitnessOutput([], f"({error})"))
        elif folder.can_run:
            output = witness_output(folder.view_handle, text, specials=False)
            outputs.append(output._replace(decoded=text, pre_tokenized=None))
        else:
            outputs.append(NOT_RUN._replace(decoded=text))
    return outputs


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
        return with_message(conversation, place, {**message, key: text})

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
                yield with_message(conversation, place, _without_key(message, key))
            for fewer in _one_less(value) if isinstance(value, list) else ():
                yield with_message(conversation, place, {**message, key: fewer})


def _one_less(entries: Sequence[Any]) -> list[list[Any]]:
    places = range(len(entries)) if len(entries) > 1 else ()
    return [[*entries[:place], *entries[place + 1 :]] for place in places]


def _without_key(values: Mapping[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name != key}


def _asking_for(name: str, conversation: Conversation) -> Conversation:
    """transformers picks these two by itself. Any other template must be asked for."""
    if name in (DEFAULT_TEMPLATE, TOOL_TEMPLATE):
        return conversation
    return replace(conversation, variables={**conversation.variables, TEMPLATE_CHOICE: name})
