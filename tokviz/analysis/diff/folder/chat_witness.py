"""Find a minimal conversation that two chat formats turn into other ids."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import islice

from tokviz.analysis.chat.conversation import (
    ChatFormat,
    Conversation,
)
from tokviz.analysis.chat.examples import conversation_batches
from tokviz.analysis.chat.shrinking import shrink_conversation
from tokviz.analysis.chat.source import read_source
from tokviz.analysis.chat.template import Rendering, render_all, render_one
from tokviz.analysis.diff.changes.change import ChatTemplateChange, ConfigChange
from tokviz.analysis.diff.folder.text_witness import FolderPair
from tokviz.analysis.diff.report import witness_output
from tokviz.analysis.diff.result import NOT_RUN, WitnessOutput
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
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
            using = [c for c in (c.asking_for(name) for c in batch) if self._uses(name, c)]
            for conversation in islice(self._changed(without, using), _MOST_ENCODED_PER_BATCH):
                if outcome := self._outcome(without, conversation):
                    return shrink_conversation(conversation, partial(keeps, outcome))
        return None

    def _render(self, chat_format: ChatFormat, conversation: Conversation) -> Rendering:
        return render_one(chat_format, conversation, self.now)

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
    for folder, (text, error, *_) in zip((folders().old, folders().new), renderings, strict=True):
        if text is None:
            outputs.append(WitnessOutput([], f"({error})"))
        elif folder.can_run:
            output = witness_output(folder.view_handle, text, specials=False)
            outputs.append(output._replace(decoded=text, pre_tokenized=None))
        else:
            outputs.append(NOT_RUN._replace(decoded=text))
    return outputs
