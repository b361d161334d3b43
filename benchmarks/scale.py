"""Time corpus jobs, and measure memory: `python -m benchmarks.scale [PART...]`.

`speed` and `memory` need FLORES-200's dev set: see `write_flores`. For `rivals`,
first run `pip install tokscope toksight tokendrift`, in the environment that `RIVALS` names.
"""

import os
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.texts import write_corpus, write_flores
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
BIN = Path(os.environ.get("RIVALS", sys.prefix), "bin")
ENGINE = [ROOT / ".venv/tokenizers-1/bin/python", ROOT / "examples/engines/tokenizers_library.py"]
VIA_TOKENIZERS_1 = f"exec:{shlex.join(map(str, ENGINE))} {{}}"
ENCODERS = {
    "gigatoken": """
import sys, gigatoken
encode = gigatoken.Tokenizer(sys.argv[1]).encode_batch
""",
    "tiktoken": """
import json, sys, tiktoken
from tokviz.formats.patterns import PATTERNS
from tokviz.model.byte_alphabet import unspell_bytes
ranks = {unspell_bytes(p): id for p, id in json.load(open(sys.argv[1]))["model"]["vocab"].items()}
encoding = tiktoken.Encoding("", pat_str=PATTERNS["gpt2"], mergeable_ranks=ranks, special_tokens={})
encode = lambda texts: [*map(encoding.encode_ordinary, texts)]
""",
}
LOOP = """
with open(sys.argv[2], encoding="utf-8") as lines:
    while batch := lines.readlines(200_000):
        encode([line.removesuffix("\\n") for line in batch])
"""
TOKSIGHT = """
import sys
from toksight.compression import compute_compression
from toksight.loader import load_huggingface
compute_compression(load_huggingface(sys.argv[1]), open(sys.argv[2]).read().splitlines())
"""


def time_jobs(folder):
    """Time `stats`, `count` and `diff --corpus` against a bare loop for each tokenizer."""
    corpus = write_flores(folder / "large.txt")
    for name in ("gpt2", "smollm2", "xlmr", "bert", "mistral", "xlmr-spm"):
        bare = native_pass_seconds(file := real.path(name), corpus)
        jobs = {"stats": ["--corpus", corpus], "count": [corpus]}
        seconds = {job: tokviz_seconds(job, file, *words) for job, words in jobs.items()}
        speeds = (
            f"{job} {ours:.1f} s, {bare / ours:.1f} times its speed"
            for job, ours in seconds.items()
        )
        print(f"{name}: bare loop {bare:.1f} s; {'; '.join(speeds)}", flush=True)
        if name in ("gpt2", "xlmr"):
            via = tokviz_seconds("stats", file, "--corpus", corpus, "--via", VIA_TOKENIZERS_1)
            print(f"  stats via tokenizers 1.0: {via:.1f} s, {bare / via:.1f} times", flush=True)
        if name == "gpt2":
            old, new = pairs.ROWS["last merge"].files(folder)
            ours = tokviz_seconds("diff", old, new, "--corpus", corpus)
            print(f"  diff, a merge lost: {ours:.1f} s, {2 * bare / ours:.1f} times two loops")
            for library, script in ENCODERS.items():
                theirs = command_seconds(sys.executable, "-c", script + LOOP, file, corpus)
                print(
                    f"  a loop with {library}: {theirs:.1f} s, {bare / theirs:.1f} times",
                    flush=True,
                )


def time_rivals(folder):
    """Time `stats` and `diff --corpus` against other tools that do those jobs."""
    corpus = write_corpus(folder / "small.txt", 6_000_000)

    gpt2 = real.directory("openai-community/gpt2")
    ours = tokviz_seconds("stats", gpt2, "--corpus", corpus)
    print(f"6 MB, tokviz stats: {ours:.1f} s")
    tokscope = command_seconds(BIN / "tokscope", corpus, "-t", gpt2, "--max-chars", 10**8)
    print(f"  tokscope: {tokscope:.1f} s")
    toksight = command_seconds(BIN / "python", "-c", TOKSIGHT, gpt2, corpus)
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
    """Measure the peak memory of `stats` on 77 MB and on ten times as much."""
    for name in ("gpt2", "mistral", "bert"):
        for versions in (2, 20):
            corpus = write_flores(folder / "corpus.txt", versions)
            peak = peak_bytes([*TOKVIZ, "stats", real.path(name), "--corpus", corpus])
            print(
                f"{name}, {corpus.stat().st_size / 1e6:.0f} MB: peak {peak / 1e6:.0f} MB",
                flush=True,
            )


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
            "speed": time_jobs,
            "rivals": time_rivals,
            "memory": measure_memory,
            "diff-memory": measure_diff_memory,
        }
    )
