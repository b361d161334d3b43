"""Run a corpus through two tokenizers, and tell what makes each differing document differ."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import nlargest

import numpy as np

from tokviz.analysis.diff.outputs import FAILED, Lens, as_rows, unequal
from tokviz.analysis.diff.pair import Pair
from tokviz.analysis.diff.result import Example, GroupCounts
from tokviz.analysis.diff.search import UNRELATED, Key, key_of
from tokviz.analysis.diff.shrinking import plainest, shrink
from tokviz.analysis.diff.symptoms import UNEXPLAINED, Sign, diagnose
from tokviz.corpus.batch import Batch
from tokviz.model.backend import EncodedBatch
from tokviz.model.definition import Stage

MOST_EXAMPLES = 5
_MOST_SAMPLES = 20
_MOST_SHRUNK = 20


@dataclass
class Tally:
    """Adds up, whatever the batches' sizes."""

    groups: dict[str, Counter[str]] = field(default_factory=dict)
    """The `total` and `different` documents, and the `old_tokens` and `new_tokens`."""
    documents: Counter[Key] = field(default_factory=Counter)
    token_change: Counter[Key] = field(default_factory=Counter)
    examples: dict[Key, list[Example]] = field(default_factory=dict)
    samples: dict[Key, list[str]] = field(default_factory=dict)
    """Short documents, to shrink into a witness."""

    def rows(self) -> list[GroupCounts]:
        fields = GroupCounts._fields[1:]
        return [
            GroupCounts(name, *(counts[f] for f in fields)) for name, counts in self.groups.items()
        ]

    def add(self, other: "Tally") -> None:
        for group, counts in other.groups.items():
            self.groups.setdefault(group, Counter()).update(counts)
        self.documents.update(other.documents)
        self.token_change.update(other.token_change)
        for key in other.documents:
            self.examples[key] = _worst([*self.examples.get(key, []), *other.examples[key]])
            texts = dict.fromkeys([*self.samples.get(key, []), *other.samples[key]])
            self.samples[key] = plainest(texts)[:_MOST_SAMPLES]


def tally(batch: Batch, old: list[int], new: list[int], causes: dict[int, list[Key]]) -> Tally:
    """From each document's token counts, and the causes of those that differ."""
    result = Tally()
    for group, places in batch.by_group().items():
        result.groups[group] = Counter(
            total=len(places),
            different=len(causes.keys() & places),
            old_tokens=sum(map(old.__getitem__, places)),
            new_tokens=sum(map(new.__getitem__, places)),
        )
    by_key: dict[Key, list[int]] = {}
    for place, keys in causes.items():
        for key in keys:
            by_key.setdefault(key, []).append(place)
    for key, own in by_key.items():
        result.documents[key] = len(own)
        result.token_change[key] = sum(new[n] - old[n] for n in own)
        result.examples[key] = [
            Example(batch.file, batch.lines[n], batch.texts[n][: Example.LENGTH], old[n], new[n])
            for n in nlargest(MOST_EXAMPLES, own, lambda n: abs(new[n] - old[n]))
        ]
        texts = sorted((batch.texts[n] for n in own), key=len)
        result.samples[key] = texts[:_MOST_SAMPLES]
    return result


def _worst(examples: list[Example]) -> list[Example]:
    return nlargest(MOST_EXAMPLES, examples, lambda e: abs(e.new_tokens - e.old_tokens))


def screen(pair: Pair, batch: Batch) -> Tally:
    texts = batch.texts
    old = pair.old.encode(texts, Lens.FULL)
    if pair.identical and FAILED not in old.ids:
        return tally(batch, old.lengths.tolist(), old.lengths.tolist(), {})
    new = pair.new.encode(texts, Lens.FULL)
    if FAILED in old.ids and FAILED in new.ids:  # That would pass for agreement.
        pair.old.encode_or_raise(texts, Lens.FULL)
    return tally(batch, old.lengths.tolist(), new.lengths.tolist(), causes(pair, texts, old, new))


def causes(
    pair: Pair, texts: list[str], old: EncodedBatch, new: EncodedBatch
) -> dict[int, list[Key]]:
    """By the place of each text that differs."""
    codes = [
        as_rows(view.codes(own.ids, Lens.FULL), own.lengths)
        for view, own in ((pair.old, old), (pair.new, new))
    ]
    other_pieces = unequal(*codes)
    found: dict[int, list[Key]] = {n: [] for n in other_pieces}
    if pair.renumbering or not pair.delta:
        found |= {n: [] for n in unequal(as_rows(*old), as_rows(*new)) if n not in found}
    if pair.unrelated:
        return {n: [UNRELATED] for n in found}
    if pair.renumbering:
        moved = np.isin(new.ids, [piece.id for _, piece in pair.vocabularies.renumbered])
        for n in np.unique(np.repeat(np.arange(len(texts)), new.lengths)[moved]).tolist():
            found.get(n, []).append(pair.changes.index(pair.renumbering))
    for n, key in _by_tokens(pair, {n: texts[n] for n in other_pieces}):
        found[n].append(key)
    for n, key in _by_decoding(pair, texts):
        found.setdefault(n, []).append(key)
    return {n: [*dict.fromkeys(keys)] or [UNEXPLAINED] for n, keys in sorted(found.items())}


def _by_tokens(pair: Pair, texts: dict[int, str]) -> Iterator[tuple[int, Key]]:
    own = [n for n, c in enumerate(pair.changes) if c.stage not in (Stage.IDS, Stage.DECODER)]
    if pair.complete and len(own) == 1:
        yield from ((n, own[0]) for n in texts)
        return
    blamed = [*_by_changes(pair, texts, Lens.BARE), *_by_changes(pair, texts, Lens.FULL)]
    yield from blamed
    explained = {n for n, _ in blamed}
    left = {n: text for n, text in texts.items() if n not in explained}
    bare = set(pair.differing([*left.values()], Lens.BARE))
    always = pair.differs("", Lens.FULL)
    for n, text in left.items():
        if text not in bare or always:
            yield n, _sign(pair, "" if always else text, Lens.FULL)
    yield from _by_words(pair, {n: text for n, text in left.items() if text in bare}, Lens.BARE)


def _by_decoding(pair: Pair, texts: list[str]) -> Iterator[tuple[int, Key]]:
    stages = (Stage.DECODER, Stage.ADDED_TOKENS)
    if pair.has_engine or (pair.complete and all(c.stage not in stages for c in pair.changes)):
        return
    if pair.complete and all(change.stage is not Stage.DECODER for change in pair.changes):
        tokens = [token for change in pair.changes for token in change.added]
        probes = [text for text in texts if len(tokens) > 20 or any(t in text for t in tokens)]
    else:
        probes = texts
    differing = set(pair.differing(probes, Lens.DECODED))
    own = {n: text for n, text in enumerate(texts) if text in differing}
    by_tokens = set(pair.differing([*differing], Lens.BARE))
    if pair.hybrids and pair.complete:
        for n, key in _by_changes(pair, own, Lens.DECODED):
            if own[n] not in by_tokens or pair.changes[key].stage is Stage.DECODER:
                yield n, key
    else:
        yield from _by_words(
            pair, {n: t for n, t in own.items() if t not in by_tokens}, Lens.DECODED
        )


def _by_changes(pair: Pair, texts: dict[int, str], lens: Lens) -> Iterator[tuple[int, int]]:
    """Each change without which a text's result would be another."""
    if not (pair.hybrids and texts and (suspects := pair.hybrids.suspects(lens))):
        return
    places, batch = [*texts], [*texts.values()]
    wanted = pair.new.see(batch, lens)
    for change in suspects:
        others = [other for other in pair.hybrids.delta.changes if other is not change]
        seen = pair.hybrids.see(others, batch, lens)
        for n in unequal(seen, wanted):
            yield places[n], pair.changes.index(change)


def _by_words(pair: Pair, texts: dict[int, str], lens: Lens) -> Iterator[tuple[int, Key]]:
    """A sign is surest on a short text, and a document can have several."""
    words = [*dict.fromkeys(word for text in texts.values() for word in text.split(" "))]
    differing = [] if pair.has_engine else pair.differing(words, lens)
    signs = {word: _sign(pair, word, lens) for word in differing}
    shrunk: dict[str, Key] = {}
    for n, text in texts.items():
        keys = [signs[word] for word in text.split(" ") if word in signs]
        keys = keys or [key for witness, key in shrunk.items() if witness in text]
        if not keys and len(shrunk) < _MOST_SHRUNK and not pair.has_engine:
            witness = shrink(text, lambda text: pair.differs(text, lens))
            keys = [shrunk.setdefault(witness, _sign(pair, witness, lens))]
        yield from ((n, key) for key in keys or [_sign(pair, text, lens)])


def _sign(pair: Pair, text: str, lens: Lens) -> Key:
    sign: Sign = diagnose(pair.old, pair.new, text, lens)[0]
    return key_of(pair, sign)
