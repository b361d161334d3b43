"""Time `stats` beside a bare loop and other tools: `python -m benchmarks.scale [PART...]`.

For the other tools, first run `pip install tokscope toksight tokendrift`.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.diff import bare_pass_seconds, command_seconds
from benchmarks.texts import write_corpus
from tests import real
from tests.analysis.diff import pairs

ROOT, BIN = Path(__file__).parent.parent, Path(sys.executable).parent
ADAPTER = (
    f"exec:{ROOT}/.venv/tokenizers-1/bin/python {ROOT}/examples/engines/tokenizers_library.py {{}}"
)
TOKSIGHT = """
import sys
from toksight.compression import compute_compression
from toksight.loader import load_huggingface
compute_compression(load_huggingface(sys.argv[1]), open(sys.argv[2]).read().splitlines())
"""


def seconds(*command):
    began = time.perf_counter()
    subprocess.run([*map(str, command)], capture_output=True, check=True)
    return time.perf_counter() - began


def speed(folder):
    corpus = write_corpus(folder / "large.txt", 50_000_000)
    for name in ("gpt2", "xlmr"):
        file = real.path(name)
        bare = bare_pass_seconds(file, corpus)
        ours = command_seconds("stats", file, "--corpus", corpus)
        print(f"50 MB, {name}: {ours:.1f} s, bare loop {bare:.1f} s, ratio {ours / bare:.2f}")
        fast = command_seconds("stats", file, "--corpus", corpus, "--via", ADAPTER)
        print(f"  through tokenizers 1.0: {fast:.1f} s, {bare / fast:.2f} times the loop's speed")


def rivals(folder):
    corpus, gpt2 = (
        write_corpus(folder / "small.txt", 6_000_000),
        real.directory("openai-community/gpt2"),
    )
    old, new = (shutil.move(f, f"{f}.json") for f in pairs.ROWS["last merge"].files(folder))
    print(f"6 MB, tokviz stats: {command_seconds('stats', gpt2, '--corpus', corpus):.1f} s")
    print(
        f"  tokscope: {seconds(BIN / 'tokscope', corpus, '-t', gpt2, '--max-chars', 10**8):.1f} s"
    )
    print(f"  toksight: {seconds(sys.executable, '-c', TOKSIGHT, gpt2, corpus):.1f} s")
    print(f"6 MB, tokviz diff: {command_seconds('diff', old, new, '--corpus', corpus):.1f} s")
    print(
        f"  tokendrift: {seconds(BIN / 'tokendrift', 'diff', old, new, '--corpus', corpus):.1f} s"
    )


def memory(folder):
    """Measure the peak memory of all the processes of `stats` together."""
    part = write_corpus(folder / "part.txt", 20_000_000).read_bytes()
    for copies in (5, 50):
        with (folder / "corpus.txt").open("wb") as corpus:
            corpus.writelines([part] * copies)
        words = ["stats", "demo:unigram", "--corpus", corpus.name]
        began, peak = time.perf_counter(), 0
        job = psutil.Popen(
            [sys.executable, "-m", "tokviz", *words],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while job.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [job, *job.children(True)]))
            time.sleep(0.2)
        assert job.returncode == 0
        print(f"{20 * copies} MB: {time.perf_counter() - began:.1f} s, peak {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    for part in (speed, rivals, memory):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as name:
                part(Path(name))
