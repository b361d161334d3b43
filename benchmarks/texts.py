"""Make text of any size for the benchmarks."""

import random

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
