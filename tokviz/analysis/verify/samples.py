"""The conversations and texts that go through each target: `lint`'s examples, and the user's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

from tokviz.analysis.audit.layouts import STORED, ChatSample, Sample, TextSample
from tokviz.analysis.audit.row_format import ROWS_TO_TELL_BY, tell_format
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
from tokviz.corpus.streams import unpacked
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.model.text import replace_surrogates
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, open_binary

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


def own_conversations(model: TokenizerHandle, data: Corpus | None) -> Iterator[list[Conversation]]:
    for batch in _samples(model, data, ChatSample):
        yield [sample.conversation for sample in batch]


def own_texts(model: TokenizerHandle, data: Corpus | None) -> Iterator[list[str]]:
    """Yield the texts, and each conversation's last answer, which no request holds."""
    for batch in _samples(model, data, TextSample | ChatSample):
        chats = (sample.conversation for sample in batch if isinstance(sample, ChatSample))
        last = (chat.messages[-1] for chat in chats if chat.messages[-1]["role"] == "assistant")
        answers = [replace_surrogates(text)[0] for message in last for text in texts_of(message)]
        yield [*(sample.text for sample in batch if isinstance(sample, TextSample)), *answers]


def _samples(model: TokenizerHandle, data: Corpus | None, kind: Any) -> Iterator[list[Any]]:
    """Read the rows as `audit` does, in batches. It has reported those that cannot be read."""
    if data is None:
        return
    corpus = replace(data)
    sources = [open_data_file(corpus, f, None, model.info.vocab_size) for f in data_files(corpus)]
    files = [source for source in sources if isinstance(source, RowFile)]
    done, total = 0, sum(file.path.stat().st_size for file in files)
    for file in files:
        with (
            confined(corpus.roots),
            open_binary(file.path) as raw,
            unpacked(raw, file.name) as rows,
        ):
            for batch in _of_file(model, file, file.batches(rows)):
                found = [sample for sample in batch if isinstance(sample, kind)]
                yield from (found[at : at + _AT_ONCE] for at in range(0, len(found), _AT_ONCE))
                if corpus.progress:
                    corpus.progress(min(done + raw.tell(), total), total)
        done += file.path.stat().st_size


def _of_file(
    model: TokenizerHandle, file: RowFile, batches: Iterator[RowBatch]
) -> Iterator[list[Sample]]:
    """Yield each batch's samples. Stored ids have no text to send, so those yield nothing."""
    if (first := next((batch for batch in batches if batch.rows), None)) is None:
        return
    given = file.name, file.container, file.field, first.rows[:ROWS_TO_TELL_BY]
    tell = partial(tell_format, model, Training(), *given)
    row_format = run_isolated(tell, [model], workers.LOADING_SIZE, slow=True)
    for batch in chain([first], batches) if row_format.layout not in STORED else ():
        samples: list[Sample] = []
        for row in batch.rows:
            with suppress(TokvizError):
                samples += row_format.read(row).samples
        yield samples
