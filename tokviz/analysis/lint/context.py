"""What a lint rule is given: the tokenizer, and the costly facts that several rules share."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from tokviz.analysis.chat.chat_tokens import Chat, chat
from tokviz.analysis.chat.conversation import EXAMPLE, ChatFormat, Conversation
from tokviz.analysis.chat.template import Rendering, render_all
from tokviz.analysis.lint import folder
from tokviz.analysis.lint.round_trips import RoundTrips
from tokviz.analysis.lint.rule import Shown
from tokviz.analysis.lint.trial import Trial
from tokviz.analysis.vocabulary.embeddings import EmbeddingReport
from tokviz.formats.auto.model_view import model_view
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees, open_cached
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.backend import Backend
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.model.definition import Stage, Step
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import listing

_MESSAGES = [*EXAMPLE, {"role": "assistant", "content": "a deep red"}]
"""The last answer starts with a word that nearly any vocabulary joins to a space before it."""
FIRST_QUESTION, FIRST_ANSWER = (message["content"] for message in _MESSAGES[:2])


class Chats(NamedTuple):
    """A plain chat as the default template renders it after each message, or None if it fails."""

    first: Chat | None = None
    """The first prompt, with its tokens."""
    prompt: str | None = None
    answered: str | None = None
    second_prompt: str | None = None
    answered_twice: str | None = None
    conversations: Sequence[Conversation] = ()
    """What the four texts are the renderings of."""


@dataclass
class Context:
    """One run of the rules, in the process that has the tokenizer. Nothing is computed twice."""

    named: TokenizerHandle
    """The tokenizer that the user named, which is the one that Inspect opens."""
    file: TokenizerHandle
    """Its own file, with the config files attached."""
    embeddings: EmbeddingReport | None = None
    ignored: Collection[str] = ()
    now: datetime = field(default_factory=datetime.now)

    @cached_property
    def backend(self) -> Backend:
        """The file's tokenizer. For probes, its `unlimited` has no truncation or padding."""
        return self.file.backend

    @cached_property
    def model(self) -> Backend:
        """The tokenizer that the model gets from `AutoTokenizer`, even if only a file was named."""
        if self.named.spec.path == self.named.file and (configs := self.backend.config_files):
            return model_view(self.backend, configs).unlimited
        return as_its_model_sees(self.named).backend

    @cached_property
    def added_tokens(self) -> list[Piece]:
        kinds = PieceKind.ADDED, PieceKind.SPECIAL
        return [piece for piece in self.backend.unlimited.pieces if piece.kind in kinds]

    @cached_property
    def round_trips(self) -> RoundTrips:
        return RoundTrips(self.backend.unlimited)

    @cached_property
    def wrong_ids(self) -> dict[str, dict[tuple[str, int], str]]:
        """For each place in the file that states a token with a wrong id, those faults in words."""
        faults: dict[str, dict[tuple[str, int], str]] = {}
        definition = self.backend.definition
        for place, token, id in definition.declared_ids if definition else ():
            if (actual := self.backend.find(token)) != id:
                truth = "is not in the vocabulary" if actual is None else f"is {actual}"
                faults.setdefault(place, {})[token, id] = f"{token} the id {id}, though it {truth}"
        return faults

    @cached_property
    def other_files(self) -> list[TokenizerHandle | TokvizError]:
        return [*folder.other_files(self.file)]

    @cached_property
    def auto_tokenizer(self) -> folder.AutoLoad:
        wanted = "class-rebuilds-pipeline" not in self.ignored  # The import takes seconds.
        return folder.auto_load(self.file) if wanted else folder.AutoLoad()

    @cached_property
    def trials(self) -> list[Trial]:
        """Each chat template, tried on many conversations."""
        chat_format = ChatFormat.of(self.file.info)
        return [Trial(chat_format, name, self.now) for name in chat_format.templates]

    @cached_property
    def chats(self) -> Chats:
        """A rule about the chat template has nothing to check if `chats.prompt` is None."""
        named = self.named
        trial = next((trial for trial in self.trials if trial.name == DEFAULT_TEMPLATE), None)
        if trial is None or not trial.text_of("u"):
            return Chats()
        if not named.is_open:  # Else `chat` would start another worker, and open it again there.
            named = replace(open_cached(named.spec, named.file_stamps), name=named.name)
        counts = range(1, len(_MESSAGES) + 1)
        plain = (Conversation(_MESSAGES[:n], add_generation_prompt=n % 2 == 1) for n in counts)
        starts = [*map(trial.fitted, plain)]
        try:
            first = chat(named, starts[0])
            prompt, answered, second, twice = (each.text for each in self.render(starts))
        except TokvizError:
            return Chats()
        return Chats(first, prompt, answered, second, twice, starts)

    def render(self, conversations: Sequence[Conversation]) -> list[Rendering]:
        """Render conversations in the sandbox. This raises only if the template hangs or dies."""
        return render_all(ChatFormat.of(self.file.info), conversations, self.now)

    def steps(self, stage: Stage, type: str | None = None) -> list[Step]:
        """Return the file's steps in a stage, or only those of one type."""
        steps = self.backend.definition.steps_of(stage) if self.backend.definition else []
        return [step for step in steps if type in (None, step["type"])]

    def name_ids(self, ids: Collection[int]) -> str:
        """List the model's ids with their pieces, as in `2 (</s>) and 9 (no token)`."""
        pieces = {id: self.model.piece(id) for id in ids}
        return listing([f"{id} ({p.spelling if p else 'no token'})" for id, p in pieces.items()], 6)

    def showing(
        self, texts: Sequence[str | None], shows: Callable[[Tokenization], bool]
    ) -> Shown | None:
        """Find a text whose tokens show a fault in Inspect."""
        return next((text for text, got in self._inspect(texts) if got and shows(got)), None)

    def giving(self, texts: Sequence[str | None], id: int | None) -> Shown | None:
        """Find a text of which Inspect shows some part as the token with this id."""
        return self.showing(texts, lambda r: any(t.id == id and not t.inserted for t in r.tokens))

    def failing(self, texts: Sequence[str | None]) -> Shown | None:
        """Find a text for which Inspect shows an error in place of tokens."""
        return next((text for text, got in self._inspect(texts) if got is None), None)

    def losing(self, text: str | None) -> Shown | None:
        """Find whether Inspect shows that a text does not survive encoding and decoding."""
        shown = self.showing([text], lambda got: not got.round_trip and not is_truncated(got))
        return shown or self.failing([text])

    def _inspect(self, texts: Iterable[str | None]) -> Iterator[tuple[Shown, Tokenization | None]]:
        """Run texts as Inspect does, with the template, truncation and padding that probes lack."""
        for handle in [self.named] if self.named is self.file else [self.named, self.file]:
            for text in filter(None, texts):
                try:
                    result = Tokenizer(handle).inspect(text)
                except TokvizError:
                    result = None
                yield Shown(text, in_file=handle is not self.named), result


def is_truncated(result: Tokenization) -> bool:
    return any(loss.kind == "truncated" for loss in result.losses)
