"""llama.cpp's own tokenizer, through the library that `llama-tokenize` is linked against.

The library gives the program's ids without a process for each text, and also what the program does
not print: the ids on which it stops, and each token's type after loading. It aborts on some files
and texts, so it runs in a child process.
"""

import ctypes
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

UNKNOWN, CONTROL, USER_DEFINED = 1, 8, 16
"""Bits of a token's attributes."""


class _Parameters(ctypes.Structure):
    _fields_ = [("pointers", ctypes.c_uint64 * 8), ("vocab_only", ctypes.c_bool * 8)]


def ask(program, files, texts, tokens=True):
    """Return for each file what llama.cpp makes of it and of the texts, or None if it fails.

    That is `ids` for each text and, with `tokens`, the `stops` and each one's `attributes` and
    `pieces`.
    """
    library = Path(program).resolve().parents[1] / "lib" / "libllama.so"
    answers = []
    while len(answers) < len(files):
        request = json.dumps([str(library), [*map(str, files[len(answers) :])], texts, tokens])
        command = [sys.executable, "-I", "-S", __file__]
        done = subprocess.run(
            command, input=request, capture_output=True, errors="replace", check=False
        )
        assert "Traceback" not in done.stderr, done.stderr[-2000:]
        answers += map(json.loads, done.stdout.splitlines())
        answers += [None] if done.returncode else []
    return answers


def _answer(llama, file, texts, tokens):
    parameters = llama.llama_model_default_params()
    parameters.vocab_only[0] = True
    model = ctypes.c_void_p(llama.llama_model_load_from_file(file.encode(), parameters))
    if not model:
        return None
    vocabulary = ctypes.c_void_p(llama.llama_model_get_vocab(model))
    ids = range(llama.llama_vocab_n_tokens(vocabulary) if tokens else 0)
    buffer = ctypes.create_string_buffer(20_000)

    def encode(data):
        found = (ctypes.c_int32 * (20 * len(data) + 8))()
        count = llama.llama_tokenize(vocabulary, data, len(data), found, len(found), True, True)
        return found[:count]

    def piece(id):
        size = llama.llama_token_to_piece(vocabulary, id, buffer, len(buffer), 0, True)
        return buffer[:size].decode(errors="replace")

    answer = {
        "ids": [encode(text.encode()) for text in texts],
        "stops": [id for id in ids if llama.llama_vocab_is_eog(vocabulary, id)],
        "attributes": [llama.llama_vocab_get_attr(vocabulary, id) for id in ids],
        "pieces": [piece(id) for id in ids],
    }
    llama.llama_model_free(model)
    return answer


def _serve():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ["GGML_NO_BACKTRACE"] = "1"  # Or else it starts a debugger when it aborts.
    library, files, texts, tokens = json.load(sys.stdin)
    llama = ctypes.CDLL(library)
    llama.llama_model_default_params.restype = _Parameters
    llama.llama_model_load_from_file.restype = llama.llama_model_get_vocab.restype = ctypes.c_void_p
    llama.llama_vocab_is_eog.restype = ctypes.c_bool
    for file in files:
        print(json.dumps(_answer(llama, file, texts, tokens)), flush=True)


if __name__ == "__main__":
    _serve()
