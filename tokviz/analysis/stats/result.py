"""What `stats` found, and what each figure means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tokviz.runtime.frames import Frame, frame
from tokviz.runtime.notices import Notice

Record = dict[str, Any]
"""A row of a table, as it appears in the JSON output."""


class Metric(NamedTuple):
    """How to show one figure of a record."""

    title: str
    format: str
    """A format specification for its value."""
    definition: str
    best: Literal["lowest", "highest"] | None = None
    """Which value is the best among tokenizers, where one is."""


class CorpusSummary(NamedTuple):
    """What was measured."""

    paths: Sequence[str]
    """The files and folders, as the user named them."""
    documents: int
    bytes: int
    """Of the documents' text in UTF-8."""
    groups: int
    files: int
    """The files that held a document."""
    plain_text_files: int
    """Those of them whose documents are lines, which are counted without their line ends."""


PERCENTILES = {
    "length_min": 0,
    "length_p50": 50,
    "length_p95": 95,
    "length_p99": 99,
    "length_max": 100,
}
"""The percentiles of the tokens per document, by their keys in `rows` and in `tokenizers`."""

# The figures of one tokenizer on one group, by their keys in `Stats.rows`.
CELL_METRICS = {
    "tokens_per_sentence": Metric(
        "Tokens per sentence",
        ",.1f",
        "Tokens over documents; in parallel text, a document is a sentence.",
        "lowest",
    ),
    "premium": Metric(
        "Premium",
        ".2f",
        "Tokens over those of the reference group. Only for parallel text.",
        "lowest",
    ),
    "tokens": Metric("Tokens", ",", "Without special tokens, padding or truncation.", "lowest"),
    "bytes_per_token": Metric("Bytes per token", ".2f", "UTF-8 bytes over tokens.", "highest"),
    "tokens_per_character": Metric(
        "Tokens per character", ".2f", "Tokens over code points.", "lowest"
    ),
    "fertility": Metric(
        "Fertility",
        ".2f",
        "Tokens over white-space words. None for scripts without spaces.",
        "lowest",
    ),
    "unknown_rate": Metric(
        "Unknown", ".1%", "The share of tokens that are the unknown token.", "lowest"
    ),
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
        "Bytes lost", ",", "Bytes that were dropped, or became the unknown token.", "lowest"
    ),
    "length_p50": Metric(
        "Median length", ",", "The tokens that half of the documents do not exceed.", "lowest"
    ),
    "length_p95": Metric(
        "Length at 95%", ",", "The tokens that 95% of the documents do not exceed.", "lowest"
    ),
    "length_p99": Metric(
        "Length at 99%", ",", "The tokens that 99% of the documents do not exceed.", "lowest"
    ),
    "length_max": Metric("Greatest length", ",", "The most tokens in one document.", "lowest"),
}
# The figures of one tokenizer on the whole corpus, by their keys in `Stats.tokenizers`.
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
    """What a corpus costs in each tokenizer."""

    rows: Sequence[Record]
    """One for each tokenizer and group."""
    tokenizers: Sequence[Record]
    """One for each tokenizer, over the whole corpus."""
    ratios: Sequence[Record]
    """One for each two tokenizers and each group."""
    reference: str | None
    """The group that premiums are relative to. None unless the groups are parallel."""
    notices: Sequence[Notice]
    corpus: CorpusSummary
    frequencies: Sequence[Record] = field(repr=False)
    """For each tokenizer, the share of tokens of its nth most frequent id, at some ranks n."""
    costliest: Mapping[tuple[str, str], Sequence[str]] = field(repr=False)
    """The documents with the most tokens, by the names of the tokenizer and the group."""

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `tokviz stats --json`, but for its version."""
        names = ("rows", "tokenizers", "ratios", "reference", "notices")
        return {name: getattr(self, name) for name in names} | {"corpus": self.corpus._asdict()}

    def to_frame(self) -> Frame:
        """Return `rows` as a table."""
        return frame(self.rows)
