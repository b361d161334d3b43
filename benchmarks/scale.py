"""Time corpus jobs, and measure memory: `python -m benchmarks.scale [PART...]`.

For `rivals`, first run `pip install tokscope toksight tokendrift`.
"""

import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.texts import write_corpus
from benchmarks.timing import (
    TOKVIZ,
    command_seconds,
    native_pass_seconds,
    run_parts,
    tokviz_seconds,
)
from tests import real
from tests.analysis.diff import pairs

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
ENGINE = [ROOT / ".venv/tokenizers-1/bin/python", ROOT / "examples/engines/tokenizers_library.py"]
VIA_TOKENIZERS_1 = f"exec:{shlex.join(map(str, ENGINE))} {{}}"
TOKSIGHT = """
import sys
from toksight.compression import compute_compression
from toksight.loader import load_huggingface
compute_compression(load_huggingface(sys.argv[1]), open(sys.argv[2]).read().splitlines())
"""


def time_stats(folder):
    """Time `stats`, by itself and through tokenizers 1.0, against a bare loop over the corpus."""
    corpus = write_corpus(folder / "large.txt", 50_000_000)
    for name in ("gpt2", "xlmr"):
        file = real.path(name)
        bare = native_pass_seconds(file, corpus)
        ours = tokviz_seconds("stats", file, "--corpus", corpus)
        print(f"50 MB, {name}: {ours:.1f} s, bare loop {bare:.1f} s, ratio {ours / bare:.2f}")
        via = tokviz_seconds("stats", file, "--corpus", corpus, "--via", VIA_TOKENIZERS_1)
        print(f"  through tokenizers 1.0: {via:.1f} s, {bare / via:.2f} times the loop's speed")


def time_rivals(folder):
    """Time `stats` and `diff --corpus` against other tools that do those jobs."""
    corpus = write_corpus(folder / "small.txt", 6_000_000)

    gpt2 = real.directory("openai-community/gpt2")
    ours = tokviz_seconds("stats", gpt2, "--corpus", corpus)
    print(f"6 MB, tokviz stats: {ours:.1f} s")
    tokscope = command_seconds(BIN / "tokscope", corpus, "-t", gpt2, "--max-chars", 10**8)
    print(f"  tokscope: {tokscope:.1f} s")
    toksight = command_seconds(sys.executable, "-c", TOKSIGHT, gpt2, corpus)
    print(f"  toksight: {toksight:.1f} s")

    old, new = (
        file.rename(f"{file}.json") for file in pairs.ROWS["last merge"].files(folder, whole=True)
    )
    ours = tokviz_seconds("diff", old, new, "--corpus", corpus)
    print(f"6 MB, tokviz diff: {ours:.1f} s")
    tokendrift = command_seconds(BIN / "tokendrift", "diff", old, new, "--corpus", corpus)
    print(f"  tokendrift: {tokendrift:.1f} s")


def peak_bytes(command, status=0):
    """Run a command, and return the most memory that it and its children held at once."""
    job = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while job.poll() is None:
        with suppress(psutil.Error):  # A process can end between being listed and being measured.
            processes = [job, *job.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in processes))
        time.sleep(0.2)
    assert job.returncode == status
    return peak


def measure_memory(folder):
    """Measure the peak memory of `stats` on 100 MB and on 1 GB. It should not grow."""
    part = write_corpus(folder / "part.txt", 20_000_000).read_bytes()
    corpus = folder / "corpus.txt"
    for copies in (5, 50):
        with corpus.open("wb") as stream:
            stream.writelines([part] * copies)
        began = time.perf_counter()
        peak = peak_bytes([*TOKVIZ, "stats", "demo:unigram", "--corpus", corpus])
        print(f"{20 * copies} MB: {time.perf_counter() - began:.1f} s, peak {peak / 1e6:.0f} MB")


def measure_diff_memory(folder):
    """Measure the same for `diff --corpus` and `check`, on 20 MB and on 200 MB."""
    part = write_corpus(folder / "part.txt", 20_000_000).read_bytes()
    corpus, snapshot = folder / "corpus.txt", folder / "snapshot"
    for copies in (1, 10):
        corpus.write_bytes(part * copies)
        tokviz_seconds("snapshot", "demo:bpe", "--corpus", corpus, "--out", snapshot)
        diff = peak_bytes([*TOKVIZ, "diff", "demo:bpe", "demo:regressed", "--corpus", corpus], 1)
        check = peak_bytes([*TOKVIZ, "check", "demo:regressed", snapshot], 1)
        print(f"{20 * copies} MB: diff peaks at {diff / 1e6:.0f} MB, check at {check / 1e6:.0f} MB")


if __name__ == "__main__":
    run_parts(
        {
            "speed": time_stats,
            "rivals": time_rivals,
            "memory": measure_memory,
            "diff-memory": measure_diff_memory,
        }
    )
