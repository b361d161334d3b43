"""The kinds of change between two tokenizers.

A change is data. Its `key` names its kind in the JSON, and never changes between releases. Its
sentence is made by `sentences.describe`, for people only: no code may compare or parse it.

| Key | What changed |
|---|---|
| `STAGE.step_added`, `STAGE.step_removed` | a whole step, as in `normalizer.step_added` |
| `STAGE.SETTING` | one setting of a step, as in `normalizer.lowercase` |
| `added_tokens.added`, `.removed`, `.flags` | added tokens |
| `added_tokens.type` | the type that a GGUF file gives a token, such as control |
| `vocabulary.added`, `.removed` | pieces, along with their merges |
| `merges.added`, `.removed`, `.reordered` | merges alone |
| `scores.changed` | the scores of pieces |
| `vocabulary.changed`, `merges.changed` | a table of which a snapshot holds only a digest |
| `model.type` | the algorithm |
| `ids.renumbered`, `ids.added_tokens` | the ids of the same pieces, or of added tokens alone |
| `chat_template.changed`, `.added`, `.removed` | a chat template |
| the config's own key, as in `eos_token` | a setting in a config file, at the stage `config` |
| `code` | a module that an `auto_map` names, at the stage `config` |
| `other.NAME` | a setting that the ids of one text cannot show, as in `other.dropout` |
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from tokviz.model.definition import Merge, Stage, Step
from tokviz.model.piece import Piece

MOST_SEPARATE = 4
"""More changes of one kind than this are summed up as one."""


class Presence(StrEnum):
    """Which side has something: only the new one (`ADDED`) or only the old one (`REMOVED`)."""

    ADDED = "added"
    REMOVED = "removed"


class Change(ABC):
    """One difference between two tokenizers' definitions.

    Changes compare and hash as objects (`eq=False`), since one can list a whole vocabulary. Use
    `identity` to recognize a change that another comparison found.
    """

    stage: Stage

    @property
    @abstractmethod
    def key(self) -> str:
        """The stable name of this kind of change. Several changes can share one."""

    @property
    def identity(self) -> Hashable:
        """The key, and what tells this change from others with that key."""
        return self.key, frozenset(self.affected_tokens), frozenset(self.affected_pieces)

    @property
    def affected_tokens(self) -> Sequence[str]:
        """The added tokens that probes for this change should contain."""
        return ()

    @property
    def affected_pieces(self) -> Sequence[str]:
        """The model's pieces that probes for this change should contain, each once."""
        return ()


@dataclass(frozen=True, eq=False)
class PipelineChange(Change):
    """A change at one step of the pipeline."""

    stage: Stage
    position: int
    """The index among the stage's aligned steps: see `settings.align_steps`."""

    @property
    def identity(self) -> Hashable:
        return self.key, self.position


@dataclass(frozen=True, eq=False)
class StepChange(PipelineChange):
    """A whole step was added or removed."""

    presence: Presence
    step: Step

    @property
    def key(self) -> str:
        return f"{self.stage}.step_{self.presence}"


@dataclass(frozen=True, eq=False)
class SettingChange(PipelineChange):
    """One setting of a step has another value."""

    setting: str
    old_step: Step
    new_step: Step

    @property
    def key(self) -> str:
        return f"{self.stage}.{self.setting}"

    @property
    def old_value(self) -> Any:
        return self.old_step.get(self.setting)

    @property
    def new_value(self) -> Any:
        return self.new_step.get(self.setting)


@dataclass(frozen=True, eq=False)
class AddedTokenChange(Change):
    """Added tokens were introduced or removed, or have other flags, such as `rstrip`."""

    stage = Stage.ADDED_TOKENS
    tokens: Sequence[str]
    presence: Presence | None
    """None if both sides have them."""
    flags: Mapping[str, object]
    """The new value of each flag that changed."""

    @property
    def key(self) -> str:
        return f"added_tokens.{self.presence or 'flags'}"

    @property
    def affected_tokens(self) -> Sequence[str]:
        return self.tokens


@dataclass(frozen=True, eq=False)
class TokenTypeChange(Change):
    """Tokens that both sides have got another type. That is a cause even if no text shows it."""

    stage = Stage.ADDED_TOKENS
    key = "added_tokens.type"
    tokens: Sequence[str]
    old_type: str
    new_type: str

    @property
    def affected_tokens(self) -> Sequence[str]:
        return self.tokens


@dataclass(frozen=True, eq=False)
class VocabularyChange(Change):
    """Pieces or merges were added or removed. A piece goes together with its merges."""

    stage = Stage.MODEL
    presence: Presence
    pieces: Mapping[str, int]
    """Each with its id on the side that has it."""
    merges: Mapping[Merge, int]
    """Each with its rank on the side that has it."""
    summed_up: bool
    """Whether it stands for over `MOST_SEPARATE` changes. If not, it has at most one piece."""

    @property
    def key(self) -> str:
        table = "vocabulary" if self.pieces else "merges"
        return f"{table}.{self.presence}"

    @property
    def affected_pieces(self) -> Sequence[str]:
        return list(dict.fromkeys([*self.pieces, *map("".join, self.merges)]))


@dataclass(frozen=True, eq=False)
class MergeOrderChange(Change):
    """Merges that both sides have come in another order."""

    stage = Stage.MODEL
    key = "merges.reordered"
    merges: Sequence[Merge]

    @property
    def affected_pieces(self) -> Sequence[str]:
        return list(dict.fromkeys(map("".join, self.merges)))


@dataclass(frozen=True, eq=False)
class SingleMergeMove(MergeOrderChange):
    """A reordering in which `merges` holds just one, so that its move can be told in detail."""

    old_rank: int
    new_rank: int
    passed: Sequence[Merge]
    """The merges that were before it and are now after it, or the reverse."""


@dataclass(frozen=True, eq=False)
class ScoreChange(Change):
    """Pieces that both sides have got other scores."""

    stage = Stage.MODEL
    key = "scores.changed"
    scores: Mapping[str, tuple[float, float]]
    """Each piece's old and new score."""
    by_rounding: bool = False

    @property
    def affected_pieces(self) -> Sequence[str]:
        return list(self.scores)


@dataclass(frozen=True, eq=False)
class Renumbering(Change):
    """Pieces that both sides have got other ids."""

    stage = Stage.IDS
    key = "ids.renumbered"
    moves: Sequence[tuple[Piece, Piece]]
    """Each piece as the old and as the new tokenizer has it."""

    @property
    def affected_pieces(self) -> Sequence[str]:
        return list(dict.fromkeys(new.spelling for _, new in self.moves))


@dataclass(frozen=True, eq=False)
class ModelTypeChange(Change):
    """The model runs another algorithm, such as WordPiece in place of BPE."""

    stage = Stage.MODEL
    key = "model.type"
    old_type: str
    new_type: str


@dataclass(frozen=True, eq=False)
class UnmatchedPieces(Change):
    """Pieces that only one side has, where the definitions cannot be compared step by step."""

    stage = Stage.MODEL
    presence: Presence
    pieces: Sequence[Piece]

    @property
    def key(self) -> str:
        return f"vocabulary.{self.presence}"


@dataclass(frozen=True, eq=False)
class ConfigChange(Change):
    """A key of a config file has another effective value. None is no value."""

    stage = Stage.CONFIG
    file: str
    name: str
    old_value: Any
    new_value: Any
    effect: str
    """What the key does, as a sentence."""
    certain: bool
    """Whether it is a cause even if no text shows it."""
    tokens: Sequence[str] = ()
    """For a list of tokens, those that differ. The values then have the id and flags of each."""
    spellings: tuple[Mapping[int, str], Mapping[int, str]] = ({}, {})
    """For ids, their pieces in the old tokenizer and in the new."""

    @property
    def key(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class ChatTemplateChange(Change):
    """A chat template has another source. None is no template of that name."""

    stage = Stage.CHAT_TEMPLATE
    name: str
    old_value: str | None
    new_value: str | None
    generation_marks: bool | None = None
    """Whether it now has `{% generation %}` marks, if that changed."""
    moves_marks: bool = False
    """Whether its marks enclose other parts of the same text."""

    @property
    def key(self) -> str:
        if self.old_value is None or self.new_value is None:
            return f"chat_template.{'added' if self.old_value is None else 'removed'}"
        return "chat_template.changed"


@dataclass(frozen=True, eq=False)
class TableChange(Change):
    """A table is not the one that a snapshot recorded. Which entries changed is not listed."""

    stage: Stage
    table: str
    """`pieces`, `scores` or `merges`. At the stage `ids`: `ids`, or `added_tokens` for theirs."""
    old_count: int = 0
    new_count: int = 0

    @property
    def key(self) -> str:
        if self.stage is Stage.IDS:
            return "ids.renumbered" if self.table == "ids" else "ids.added_tokens"
        return "vocabulary.changed" if self.table == "pieces" else f"{self.table}.changed"


@dataclass(frozen=True)
class OtherSettingChange:
    """A setting differs that the ids of a single text cannot show, such as BPE dropout.

    This is no `Change`: it cannot be applied, and is never a cause.
    """

    name: str
    """Its name in `OTHER_SETTINGS`."""

    @property
    def stage(self) -> Stage | None:
        """Only a setting that can give other ids has one."""
        if self.name == "pair":
            return Stage.POST_PROCESSOR
        return Stage.MODEL if self.name in ("sentencepiece", "target", "dropout") else None

    @property
    def key(self) -> str:
        return f"other.{self.name}"


AnyChange = Change | OtherSettingChange
