"""Time commands, and the native library that they are compared with."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

TOKVIZ = [sys.executable, "-m", "tokviz"]


def command_seconds(*command, statuses=(0,)):
    """Time a command from its start to its exit. Fail unless it exits with one of the statuses."""
    began = time.perf_counter()
    done = subprocess.run([*map(str, command)], capture_output=True)
    seconds = time.perf_counter() - began
    assert done.returncode in statuses, done.stderr.decode(errors="replace")
    return seconds


def tokviz_seconds(*arguments):
    """Time a tokviz command. Status 1 is no failure: `diff` gives it for a difference."""
    return command_seconds(*TOKVIZ, *arguments, statuses=(0, 1))


def native_pass_seconds(file, corpus):
    """Time the least that any corpus job must do: load the tokenizer, and get each line's ids."""
    began = time.perf_counter()
    is_json = file.read_bytes().startswith(b"{")
    tokenizer = Tokenizer.from_file(str(file)) if is_json else SentencePieceProcessor(str(file))
    with corpus.open(encoding="utf-8") as lines:
        while batch := lines.readlines(200_000):
            texts = [line.removesuffix("\n") for line in batch]
            if is_json:
                for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False):
                    _ = encoding.ids  # The library makes the list only when asked.
            else:
                tokenizer.encode(texts)
    return time.perf_counter() - began


def run_parts(parts):
    """Run the parts named on the command line, or else all. Each is given an empty folder."""
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(parts)}")
    chosen = parser.parse_args().parts or list(parts)
    for name in chosen:
        if name not in parts:
            parser.error(f"there is no part {name!r}. Choose from: {', '.join(parts)}.")
    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
