"""A tokenizer's steps and tables in one shape for every format, so that two can be compared.

A `Definition` leaves out whatever has no effect on a text, so a user's file must never be rebuilt
from one. `PreTokenized` is what the steps before the model make of one text.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from tokviz.model.backend import Backend

Step = dict[str, Any]
"""One step of the pipeline, as JSON with a `type`: `{"type": "Prepend", "prepend": "▁"}`."""
Merge = tuple[str, ...]
"""Two pieces; or one, where a format ranks the result and not the pair."""

TEXT_SLOT = "$A"
"""Stands for the text among the tokens of a `Template` step."""
SPLIT_SPECIALS: Step = {"type": "SplitSpecialTokens"}
"""A step of the first stage: a special token that is typed in a text counts as plain text."""

OTHER_SETTINGS = {
    "dropout": "BPE dropout, which tokviz switches off,",
    "offsets": "A setting for offsets, type ids or pairs of texts",
    "pair": "The template for a pair of texts, such as a question and a passage,",
    "score_rounding": "The rounding of some scores, past single precision,",
    "roles": "The choice of BOS, EOS and padding",
    "spare_ids": "The text of ids that no character gives",
    "flavor": "The flavor's rule for ids 0 to 3",
    "single_eos": "ByT5's rule against a second EOS",
    "llama_cpp": "The decoding, which is llama.cpp's on one side,",
    "sentencepiece": "The SentencePiece file, which other loaders read without its class,",
    "target": "The tokenizer for the target language",
}
"""The keys of `Definition.other_settings`, each with the words that open a sentence about it."""


class Stage(StrEnum):
    """A stage of the pipeline, in order. Those from `IDS` on only classify differences."""

    ADDED_TOKENS = "added_tokens"
    NORMALIZER = "normalizer"
    PRE_TOKENIZER = "pre_tokenizer"
    MODEL = "model"
    POST_PROCESSOR = "post_processor"
    DECODER = "decoder"
    IDS = "ids"
    CHAT_TEMPLATE = "chat_template"
    CONFIG = "config"
    UNEXPLAINED = "unexplained"


class ModelRules(NamedTuple):
    """Where libraries run the same algorithm differently. The defaults are those of tokenizers."""

    merges_by_score: bool = False
    """BPE has no list of merges: it joins the pair whose result has the highest score."""
    matches_added_tokens: bool = False
    """The model itself matches added tokens, and never chooses a special, unknown or byte piece."""
    unknowns_last: bool = False
    """Characters that the vocabulary lacks take part in merging. Only afterwards do they become
    byte pieces, or one unknown token for each run of them."""
    merges_by_rank: bool = False
    """BPE has no list of merges: it joins the pair whose result has the lowest id."""


@dataclass(frozen=True)
class Definition:
    """All that decides what a tokenizer does: equal definitions treat every text alike.

    Steps name pieces by spelling, never by id, so that renumbering a vocabulary changes no step.
    """

    family: str
    """Definitions of one family use the same steps and spell their pieces alike."""
    steps: Mapping[Stage, Sequence[Step]]
    """The steps of each stage, in order. A stage can be missing. The model is a single step."""
    ids: Mapping[str, int]
    """The id of each of the model's pieces, by spelling."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """The score of each piece, by spelling, where the model has scores."""
    merges: Sequence[Merge] = ()
    """The merges of a BPE model. The first applies first."""
    added: Mapping[str, Step] = field(default_factory=dict)
    """The `id` and the flags of each token that is matched before the model runs."""
    token_types: Mapping[str, str] | None = None
    """The type, such as `control`, of each piece that is not `normal`, if the file stores types.
    `added` has what the tokenizer makes of them."""
    other_settings: Mapping[str, object] = field(default_factory=dict)
    """Settings that no step records, by their keys in `OTHER_SETTINGS`."""
    unrecorded: Collection[str] = field(default=(), compare=False)
    """The keys of `OTHER_SETTINGS` that its format has no place for, so that none is compared."""
    declared_ids: Sequence[tuple[str, str, int]] = field(default=(), compare=False)
    """Where the file states a token's id a second time: the place, the token and the id."""
    model_rules: ModelRules = field(default=ModelRules(), compare=False)
    opaque: bool = False
    """Whether code around it can do more than it says, so that equality proves nothing."""
    build: Callable[["Definition"], "Backend"] | None = field(default=None, compare=False)
    """Makes a tokenizer of an altered definition, where the format can. Without it, `diff` cannot
    tell two changes at one stage apart. An altered `ids` keeps the order of the pieces, but numbers
    them anew from 0. It is quick if `ids`, `scores` and `merges` are the very objects that are
    here, and the model's step is equal."""

    def without_post_processor(self) -> "Definition":
        """Return a copy without the template, truncation and padding."""
        return replace(self, steps={**self.steps, Stage.POST_PROCESSOR: []})

    def steps_of(self, stage: Stage) -> Sequence[Step]:
        """Return the steps of a stage, or none if the tokenizer lacks it."""
        return self.steps.get(stage, [])


class PreToken(NamedTuple):
    """A part of a text that the model tokenizes alone, such as a word, or else an added token."""

    data: bytes
    """Its normalized text."""
    added: bool = False
    """Whether it is an added token, with any white space that it swallowed."""
    spelled: str = ""
    """As the model gets it, such as `Ġthe`."""
    ids: Sequence[int] = ()
    """The tokens that it became."""


class PreTokenized(NamedTuple):
    """A text after normalization and pre-tokenization. A marker such as `▁` is a space here."""

    normalized: str
    words: Sequence[PreToken]
