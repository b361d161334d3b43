"""A corpus by group, kept on disk so that a trainer in another process can stream it."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tokviz.corpus.reading import Corpus
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError


@dataclass
class Spool:
    file: Path
    documents: int = 0

    def __iter__(self) -> Iterator[str]:
        with self.file.open("rb") as stream:
            while stream.peek(1):
                yield from pickle.load(stream)


def spool(corpus: Corpus, folder: Path) -> dict[str, Spool]:
    folder.mkdir()
    groups: dict[str, Spool] = {}
    for batch in corpus.batches():
        for name, places in batch.by_group().items():
            own = groups.setdefault(name, Spool(folder / str(len(groups))))
            own.documents += len(places)
            with own.file.open("ab") as stream:
                pickle.dump([batch.texts[place] for place in places], stream)
        if len(groups) > limits.GROUPS:
            raise TokvizError(f"The corpus has over {limits.GROUPS:,} groups. Group it otherwise.")
    return groups
