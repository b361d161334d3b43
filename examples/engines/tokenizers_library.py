"""An engine for any version of the tokenizers library, in an environment of its own.

python -m venv v1 && v1/bin/pip install "tokenizers>=1"
tokviz diff tokenizer.json "exec:v1/bin/python tokenizers_library.py tokenizer.json"
"""

import json
import sys

from tokenizers import Tokenizer


def main(file: str) -> None:
    tokenizer = Tokenizer.from_file(file)
    if hasattr(tokenizer, "compile"):  # From version 1.0 on, only a compiled one encodes.
        tokenizer = tokenizer.compile()
    for line in sys.stdin:
        print(json.dumps(tokenizer.encode(json.loads(line)).ids), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
