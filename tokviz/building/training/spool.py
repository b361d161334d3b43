"""Write a corpus to disk by group, so that a trainer in another process can stream it."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tokviz.building.training.long_words import WordCutter
from tokviz.corpus.reading import Corpus
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError


@dataclass
class Spool:
    """The documents of one group, as pickled lists in one file. It can be read many times."""

    file: Path
    documents: int = 0

    def __iter__(self) -> Iterator[str]:
        with self.file.open("rb") as stream:
            while stream.peek(1):
                yield from pickle.load(stream)


def spool_corpus(corpus: Corpus, folder: Path, cutter: WordCutter | None) -> dict[str, Spool]:
    """Write each group of the corpus to a file in a new folder, and return them by name.

    A document that the `cutter` splits is stored as its parts, and still counts as one.
    """
    folder.mkdir()
    groups: dict[str, Spool] = {}
    for batch in corpus.batches():
        for name, places in batch.by_group().items():
            if name not in groups:
                groups[name] = Spool(folder / str(len(groups)))
            spool = groups[name]
            spool.documents += len(places)
            texts = [batch.texts[place] for place in places]
            with spool.file.open("ab") as stream:
                pickle.dump(cutter.cut(texts) if cutter else texts, stream)
        if len(groups) > limits.GROUPS:
            raise TokvizError(f"The corpus has over {limits.GROUPS:,} groups. Group it otherwise.")
    return groups
