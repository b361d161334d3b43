"""The reconstruction beside llama.cpp itself."""

import json
import random
import subprocess

import pytest

from tests import gguf_files
from tests.contract import TRAPS
from tokviz.formats.assumptions import Assumptions
from tokviz.formats.gguf.backend import open_gguf
from tokviz.formats.gguf.pre_tokenizers import LATER_NAMES, PRE_TOKENIZERS

pytestmark = pytest.mark.slow

ATOMS = [
    *TRAPS,
    *"aAzZ09 \n\r\t'/.,$+<=>^`|~_-()[]@\\\x0b\x1c",
    *["'S", "'ll", "'RE", "123", "4567", "   ", "    ", "\n\n", "cat", "<sentinel:12>", "IMGIMGAZ"],
    *"\u0663\uff11\xc9\u01c5\u02b0\u3002\u3001\uff01\u2026\u201c\u3105\u30ab\u2003\u20ac",
    *"\ua7b5\uf900\U00020000\u9fb0\u0e01\u0e31\u200c\u3007\ue000\u09cb",
]
TEXT = "".join(random.Random(0).choices(ATOMS, k=4000))
NAMES = {name: steps for name, steps in PRE_TOKENIZERS.items() if name not in LATER_NAMES}


@pytest.fixture(scope="module")
def vocabularies():
    return {flag: gguf_files.merging_everything([TEXT], flag) for flag in (True, False)}


def check_agreement(file):
    # With no BOS to add, the program adds no EOS either.
    backend = open_gguf(file, Assumptions())
    specials = backend.encode("", True).tolist()[:1] == [backend.info.bos]
    command = [gguf_files.llama_tokenize(), "-m", file, "--stdin", "--ids", "--no-escape"]
    done = subprocess.run(command, input=TEXT.encode(), capture_output=True, check=True)
    assert backend.encode(TEXT, specials).tolist() == json.loads(done.stdout)


@pytest.mark.parametrize("name", NAMES)
def test_a_pre_tokenizer(tmp_path, vocabularies, name):
    fields = vocabularies[NAMES[name].byte_level]
    check_agreement(gguf_files.write(tmp_path / "model.gguf", pre=name, **fields))


@pytest.mark.parametrize("name", sorted(LATER_NAMES))
def test_a_later_pre_tokenizer_spells_the_text(tmp_path, vocabularies, name):
    """The build in use refuses these names, so there are no ids to compare with."""
    fields = vocabularies[PRE_TOKENIZERS[name].byte_level]
    backend = open_gguf(gguf_files.write(tmp_path / "a", pre=name, **fields), Assumptions())
    text = "cat's,2024\u4e2d"
    assert backend.decode(backend.encode(text, False).tolist(), True) == text


def phi_3():
    fields = gguf_files.converted_sentencepiece("mistral")
    added = {"<|endoftext|>": 3, "<|user|>": 3, "[PAD]": 2, "[INST]": 4, "\n\n": 4, "▁<PRE>": 4}
    return fields | {
        "name": "Phi3",
        "tokens": [*fields["tokens"], *added],
        "token_type": [*fields["token_type"], *added.values()],
        "scores": fields["scores"] + [-1000.0] * len(added),
    }


def mpt():
    fields = gguf_files.converted_bpe("gpt2", "mpt")
    spaces = [" " * count for count in range(24, 1, -1)]
    return fields | {
        "tokens": fields["tokens"] + spaces,
        "token_type": fields["token_type"] + [gguf_files.USER_DEFINED] * len(spaces),
    }


REAL = {
    "bert": gguf_files.converted_bert,
    "mpt": mpt,
    "phi-3": phi_3,
    "smollm2": lambda: gguf_files.converted_bpe("smollm2", "smollm"),
    "no-pre": lambda: gguf_files.converted_bpe("gpt2", None) | {"token_type": None},
    "no-scores": lambda: gguf_files.converted_sentencepiece("mistral") | {"scores": None},
    "t5": lambda: gguf_files.converted_sentencepiece("t5-spm"),
}


@pytest.mark.parametrize("name", REAL)
def test_a_real_vocabulary(tmp_path, name):
    check_agreement(gguf_files.write(tmp_path / "model.gguf", **REAL[name]()))
