"""The result of a comparison. The page, the terminal, the JSON and the report only present it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.diff.changes.change import ConfigChange
from tokviz.model.definition import PreTokenized
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.frames import Frame, frame
from tokviz.runtime.notices import Notice

Verdict = Literal["identical", "different", "no_difference_found"]
Outcome = Literal[Verdict, "only_new_tokens", "unexercised"]
"""A verdict, or one of the two cases in which the allowances overrule it."""


class Allowances(NamedTuple):
    """What may differ without failing the comparison."""

    ids_only: bool = False
    """The decoded text and the spelling of pieces."""
    new_tokens: bool = False
    """New pieces and their merges, if every old id is kept."""
    unexercised: bool = True
    """A change that no text was seen to show."""


@dataclass(frozen=True)
class Example:
    """A document of the corpus that a cause affects."""

    LENGTH: ClassVar[int] = 2000

    file: str
    line: int
    text: str
    """The first `LENGTH` characters of the document."""
    old_tokens: int
    new_tokens: int
    group: str
    token_change: int
    """What this cause accounts for of the difference between the two counts."""


class WitnessOutput(NamedTuple):
    """What one tokenizer makes of a witness. A snapshot holds only the ids and their text."""

    ids: list[int]
    decoded: str
    tokenization: Tokenization | None = None
    pre_tokenized: PreTokenized | None = None
    was_run: bool = True
    """If not, the ids are unknown, and not empty."""

    @property
    def pieces(self) -> list[str] | None:
        return [token.piece for token in self.tokenization.tokens] if self.tokenization else None


NOT_RUN = WitnessOutput([], "", was_run=False)


@dataclass(frozen=True)
class Cause:
    """One reason why texts differ: a change, or else a symptom."""

    stage: str
    summary: str
    """A sentence for people, with a reading beside each piece that needs one. It may be reworded,
    so programs should read `key`."""
    witness: str
    """A text that differs for this reason. Unless a snapshot supplied it, it is minimal."""
    old: WitnessOutput = field(default=NOT_RUN, repr=False)
    new: WitnessOutput = field(default=NOT_RUN, repr=False)
    documents: int = 0
    """How many documents of the corpus it affects."""
    token_change: int = 0
    """The tokens that those documents gained or lost by this cause."""
    examples: Sequence[Example] = ()
    _: KW_ONLY
    key: str
    """The stable name of its kind: a `Change.key` or a `Symptom.key`."""
    inspect_text: str | None = field(default=None, repr=False)
    """A text on which the two visibly differ in the token view: as a rule, the witness."""
    has_witness: bool = True
    """False if `witness` is empty because no text is known to show the cause."""
    conversation: Conversation | None = None
    """A witness that is a conversation. `old` and `new` then have its rendered text and its ids."""
    template_diff: str | None = field(default=None, repr=False)
    config: ConfigChange | None = field(default=None, repr=False)
    file_only: bool = False
    """Whether it affects only the programs that read a folder's tokenizer file, and not
    transformers. `old` and `new` then have the files' ids."""

    @property
    def file(self) -> str | None:
        """The config file, for a cause at the stage `config`."""
        return self.config.file if self.config else None

    @property
    def old_ids(self) -> list[int]:
        return self.old.ids

    @property
    def new_ids(self) -> list[int]:
        return self.new.ids

    def to_dict(self) -> dict[str, Any]:
        details: dict[str, Any] = {}
        if config := self.config:
            details = {"file": config.file, "effect": config.effect}
            details |= {"old_value": config.old_value, "new_value": config.new_value}
        if self.file_only:
            details["file_only"] = True
        if self.conversation:
            details["conversation"] = self.conversation.to_dict()
        if self.template_diff is not None:
            details["template_diff"] = self.template_diff
        return {
            "stage": self.stage,
            "key": self.key,
            "summary": self.summary,
            "witness": self.witness,
            "has_witness": self.has_witness,
            **details,
            "old_ids": self.old.ids if self.old.was_run else None,
            "new_ids": self.new.ids if self.new.was_run else None,
            "old_pieces": self.old.pieces,
            "new_pieces": self.new.pieces,
            "old_decoded": self.old.decoded,
            "new_decoded": self.new.decoded,
            "documents": self.documents,
            "token_change": self.token_change,
            "examples": [asdict(example) for example in self.examples],
        }


class ReportedChange(NamedTuple):
    """A change as the result lists it."""

    stage: str | None
    """None for a setting that the ids of a single text cannot show."""
    summary: str
    exercised: bool
    """Whether a text's difference was traced to it, which makes it a cause."""
    key: str
    """The stable name of its kind. `changes/change.py` lists them."""
    ignored: bool = False
    """Whether it concerns only decoding, and only ids were compared."""
    file: str | None = None
    """The config file, for a change at the stage `config`."""

    def to_dict(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in ("stage", "summary", "exercised", "key")}
        return fields | {"file": self.file} if self.file else fields


class GroupCounts(NamedTuple):
    """The documents and tokens of one group of the corpus, such as a file or a language."""

    group: str
    total: int
    different: int
    old_tokens: int
    new_tokens: int


class Similarity(NamedTuple):
    """How alike two unrelated tokenizers are."""

    shared_pieces: int
    vocabulary_overlap: float
    """Shared pieces over all pieces, by bytes."""
    boundary_agreement: float
    """Cuts that both make over cuts that either makes, on the sample texts."""


@dataclass(frozen=True)
class Diff:
    """What `tokviz diff` or `tokviz check` found. `old` and `new` are the tokenizers' names."""

    old: str
    new: str
    verdict: Verdict
    causes: Sequence[Cause] = ()
    changes: Sequence[ReportedChange] = ()
    groups: Sequence[GroupCounts] = ()
    similarity: Similarity | None = None
    """Only for unrelated tokenizers."""
    notices: Sequence[Notice] = ()
    _: KW_ONLY
    changes_tried_alone: bool = field(default=True, repr=False)
    """If not, a change that is no cause may still be behind one of the witnesses."""
    proof: str | None = None
    """What was proven of two tokenizers of different formats, in words."""
    ids_kept: bool | None = None
    """Whether every old id still stands for the same piece. None if that cannot be known."""
    only_new_tokens: bool = field(default=False, repr=False)
    """Whether nothing changed, but perhaps for new pieces and their merges."""
    allowances: Allowances = field(default=Allowances(), repr=False)
    not_compared: Sequence[str] = ()
    """The files that differ, that tokviz does not read, and that are not known to be harmless."""

    @property
    def outcome(self) -> Outcome:
        is_new = self.only_new_tokens and self.ids_kept and self.changes
        if self.allowances.new_tokens and is_new:
            return "only_new_tokens"
        # Saving a tokenizer anew is enough to round its scores.
        compared = [
            c for c in self.unexercised if not (c.ignored or c.key == "other.score_rounding")
        ]
        counts = any(change.stage or not self.allowances.ids_only for change in compared)
        if counts and not self.causes and not self.allowances.unexercised:
            return "unexercised"
        return self.verdict

    @property
    def passed(self) -> bool:
        """Whether the command exits with status 0."""
        return self.outcome not in ("different", "unexercised")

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
        """Return the output of `tokviz diff --json`, without its version."""
        return {
            "old": self.old,
            "new": self.new,
            "verdict": self.verdict,
            "passed": self.passed,
            "ids_kept": self.ids_kept,
            "proof": self.proof,
            "documents": self.documents,
            "tokens": self.tokens,
            "causes": [cause.to_dict() for cause in self.causes],
            "changes": [change.to_dict() for change in self.changes],
            "not_compared": list(self.not_compared),
            "groups": [group._asdict() for group in self.groups],
            "similarity": self.similarity._asdict() if self.similarity else None,
            "notices": list(self.notices),
        }

    def to_frame(self) -> Frame:
        """Return a table with a row for each cause."""
        columns = ["stage", "summary", "witness", "old_ids", "new_ids", "documents"]
        return frame([cause.to_dict() for cause in self.causes], columns=columns)
