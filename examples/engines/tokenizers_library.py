"""An engine for any version of the tokenizers library, in an environment of its own.

python -m venv v1 && v1/bin/pip install "tokenizers>=1"
tokviz diff tokenizer.json "exec:v1/bin/python tokenizers_library.py tokenizer.json"
"""

import json
import sys

from tokenizers import Tokenizer


def main(file: str) -> None:
    tokenizer = Tokenizer.from_file(file)
    pads = tokenizer.padding is not None  # In a batch, a text would be padded to the longest.
    if hasattr(tokenizer, "compile"):  # From version 1.0 on, only a compiled one encodes.
        tokenizer = tokenizer.compile()
    rest = b""
    # All the lines that have arrived are one batch, which is several times as fast as one by one.
    while data := sys.stdin.buffer.read1(1 << 20):
        *lines, rest = (rest + data).split(b"\n")
        texts = json.loads(b"[%b]" % b",".join(lines))
        encodings = map(tokenizer.encode, texts) if pads else tokenizer.encode_batch(texts)
        answers = json.dumps([encoding.ids for encoding in encodings], separators=(",", ":"))
        if lines:
            print(answers[1:-1].replace("],", "]\n"), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
