"""Count a corpus's documents and tokens, by group and by cause."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import TypeVar

from tokviz.analysis.diff.causes import CauseId
from tokviz.analysis.diff.result import Cause, Example, GroupCounts
from tokviz.analysis.diff.shrinking import simplest_first
from tokviz.corpus.batch import Batch

_MOST_EXAMPLES = 5
_MOST_SAMPLES = 20

T = TypeVar("T")


@dataclass
class Tally:
    """The counts of some batches. Tallies add up to the same, whatever the batches' sizes."""

    groups: dict[str, Counter[str]] = field(default_factory=dict)
    """Each group's counts, under the names of the fields of `GroupCounts`."""
    documents: Counter[CauseId] = field(default_factory=Counter)
    token_change: Counter[CauseId] = field(default_factory=Counter)
    examples: dict[CauseId, list[Example]] = field(default_factory=dict)
    """The documents whose token counts changed most, and the worst of each group."""
    samples: dict[CauseId, list[str]] = field(default_factory=dict)
    """The shortest documents, to shrink into a witness."""

    @classmethod
    def of(
        cls,
        batch: Batch,
        old_lengths: list[int],
        new_lengths: list[int],
        causes: Mapping[int, Mapping[CauseId, int]],
    ) -> "Tally":
        """Count a batch from each document's number of tokens. `causes` has an entry for the
        index of each document that differs, with the tokens that it gained by each cause."""
        tally = cls()
        for group, indices in batch.by_group().items():
            tally.groups[group] = Counter(
                total=len(indices),
                different=len(causes.keys() & indices),
                old_tokens=sum(map(old_lengths.__getitem__, indices)),
                new_tokens=sum(map(new_lengths.__getitem__, indices)),
            )

        def group_of(index: int) -> str:
            return batch.groups if isinstance(batch.groups, str) else batch.groups[index]

        def example(index: int, token_change: int) -> Example:
            start = batch.texts[index][: Example.LENGTH]
            counts = old_lengths[index], new_lengths[index]
            line = batch.lines[index]
            return Example(batch.file, line, start, *counts, group_of(index), token_change)

        gains_by_cause: dict[CauseId, dict[int, int]] = {}
        for index, shares in causes.items():
            for cause_id, gain in shares.items():
                gains_by_cause.setdefault(cause_id, {})[index] = gain
        for cause_id, gains in gains_by_cause.items():
            tally.documents[cause_id] = len(gains)
            tally.token_change[cause_id] = sum(gains.values())
            worst = _worst(list(gains), gains.__getitem__, group_of)
            tally.examples[cause_id] = [example(index, gains[index]) for index in worst]
            texts = sorted((batch.texts[index] for index in gains), key=len)
            tally.samples[cause_id] = texts[:_MOST_SAMPLES]
        return tally

    def add(self, other: "Tally") -> None:
        for group, counts in other.groups.items():
            self.groups.setdefault(group, Counter()).update(counts)
        self.documents.update(other.documents)
        self.token_change.update(other.token_change)
        for cause_id in other.documents:
            examples = self.examples.get(cause_id, []) + other.examples[cause_id]
            self.examples[cause_id] = _worst(
                examples, attrgetter("token_change"), attrgetter("group")
            )
            texts = dict.fromkeys(self.samples.get(cause_id, []) + other.samples[cause_id])
            self.samples[cause_id] = simplest_first(texts)[:_MOST_SAMPLES]

    def counted(self, cause: Cause, cause_id: CauseId) -> Cause:
        """Return the cause with the counts and the examples that are kept under `cause_id`."""
        documents, gain = self.documents[cause_id], self.token_change[cause_id]
        examples = self.examples.get(cause_id, [])
        return replace(cause, documents=documents, token_change=gain, examples=examples)

    def all_samples(self) -> list[str]:
        return [text for texts in self.samples.values() for text in texts]

    def group_counts(self) -> list[GroupCounts]:
        return [GroupCounts(group, **counts) for group, counts in self.groups.items()]


def _worst(documents: Sequence[T], gain: Callable[[T], int], group: Callable[[T], str]) -> list[T]:
    """Return the documents that gain or lose most, and then the worst of each other group."""
    ranked = sorted(documents, key=lambda document: -abs(gain(document)))
    worst = ranked[:_MOST_EXAMPLES]
    groups = set(map(group, worst))
    for document in ranked[_MOST_EXAMPLES:]:
        if group(document) not in groups:
            groups.add(group(document))
            worst.append(document)
    return worst
