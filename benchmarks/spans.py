"""Time spans and losses against native offsets: `python -m benchmarks.spans [FILE...]`."""

import sys
import time
from pathlib import Path

from tokenizers import Tokenizer

from benchmarks.texts import make_text
from tests import real


def best_of_three(work):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def compare(name, text):
    native, tokenizer = Tokenizer.from_file(str(real.path(name))), real.load(name)
    theirs = best_of_three(lambda: ((encoding := native.encode(text)).ids, encoding.offsets))
    ours = best_of_three(lambda: tokenizer.inspect(text).losses)
    print(f"{name}: {ours:.2f} s, native {theirs:.2f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    given = b"".join(Path(file).read_bytes() for file in sys.argv[1:])[:1_000_000]
    for name in ("gpt2", "smollm2", "bert", "xlmr"):
        compare(name, given.decode(errors="ignore") or make_text(1_000_000, 0))
