"""Change each key of a GGUF file in turn. If llama.cpp then behaves otherwise, it is not identical.

The usual profile tries a seeded sample of the changes, and the thorough one all. The published
vocabularies are cut short for speed.
"""

import random
from collections import Counter

import pytest

import tokviz
from tests import gguf_files, llama_cpp, real
from tests.contract import TRAPS
from tests.gguf_files import BYTE, CONTROL, NORMAL, UNKNOWN, UNUSED, USER_DEFINED
from tests.scale import scaled, thorough
from tokviz.runtime.errors import TokvizError

pytestmark = pytest.mark.slow

PIECES = 2000
TEXTS = ["", " ".join(TRAPS), "".join(TRAPS), "<|im_start|>user\n It's 12345  the <mask> </s> a"]
FLAGS = "add_bos_token add_eos_token add_sep_token add_space_prefix remove_extra_whitespaces"
ROLES = "bos eos eot eom unknown seperator padding mask cls prefix suffix middle"
ROLES += " fim_pre fim_suf fim_mid fim_pad fim_rep fim_sep"
SOURCES = {
    "smollm2": lambda path: gguf_files.read(
        gguf_files.convert(real.path("smollm2").parent, path, "smollm")
    ),
    "bert": lambda path: gguf_files.read(gguf_files.convert(real.path("bert").parent, path)),
    "mistral": lambda _: gguf_files.converted_sentencepiece("mistral-v3"),
    "t5": lambda _: gguf_files.converted_sentencepiece("t5-spm"),
}


def cut_short(fields):
    short = {
        key: fields[key][:PIECES] for key in ("tokens", "token_type", "scores") if key in fields
    }
    if "merges" in fields:
        kept = set(short["tokens"])
        short["merges"] = [merge for merge in fields["merges"] if merge.replace(" ", "") in kept]
    return fields | short


def mutations(fields):
    """Yield a name and the changed arguments of `write`, for each key that is there or could be."""
    yield from ((f"no {key}", {key: None}) for key in fields if key != "name")
    for key in [*FLAGS.split(), "normalizer.lowercase", "not_invented_yet"]:
        yield from ((f"{key} {value}", {key: value}) for value in (True, False, "yes"))
    for key in [*(f"{role}_token_id" for role in ROLES.split()), "token_type_count"]:
        yield from ((f"{key} {value}", {key: value}) for value in (1, 1500, 10**6, 1.0))
    texts = {
        "model": ["gpt2", "gemma4", "llama", "t5", "bert", "rwkv", "none"],
        "pre": ["default", "starcoder", "llama3", "jina-v2-de", "mellum2", "new-2031"],
        "name": ["Phi-3 mini", "modern-bert", "another"],
        "architecture": ["nomic-bert-moe", "qwen2"],
    }
    yield from ((f"{key} {value}", {key: value}) for key in texts for value in texts[key])
    tokens, types = fields["tokens"], fields["token_type"]
    firsts = [types.index(kind) for kind in dict.fromkeys(types)]
    for id in dict.fromkeys([*firsts, 1, 2, 1500]):
        for kind in {0, NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE} - {types[id]}:
            yield f"type of {id} {kind}", {"token_type": replaced(types, id, kind)}
        for token in ("", "<|eot_id|>", tokens[id] + "\0a", tokens[id + 1], b"\xff"):
            yield f"token {id} {token!r}", {"tokens": replaced(tokens, id, token)}
    if scores := fields.get("scores"):
        yield "scores reversed", {"scores": scores[::-1]}
        yield "scores whole", {"scores": [int(score) for score in scores]}
        yield "score nan", {"scores": replaced(scores, 1500, float("nan"))}
    if merges := fields.get("merges"):
        yield "merges reversed", {"merges": merges[::-1]}
        yield from (
            (f"merge {m}", {"merges": [m, *merges]}) for m in (merges[30], "h e", "' s", "x")
        )


def replaced(values, at, value):
    return [*values[:at], value, *values[at + 1 :]]


@pytest.mark.parametrize("source", ["smollm2", "mistral", thorough("bert"), thorough("t5")])
def test_a_change_that_llama_cpp_shows(tmp_path, source):
    fields = cut_short(SOURCES[source](tmp_path / "whole.gguf"))
    changes = dict(mutations(fields))
    names = random.Random(0).sample([*changes], scaled(12, len(changes)))
    old = gguf_files.write(tmp_path / "old.gguf", **fields)
    files = [
        gguf_files.write(tmp_path / f"{n}.gguf", **fields | changes[name])
        for n, name in enumerate(names)
    ]
    before, *answers = llama_cpp.ask(gguf_files.llama_tokenize(), [old, *files], TEXTS)
    assert before
    gguf_files.snapshot(old, tmp_path / "snapshot", text="a")
    counts = Counter()
    for name, file, after in zip(names, files, answers, strict=True):
        if after == before:
            counts["the same to llama.cpp"] += 1
            continue
        try:
            verdicts = [tokviz.diff(old, file, text="a").verdict]
            verdicts += (
                [gguf_files.check(file, tmp_path / "snapshot").verdict]
                if scaled(False, True)
                else []
            )
        except TokvizError:
            verdicts = ["refused"]
        assert "identical" not in verdicts, name
        counts["not identical" if after else "llama.cpp fails"] += 1
    print(source, dict(counts))
    assert counts["not identical"]
