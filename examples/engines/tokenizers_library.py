"""Any version of the tokenizers library, from another environment, as an `exec:` engine.

    python -m venv v1 && v1/bin/pip install "tokenizers>=1"
    tokviz diff tokenizer.json "exec:v1/bin/python tokenizers_library.py tokenizer.json"

It reads one JSON string per line, and answers each with one JSON list of ids. It works on all the
lines that have arrived at once, which is several times as fast as one by one.
"""

import json
import sys
from collections.abc import Iterator

from tokenizers import Tokenizer


def read_batches() -> Iterator[list[str]]:
    """Yield the texts that have arrived on standard input, without waiting for more."""
    unfinished_line = b""
    while data := sys.stdin.buffer.read1(1 << 20):
        *lines, unfinished_line = (unfinished_line + data).split(b"\n")
        if lines:
            yield json.loads(b"[" + b",".join(lines) + b"]")


def print_answers(answers: list[list[int]]) -> None:
    """Print each list of ids on a line, with one call to `json`: [[1,2],[3]] is [1,2] and [3]."""
    nested = json.dumps(answers, separators=(",", ":"))
    print(nested[1:-1].replace("],", "]\n"), flush=True)


def main(file: str) -> None:
    tokenizer = Tokenizer.from_file(file)
    pads = tokenizer.padding is not None
    if hasattr(tokenizer, "compile"):  # From version 1.0 on, only a compiled one encodes.
        tokenizer = tokenizer.compile()
    for texts in read_batches():
        # In a batch, a tokenizer that pads would pad each text to the longest.
        encodings = map(tokenizer.encode, texts) if pads else tokenizer.encode_batch(texts)
        print_answers([encoding.ids for encoding in encodings])


if __name__ == "__main__":
    main(*sys.argv[1:])
