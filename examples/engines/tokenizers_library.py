"""Any version of the tokenizers library, from another environment, as an `exec:` engine.

    python -m venv v1 && v1/bin/pip install "tokenizers>=1"
    tokviz diff tokenizer.json "exec:v1/bin/python tokenizers_library.py tokenizer.json"

It reads one JSON string per line, and answers each with a line of ids. It works on all the
lines that have arrived at once, which is several times as fast as one by one.
"""

import json
import struct
import sys
from binascii import b2a_base64
from collections.abc import Iterator

from tokenizers import Tokenizer


def read_batches() -> Iterator[list[str]]:
    """Yield the texts that have arrived on standard input, without waiting for more."""
    unfinished_line = b""
    while data := sys.stdin.buffer.read1(1 << 20):
        *lines, unfinished_line = (unfinished_line + data).split(b"\n")
        if lines:
            yield json.loads(b"[" + b",".join(lines) + b"]")


def packed(ids: list[int]) -> bytes:
    """Return the line for some ids, in the form that is quicker to write and read than JSON."""
    return b"[:%b]\n" % b2a_base64(struct.pack(f"<{len(ids)}I", *ids), newline=False)


def main(file: str) -> None:
    tokenizer = Tokenizer.from_file(file)
    pads = tokenizer.padding is not None
    if hasattr(tokenizer, "compile"):  # From version 1.0 on, only a compiled one encodes.
        tokenizer = tokenizer.compile()
    for texts in read_batches():
        # In a batch, a tokenizer that pads would pad each text to the longest.
        encodings = map(tokenizer.encode, texts) if pads else tokenizer.encode_batch(texts)
        sys.stdout.buffer.write(b"".join([packed(encoding.ids) for encoding in encodings]))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
