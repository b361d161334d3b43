"""Measure `edit --extend`: `python -m benchmarks.extend [savings] [speed]`.

`savings` needs FLORES-200, in the folder that TOKVIZ_TEST_DATA names.
"""

import os
import random
import sys
from pathlib import Path

from benchmarks.timing import command_seconds, run_parts, tokviz_seconds
from tests import real
from tokviz.runtime.samples import parallel_samples

PIECES = 2000
CASES = [
    *(("smollm2", code) for code in ("hin_Deva", "shn_Mymr", "arb_Arab", "zho_Hans")),
    *((name, "hin_Deva") for name in ("gpt2", "bert", "xlmr")),
]
FRESH_BPE = """
import sys
from tokenizers import ByteLevelBPETokenizer
ByteLevelBPETokenizer().train(sys.argv[1], vocab_size=int(sys.argv[2]), show_progress=False)
"""


def measure_savings(folder):
    """Learn from a language's dev set. Count its devtest set and English through transformers."""
    flores = Path(os.environ["TOKVIZ_TEST_DATA"]) / "flores200"
    for name, code in CASES:
        source, out = real.directory(real.HUB[name][0]), folder / f"{name}-{code}"
        options = ["--extend", PIECES, "--corpus", flores / "dev" / f"{code}.dev", "--join-marks"]
        tokviz_seconds("edit", source, "--out", out, *options)
        ids = {}
        for language in (code, "eng_Latn"):
            lines = (flores / "devtest" / f"{language}.devtest").read_text("utf-8").splitlines()
            tokenizers = map(real.auto_tokenizer, (source, out))
            ids[language] = [t(lines, add_special_tokens=False).input_ids for t in tokenizers]
        before, after = (sum(map(len, rows)) for rows in ids[code])
        changed = sum(old != new for old, new in zip(*ids["eng_Latn"], strict=True))
        print(f"{name}, {code}: {1 - after / before:.1%} saved, {changed} English lines changed")


def write_varied_corpus(path, size):
    """Write Hindi words, of which one in ten is two halves of others, so that many are rare."""
    words, chance = parallel_samples()["hin_Deva"].split(), random.Random(0)

    def word():
        first, second = chance.choices(words, k=2)
        spliced = first[: chance.randint(1, 6)] + second[-chance.randint(1, 6) :]
        return spliced if chance.random() < 0.1 else first

    with path.open("wb") as file:
        while file.tell() < size:
            file.write(" ".join(word() for _ in range(25)).encode() + b"\n")
    return path


def time_extending(folder):
    """Time the whole command on 100 MB, against training a BPE of as many merges on that."""
    corpus = write_varied_corpus(folder / "corpus.txt", 100_000_000)
    source = real.directory(real.HUB["smollm2"][0])
    fresh = command_seconds(sys.executable, "-c", FRESH_BPE, corpus, 256 + PIECES)
    options = ["--extend", PIECES, "--corpus", corpus, "--join-marks", "--out", folder / "out"]
    ours = tokviz_seconds("edit", source, *options)
    print(f"100 MB: {ours:.1f} s, a fresh BPE {fresh:.1f} s, ratio {ours / fresh:.2f}")


if __name__ == "__main__":
    run_parts({"savings": measure_savings, "speed": time_extending})
