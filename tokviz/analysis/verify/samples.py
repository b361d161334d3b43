"""The conversations and texts that go through each target: `lint`'s examples, and the user's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from tokviz.analysis.audit.layouts import STORED, ChatSample, RowFormat, Sample, TextSample
from tokviz.analysis.audit.row_format import tell_format
from tokviz.analysis.audit.training import Training
from tokviz.analysis.chat.conversation import TOOL_TEMPLATE, ChatFormat, Conversation, texts_of
from tokviz.analysis.chat.examples import conversation_batches, editing, example
from tokviz.analysis.chat.source import read_source
from tokviz.analysis.chat.template import render_all
from tokviz.analysis.lint.shapes import Trait, traits_of
from tokviz.analysis.lint.trial import Trial
from tokviz.corpus.data_files import data_files, open_data_file
from tokviz.corpus.reading import Corpus
from tokviz.corpus.rows import RowBatch, RowFile
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.model.text import replace_surrogates
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined

_REWRITTEN_BY_SERVERS = {
    *(Trait.NULL, Trait.NO_CONTENT, Trait.JSON_ARGUMENTS, Trait.UNNAMED_RESULT, Trait.IMAGE),
    *(Trait.TWO_PARTS, Trait.OTHERS_PARTS, Trait.PARTS, Trait.LATER_SYSTEM, Trait.DEVELOPER),
}
"""Each server turns these into another shape before its template sees them, by design."""
_CONTENTS = ["É {} \"'<&>\\/ 中 🦙 7.", " {}\n"]
_AT_ONCE = 200
_MOST_TELLING = 5


def examples(model: TokenizerHandle) -> list[Conversation]:
    """Return the conversations that the model's templates take, the simplest first."""
    chat_format, chats = ChatFormat.of(model.info), []
    for name in (DEFAULT_TEMPLATE, TOOL_TEMPLATE):
        if name in chat_format.templates:
            trial = Trial(chat_format, name, datetime.now())
            unfair = _REWRITTEN_BY_SERVERS - {*traits_of(trial.fitted(example("u")))}
            chats += [chat for chat, _ in trial.tried if unfair.isdisjoint(traits_of(chat))]
            chats += [trial.fitted(editing(text.format)(example("uau"))) for text in _CONTENTS]
    return chats


def telling_apart(model: TokenizerHandle, template: str) -> list[Conversation] | None:
    """Search, as `diff` does, for requests that another template renders otherwise.

    Return None if it is one of the model's own.
    """
    ours, now = ChatFormat.of(model.info), datetime.now()
    *sources, other = map(read_source, [*ours.templates.values(), template])
    if not template or any(source.tree == other.tree for source in sources):
        return None
    theirs = ours._replace(templates={DEFAULT_TEMPLATE: template})
    for batch in conversation_batches([*sources, other]):
        requests = [chat for chat in batch if as_request(chat) == chat]
        pairs = zip(requests, *(render_all(f, requests, now) for f in (ours, theirs)), strict=True)
        if found := [chat for chat, a, b in pairs if a.text not in (None, b.text)]:
            return found[:_MOST_TELLING]
    return []


def as_request(chat: Conversation) -> Conversation | None:
    """Cut a conversation before its last answer, which makes it what a server is sent."""
    messages = list(chat.messages)
    while messages and messages[-1]["role"] == "assistant":
        messages.pop()
    return replace(chat, messages=messages, add_generation_prompt=True) if messages else None


@dataclass
class OwnData:
    """The user's rows, read as `audit` reads them. It has reported those that cannot be read.

    They may not fit into memory, so each check streams them.
    """

    model: TokenizerHandle
    corpus: Corpus | None

    def conversations(self) -> Iterator[list[Conversation]]:
        for batch in self._samples(ChatSample):
            yield [sample.conversation for sample in batch]

    def texts(self) -> Iterator[list[str]]:
        """Yield the texts, and each conversation's last answer, which no request holds."""
        for batch in self._samples(TextSample | ChatSample):
            chats = (sample.conversation for sample in batch if isinstance(sample, ChatSample))
            last = (chat.messages[-1] for chat in chats if chat.messages[-1]["role"] == "assistant")
            answers = [replace_surrogates(t)[0] for message in last for t in texts_of(message)]
            yield [*(sample.text for sample in batch if isinstance(sample, TextSample)), *answers]

    @cached_property
    def _files(self) -> list[tuple[RowFile, RowFormat]]:
        """The files with their formats. Stored ids have no text to send, so those are left out."""
        if self.corpus is None:
            return []
        corpus, files = replace(self.corpus), []
        for path in data_files(corpus):
            file = open_data_file(corpus, path, None, self.model.info.vocab_size)
            if isinstance(file, RowFile) and (
                first := next((b for b in file.read() if b.rows), None)
            ):
                how = tell_format(
                    self.model, Training(), file.name, file.container, file.field, first
                )
                files += [] if how.layout in STORED else [(file, how)]
        return files

    def _samples(self, kind: Any) -> Iterator[list[Any]]:
        sizes = [file.path.stat().st_size for file, _ in self._files]
        done, total = 0, sum(sizes)

        def report(position: int) -> None:
            if self.corpus and self.corpus.progress:
                self.corpus.progress(min(done + position, total), total)

        for (file, how), size in zip(self._files, sizes, strict=True):
            with confined(self.corpus.roots if self.corpus else None):
                for batch in file.read(report):
                    found = [s for s in _samples_in(batch, how) if isinstance(s, kind)]
                    yield from (found[at : at + _AT_ONCE] for at in range(0, len(found), _AT_ONCE))
            done += size


def _samples_in(batch: RowBatch, how: RowFormat) -> Iterator[Sample]:
    for row in batch.rows:
        with suppress(TokvizError):
            yield from how.read(row).samples
