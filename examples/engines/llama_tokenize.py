"""llama.cpp's `llama-tokenize` as an `exec:` engine.

    tokviz diff model.gguf "exec:python llama_tokenize.py model.gguf"

It reads one JSON string per line, and answers each with one JSON list of ids. The program takes
a single text, so it runs once per line and loads the vocabulary each time.
"""

import argparse
import json
import os
import subprocess
import sys


def tokenize(command: list[str], text: str) -> list[int]:
    # Bytes, since a text-mode pipe would translate line ends.
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if done.returncode:
        log = done.stderr.decode(errors="replace").strip().splitlines()
        sys.exit("\n".join([f"{command[0]} failed with status {done.returncode}.", *log[-5:]]))
    ids: list[int] = json.loads(done.stdout.splitlines()[-1])
    return ids


def main() -> None:
    parser = argparse.ArgumentParser(description="Run llama-tokenize as an exec: engine.")
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("--no-specials", action="store_true", help="add no BOS or EOS")
    parser.add_argument(
        "--program",
        default=os.environ.get("LLAMA_TOKENIZE", "llama-tokenize"),
        help="by default $LLAMA_TOKENIZE, or llama-tokenize on the PATH",
    )
    options = parser.parse_args()
    # Without --no-escape, a backslash and an n would become a line end.
    command = [options.program, "--model", options.model, "--stdin", "--ids", "--no-escape"]
    if options.no_specials:
        command.append("--no-bos")
    for line in sys.stdin.buffer:
        try:
            ids = tokenize(command, json.loads(line))
        except OSError as error:
            sys.exit(f"{options.program}: {error.strerror}. Install llama.cpp, or give --program.")
        print(json.dumps(ids), flush=True)


if __name__ == "__main__":
    main()
