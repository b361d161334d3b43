"""Time a short command, and measure the memory of a long `show`: `python -m benchmarks.start`."""

import compileall
import os
import shutil
import sys
from pathlib import Path
from statistics import median

import tokviz
from benchmarks.scale import peak_bytes
from benchmarks.texts import make_text
from benchmarks.timing import TOKVIZ, command_seconds, run_parts
from tests import gguf_files, real

RUNS = 9
BARE = """
import sys
from tokenizers import Tokenizer
print(Tokenizer.from_file(sys.argv[1]).encode(sys.argv[2]).ids)
"""


def time_start(_):
    """Time `show` and `--help` against a script that only loads GPT-2 and encodes, in turns."""
    compileall.compile_dir(Path(tokviz.__file__).parent, quiet=1)  # As `pip install` does.
    file, text = real.path("gpt2"), "Hello, world"
    commands = {
        "a bare script": [sys.executable, "-c", BARE, file, text],
        "show": [*TOKVIZ, "show", file, "--text", text],
        "--help": [*TOKVIZ, "--help"],
    }
    runs = [[command_seconds(*command) for command in commands.values()] for _ in range(RUNS)]
    medians = [*map(median, zip(*runs, strict=True))]
    for name, seconds in zip(commands, medians, strict=True):
        print(f"{name}: {seconds:.2f} s, ratio {seconds / medians[0]:.2f}")


def time_gguf(folder):
    """Time opening a GGUF file's tokenizer, by its header alone and with 40 GB behind that."""
    header = gguf_files.write(folder / "a.gguf", **gguf_files.converted_bpe("gpt2", "gpt-2"))
    os.truncate(large := shutil.copy(header, folder / "b.gguf"), 40 * 10**9)  # A sparse file.
    unigram = gguf_files.write(folder / "c.gguf", **gguf_files.converted_sentencepiece("xlmr-spm"))
    files = {"GPT-2": header, "GPT-2 in 40 GB": large, "XLM-R": unigram}
    for name, file in files.items():
        runs = [command_seconds(*TOKVIZ, "show", file, "--text", "Hello") for _ in range(3)]
        print(f"GGUF, {name}: {median(runs):.2f} s")


def measure_memory(folder):
    """Measure how much the peak memory of `show` grows from 1 MB of text to 10 MB."""
    for name in ("gpt2", "bert", "xlmr", "mistral"):
        peaks = []
        for megabytes in (1, 10):
            (file := folder / "text.txt").write_bytes(make_text(megabytes * 10**6, 0).encode())
            peaks.append(peak_bytes([*TOKVIZ, "show", real.path(name), "--file", file]) / 1e6)
        print(
            f"{name}: {peaks[0]:.0f} and {peaks[1]:.0f} MB, {(peaks[1] - peaks[0]) / 9:.0f} per MB"
        )


if __name__ == "__main__":
    run_parts({"time": time_start, "gguf": time_gguf, "memory": measure_memory})
