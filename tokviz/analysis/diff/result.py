"""What a comparison found. The page, the terminal, the JSON and the report only present this."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from tokviz.model.definition import PreTokenized
from tokviz.model.tokenization import Tokenization

if TYPE_CHECKING:
    import pandas as pd

Verdict = Literal["identical", "different", "no_difference_found"]


@dataclass(frozen=True)
class Example:
    LENGTH: ClassVar[int] = 2000

    file: str
    line: int
    text: str
    """The start of the document."""
    old_tokens: int
    new_tokens: int


class WitnessOutput(NamedTuple):
    """A witness in one tokenizer. Of a snapshot, only the ids and their text are known."""

    ids: list[int]
    decoded: str
    tokenization: Tokenization | None = None
    pre_tokenized: PreTokenized | None = None

    @property
    def pieces(self) -> list[str] | None:
        return [token.piece for token in self.tokenization.tokens] if self.tokenization else None


@dataclass(frozen=True)
class Cause:
    stage: str
    summary: str
    witness: str
    old: WitnessOutput = field(repr=False)
    new: WitnessOutput = field(repr=False)
    documents: int = 0
    token_change: int = 0
    """In those documents, from all their causes."""
    examples: Sequence[Example] = ()

    @property
    def old_ids(self) -> list[int]:
        return self.old.ids

    @property
    def new_ids(self) -> list[int]:
        return self.new.ids

    def to_dict(self) -> dict[str, Any]:
        return {
            "stage": self.stage,
            "summary": self.summary,
            "witness": self.witness,
            "old_ids": self.old.ids,
            "new_ids": self.new.ids,
            "old_pieces": self.old.pieces,
            "new_pieces": self.new.pieces,
            "old_decoded": self.old.decoded,
            "new_decoded": self.new.decoded,
            "documents": self.documents,
            "token_change": self.token_change,
            "examples": [asdict(example) for example in self.examples],
        }


class ReportedChange(NamedTuple):
    stage: str | None
    """None for a setting that the ids of a single text cannot show."""
    summary: str
    exercised: bool


class GroupCounts(NamedTuple):
    group: str
    total: int
    different: int
    old_tokens: int
    new_tokens: int


class Similarity(NamedTuple):
    shared_pieces: int
    vocabulary_overlap: float
    """Shared pieces over all pieces, by bytes."""
    boundary_agreement: float
    """Cuts that both make over cuts that either makes, on the sample texts."""


@dataclass(frozen=True)
class Diff:
    old: str
    new: str
    verdict: Verdict
    causes: Sequence[Cause] = ()
    changes: Sequence[ReportedChange] = ()
    groups: Sequence[GroupCounts] = ()
    similarity: Similarity | None = None
    """Only for unrelated tokenizers."""
    notices: Sequence[str] = ()

    @property
    def documents(self) -> Mapping[str, int]:
        different = sum(group.different for group in self.groups)
        return {"total": sum(group.total for group in self.groups), "different": different}

    @property
    def tokens(self) -> Mapping[str, int]:
        old = sum(group.old_tokens for group in self.groups)
        return {"old": old, "new": sum(group.new_tokens for group in self.groups)}

    @property
    def unexercised(self) -> list[ReportedChange]:
        return [change for change in self.changes if not change.exercised]

    def to_dict(self) -> dict[str, Any]:
        """The output of `tokviz diff --json`, but for its version."""
        return {
            "old": self.old,
            "new": self.new,
            "verdict": self.verdict,
            "documents": self.documents,
            "tokens": self.tokens,
            "causes": [cause.to_dict() for cause in self.causes],
            "changes": [change._asdict() for change in self.changes],
            "groups": [group._asdict() for group in self.groups],
            "similarity": self.similarity and self.similarity._asdict(),
            "notices": list(self.notices),
        }

    def to_frame(self) -> "pd.DataFrame":
        """A row per cause."""
        import pandas as pd  # Slow to import, and the command line rarely needs it.

        columns = ["stage", "summary", "witness", "old_ids", "new_ids", "documents"]
        return pd.DataFrame([cause.to_dict() for cause in self.causes], columns=columns)
