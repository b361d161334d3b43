"""Time spans and losses against native offsets: `python -m benchmarks.spans [FILE...]`.

The text is the first megabyte of the files, or else a megabyte of the samples.
"""

import sys
import time
from pathlib import Path

from tokenizers import Tokenizer

from benchmarks.texts import make_text
from tests import real

TEXT_BYTES = 1_000_000


def best_of_three(work):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def compare(name, text):
    native = Tokenizer.from_file(str(real.path(name)))
    tokenizer = real.load(name)

    def native_offsets():
        encoding = native.encode(text)
        return encoding.ids, encoding.offsets

    theirs = best_of_three(native_offsets)
    ours = best_of_three(lambda: tokenizer.inspect(text).losses)
    print(f"{name}: {ours:.2f} s, native {theirs:.2f} s, ratio {ours / theirs:.2f}")


def main(*files):
    given = b"".join(Path(file).read_bytes() for file in files)
    text = given[:TEXT_BYTES].decode(errors="ignore") or make_text(TEXT_BYTES, 0)
    for name in ("gpt2", "smollm2", "bert", "xlmr"):
        compare(name, text)


if __name__ == "__main__":
    main(*sys.argv[1:])
