"""Any Python tokenizer class as an `exec:` engine.

    tokviz show "exec:python python_class.py my_tokenizer.py:MyTokenizer vocab.json" --text hello

The class is built with the remaining arguments, and its `encode(text)` gives the ids.
"""

import json
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path


def main(target: str, *arguments: str) -> None:
    file, _, class_name = target.rpartition(":")
    sys.path.insert(
        0, str(Path(file).resolve().parent)
    )  # So that it can import the files beside it.
    answers = sys.stdout
    with redirect_stdout(sys.stderr):  # Standard output is for the answers alone.
        tokenizer = runpy.run_path(file)[class_name](*arguments)
        for line in sys.stdin:
            ids = [int(id) for id in tokenizer.encode(json.loads(line))]
            print(json.dumps(ids), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
