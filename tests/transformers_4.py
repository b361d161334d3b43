"""Ask the real transformers 4.57, which `scripts/install-engines.sh` installs apart.

One process answers all tests. Run as a script, this file is that process.
"""

import atexit
import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTHON = ROOT / ".venv/transformers-4/bin/python"


def ids(folder, texts):
    """Return the ids of each text with its special tokens, or None if the folder is refused."""
    return _ask({"folder": str(folder), "texts": texts})


def chat(folder, messages):
    """Return the rendering of a conversation."""
    return _ask({"folder": str(folder), "messages": messages})


def tables():
    """Return what `scripts/transformers_4_tables.py` prints."""
    return _ask({})


def _ask(request):
    import pytest

    from tests import slow

    slow.require_mark("transformers 4.57")
    if not PYTHON.exists():
        pytest.skip("`make engines` installs transformers 4.57")
    print(json.dumps(request), file=_process().stdin, flush=True)
    return json.loads(_process().stdout.readline())


@cache
def _process():
    quiet = os.environ | {"TRANSFORMERS_VERBOSITY": "critical", "HF_HUB_OFFLINE": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen([PYTHON, "-m", __name__], cwd=ROOT, env=quiet, **pipes)
    atexit.register(process.communicate)
    return process


def _answer(folder=None, texts=None, messages=None):
    from transformers import AutoTokenizer

    from scripts import transformers_4_tables

    if folder is None:
        return transformers_4_tables.tables()
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if messages:
            return tokenizer.apply_chat_template(messages, tokenize=False)
        return tokenizer(texts)["input_ids"]
    except Exception as error:
        print(f"transformers 4.57: {error!r:.300}", file=sys.stderr)
        return None


if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The tokenizers library prints warnings.
    for line in sys.stdin:
        print(json.dumps(_answer(**json.loads(line))), file=answers, flush=True)
