"""Make text of any size for the benchmarks."""

import os
import random
from itertools import repeat
from pathlib import Path
from string import ascii_lowercase

from tokviz.corpus import streams
from tokviz.runtime.samples import parallel_samples, topic_samples


def make_text(size, seed):
    """Return `size` bytes of the samples' lines, in all their languages, in a seeded order."""
    samples = [*parallel_samples().values(), *topic_samples().values()]
    lines = [line for sample in samples for line in sample.split("\n")]
    chosen = random.Random(seed).choices(lines, k=size // 20)  # The average line is far longer.
    return "\n".join(chosen).encode()[:size].decode(errors="ignore")


def write_corpus(file, size):
    """Write about `size` bytes of such lines to the file, 2 MB at a time, and return it."""
    part = min(size, 2_000_000)
    with file.open("w", encoding="utf-8", newline="") as stream:
        for seed in range(size // part):
            stream.write(make_text(part, seed).replace("\r", "") + "\n")
    return file


def write_flores(file, versions=2):
    """Write FLORES-200's dev set, 39 MB in 204 languages, and further versions with other words.

    In the second, each line is reversed. In the later ones, the Latin letters are shifted too.
    `TOKVIZ_TEST_DATA` names the folder with `flores200-dev-all.txt.zst`, which has all its lines.
    """
    packed = Path(os.environ["TOKVIZ_TEST_DATA"], "flores200-dev-all.txt.zst")
    with packed.open("rb") as opened, streams.unpacked(opened, packed.name) as content:
        text = content.read().decode().strip("\n")
    with file.open("w", encoding="utf-8", newline="") as stream:
        for shift, is_reversed in map(divmod, range(versions), repeat(2)):
            letters = ascii_lowercase[shift:] + ascii_lowercase[:shift]
            shifted = text.translate(str.maketrans(ascii_lowercase, letters))
            stream.write((shifted[::-1] if is_reversed else shifted) + "\n")
    return file
