"""What `stats` found, and what each figure means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

Record = dict[str, Any]


class Metric(NamedTuple):
    title: str
    format: str
    definition: str


CELL_METRICS = {
    "tokens_per_sentence": Metric(
        "Tokens per sentence",
        ",.1f",
        "Tokens over documents; in parallel text, a document is a sentence.",
    ),
    "premium": Metric(
        "Premium", ".2f", "Tokens over those of the reference group. Only for parallel text."
    ),
    "tokens": Metric("Tokens", ",", "Without special tokens, padding or truncation."),
    "bytes_per_token": Metric("Bytes per token", ".2f", "UTF-8 bytes over tokens."),
    "tokens_per_character": Metric("Tokens per character", ".2f", "Tokens over code points."),
    "fertility": Metric(
        "Fertility", ".2f", "Tokens over white-space words. None for scripts without spaces."
    ),
    "unknown_rate": Metric("Unknown", ".1%", "The share of tokens that are the unknown token."),
    "byte_fallback_rate": Metric(
        "Byte fallback", ".1%", "The share of tokens that are <0xNN> pieces."
    ),
    "byte_piece_rate": Metric(
        "One-byte pieces",
        ".1%",
        "The share of tokens that are one byte of a byte-level vocabulary.",
    ),
    "single_character_rate": Metric(
        "Single characters",
        ".1%",
        "The share of tokens that are one character, less a leading space.",
    ),
    "distinct_ids": Metric("Distinct ids", ",", "How many ids occur."),
    "bytes_lost": Metric(
        "Bytes lost", ",", "Bytes that were dropped, or became the unknown token."
    ),
}
TOKENIZER_METRICS = {
    "gini": Metric(
        "Gini", ".3f", "Inequality of tokens per sentence over parallel groups; 0 is equal."
    ),
    "renyi_efficiency": Metric(
        "Rényi efficiency",
        ".3f",
        "Rényi entropy of the ids at α = 2.5, over log V, where V is the ids seen.",
    ),
    "vocab_utilisation": Metric("Utilisation", ".1%", "Ids seen over the vocabulary's size."),
    "serialized_size": Metric("Size", ",", "Bytes of the tokenizer's file."),
}
LOSSY = (
    "Over 10% of the text was unknown or dropped, so the count flatters, and cannot be the best."
)
RATIO = "The ratio of their tokens, with a 95% interval from 1,000 resamples of the sentences."


@dataclass(frozen=True)
class Stats:
    rows: Sequence[Record]
    """One for each tokenizer and group."""
    tokenizers: Sequence[Record]
    ratios: Sequence[Record]
    reference: str | None
    """None unless the groups are parallel."""
    notices: Sequence[str]
    frequencies: Sequence[Record] = field(repr=False)
    """A tokenizer's share of tokens at some ranks."""
    costliest: Mapping[tuple[str, str], Sequence[str]] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The output of `tokviz stats --json`, but for its version."""
        names = ("rows", "tokenizers", "ratios", "reference", "notices")
        return {name: getattr(self, name) for name in names}

    def to_frame(self) -> "pd.DataFrame":
        """The rows."""
        import pandas as pd  # Slow to import, and the command line rarely needs it.

        return pd.DataFrame(list(self.rows))
