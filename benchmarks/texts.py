"""Text of any size for the benchmarks."""

import random

from tokviz.runtime.samples import parallel_samples, topic_samples


def make_text(size, seed):
    """Return whole lines of the samples, in all their languages, in a seeded order."""
    samples = [*parallel_samples().values(), *topic_samples().values()]
    lines = [line for sample in samples for line in sample.split("\n")]
    chosen = random.Random(seed).choices(lines, k=size // 20)
    return "\n".join(chosen).encode()[:size].decode(errors="ignore")


def write_corpus(file, size):
    part = min(size, 2_000_000)
    with file.open("w", encoding="utf-8", newline="") as stream:
        for seed in range(size // part):
            stream.write(make_text(part, seed).replace("\r", "") + "\n")
    return file
