"""The reconstruction beside llama.cpp itself."""

import json
import random
import re
import subprocess
import sys

import pytest

import tokviz
from tests import gguf_files, llama_cpp
from tests.contract import TRAPS, check_contract
from tests.gguf_files import ALPHABET, BYTE, BYTES, CONTROL, NORMAL, UNKNOWN, UNUSED, USER_DEFINED
from tests.scale import scaled, thorough
from tokviz.formats.assumptions import Assumptions
from tokviz.formats.gguf.backend import open_gguf
from tokviz.formats.gguf.pre_tokenizers import LATER_NAMES, PRE_TOKENIZERS
from tokviz.formats.gguf.token_types import ALWAYS_SHOWN, CUSTOMARY_STOPS
from tokviz.model.piece import PieceKind

pytestmark = pytest.mark.slow

ATOMS = [
    *TRAPS,
    *"aAzZ09 \n\r\t'/.,$+<=>^`|~_-()[]@\\\x0b\x1c",
    *["'S", "'ll", "'RE", "123", "4567", "   ", "    ", "\n\n", "cat", "<sentinel:12>", "IMGIMGAZ"],
    *"\u0663\uff11\xc9\u01c5\u02b0\u3002\u3001\uff01\u2026\u201c\u3105\u30ab\u2003\u20ac",
    *"\ua7b5\uf900\U00020000\u9fb0\u0e01\u0e31\u200c\u3007\ue000\u09cb",
    *"\ua7cb\U00010d40\U0001fae9\u0897",  # New in Unicode 16.
]
TEXT = "".join(random.Random(0).choices(ATOMS, k=4000))
NAMES = {name: steps for name, steps in PRE_TOKENIZERS.items() if name not in LATER_NAMES}


@pytest.fixture(scope="module")
def vocabularies():
    return {flag: gguf_files.merging_everything([TEXT], flag) for flag in (True, False)}


def ask(files, texts, tokens=False):
    return llama_cpp.ask(gguf_files.llama_tokenize(), files, texts, tokens)


def check_agreement(files, texts, spans=False):
    """Compare the ids for each file that llama.cpp opens, and return how many those are."""
    answered = [pair for pair in zip(files, ask(files, texts), strict=True) if pair[1]]
    for file, answer in answered:
        tokenizer = tokviz.load(file)
        for text, ours, theirs in zip(
            texts, tokenizer.encode_batch(texts), answer["ids"], strict=True
        ):
            assert ours == theirs, (file.name, text[:200])
            if spans:
                check_contract(result := tokenizer.inspect(text))
                assert result.ids == theirs, (file.name, text)
    return len(answered)


def test_the_library_answers_as_the_program_does(tmp_path):
    fields = gguf_files.small_sentencepiece(["a", "<|im_end|>", "<|file_sep|>"])
    file = gguf_files.write(tmp_path / "model.gguf", **fields)
    command = [gguf_files.llama_tokenize(), "-m", file, "--stdin", "--ids", "--no-escape"]
    done = subprocess.run(command, input=TEXT.encode(), capture_output=True, check=True)
    [answer] = ask([file], [TEXT], tokens=True)
    assert answer["ids"] == [json.loads(done.stdout)]
    logged = [int(id) for id in re.findall(rb"EOG token += (\d+)", done.stderr)]
    assert answer["stops"] == logged == [2, 260, 261]


def test_each_pre_tokenizer(tmp_path, vocabularies):
    files = [
        gguf_files.write(tmp_path / name, pre=name, **vocabularies[pre.byte_level])
        for name, pre in NAMES.items()
    ]
    assert check_agreement(files, [TEXT]) == len(NAMES)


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
    file = gguf_files.write(tmp_path / "model.gguf", **REAL[name]())
    long_word, ties = "ab" * 1500, [" ".join(c * n for c in "#.-0a") for n in range(2, 30)]
    assert check_agreement([file], [TEXT, long_word, *ties]) == 1


@pytest.mark.parametrize(
    "kind", [thorough(kind) for kind in ("bert", "t5", "gpt-2", "llama3", "gpt-4o")]
)
def test_every_character(tmp_path, kind):
    codes = [*range(0xD800), *range(0xE000, 0x34000), *range(0x34000, sys.maxunicode, 97)]
    texts = ["".join(f"a{c}1{c}'s {c}" for c in map(chr, codes[n::500])) for n in range(500)]
    fields = REAL[kind]() if kind in REAL else gguf_files.merging_everything(texts) | {"pre": kind}
    if kind == "bert":  # With every character as a piece, an unknown word hides nothing.
        new = {f"{mark}{chr(code)}" for code in codes[1:] for mark in ("", "▁")} - {
            *fields["tokens"]
        }
        fields |= {"tokens": fields["tokens"] + sorted(new), "token_type": None}
    assert check_agreement([gguf_files.write(tmp_path / "model.gguf", **fields)], texts) == 1


UNITS = [*"aab#é  \n\n", "\t", "\xa0", "\u3000", "中", "A", "<mask>", "<s>", "[EMPTY_5]", "▁"]


def odd_file(kind, choice):
    """Return a small vocabulary with all the oddities that llama.cpp puts up with."""

    def words(units, count):
        return ["".join(choice.choices(units, k=choice.randint(2, 4))) for _ in range(count)]

    units = [*"aab#Ã©ĠĠĊ"] if kind in ("gpt-2", "llama3") else [*"aab#é▁▁\n"]
    atoms = ALPHABET if kind in ("gpt-2", "llama3") else units
    atoms = [atom for atom in atoms if choice.random() > 0.08]
    fields, made = {"model": kind}, words(units, 25)
    if kind not in ("llama", "t5", "bert"):
        symbols, merges = [*units], []
        for _ in range(25):
            merges.append(choice.choices(symbols, k=2))
            symbols.append("".join(merges[-1]))
        made = [s for s in symbols if s[1:] and choice.random() > 0.15] + made[:8] + ["\n" * 3]
        fields = {"model": "gpt2", "pre": kind, "merges": [" ".join(pair) for pair in merges]}
        fields["model"] = "gemma4" if kind == "gemma4" else "gpt2"
    types = dict.fromkeys(["<unk>", "<s>", "</s>", "<|endoftext|>", "<mask>"], CONTROL)
    types |= {"<unk>": UNKNOWN, "": choice.choice([NORMAL, CONTROL])}
    types |= {token: choice.choice([NORMAL] * 9 + [UNUSED]) for token in [*atoms, *made]}
    added = words([*"ab#é \nA"], choice.choice([0, 3, 30]))
    types |= {token: choice.choice([CONTROL, USER_DEFINED]) for token in added}
    if kind in ("llama", "gemma4"):
        types |= dict.fromkeys(BYTES[: choice.choice([256, 256, 240])], BYTE)
    types |= {f"[PAD{n}]": UNUSED for n in range(104)}  # For WordPiece's default ids.
    fields |= {"tokens": [*types], "token_type": [*types.values()], "unknown_token_id": 0}
    fields |= {"bos_token_id": 1, "seperator_token_id": 2, "eos_token_id": choice.choice([2, 9999])}
    fields |= {"scores": [-choice.randint(1, 12) * 0.7 for _ in types]}
    for flag in ("add_bos_token", "add_space_prefix", "remove_extra_whitespaces"):
        fields[flag] = choice.choice([None, True, False])
    architecture = choice.choice(["llama", "llama", "nomic-bert-moe"])
    return fields | {"name": choice.choice(["a", "Phi-3"]), "architecture": architecture}


@pytest.mark.parametrize("kind", ["gpt-2", "llama3", "gemma4", "llama", "t5", "bert"])
def test_odd_vocabularies(tmp_path, kind):
    choice, count = random.Random(kind), scaled(6, 200)
    files = [gguf_files.write(tmp_path / str(n), **odd_file(kind, choice)) for n in range(count)]
    texts = ["".join(choice.choices(UNITS, k=choice.randint(0, 12))) for _ in range(scaled(40, 80))]
    assert check_agreement(files, [*texts, "a\n\n\nb"], spans=True) == count


def test_stop_ids_and_types(tmp_path):
    others = ["<|eot|>", "[e~[", "<|ifm|im_end|>", "<|user|>", "<|fim_prefix|>", "<PRE>", "<SUF>"]
    spellings, choice, files = (
        sorted({*CUSTOMARY_STOPS, *ALWAYS_SHOWN, *others}),
        random.Random(0),
        [],
    )
    roles = ["eos", "eot", "eom", "fim_pre", "fim_pad", "fim_rep", "fim_sep", "suffix"]
    for number in range(scaled(40, 1000)):
        tokens = [*ALPHABET, *choice.sample(spellings, choice.randint(0, len(spellings)))]
        types = [NORMAL] * 256 + choice.choices(
            [NORMAL, CONTROL, USER_DEFINED], k=len(tokens) - 256
        )
        ids = {f"{r}_token_id": choice.randrange(250, 310) for r in choice.sample(roles, 3)}
        model = choice.choice(["gpt2", "llama", "t5", "bert"])
        fields = {"model": model, "tokens": tokens, "token_type": types, "merges": ["a b"]}
        files.append(gguf_files.write(tmp_path / str(number), **fields, **ids))
    kinds = {PieceKind.SPECIAL: llama_cpp.CONTROL, PieceKind.ADDED: llama_cpp.USER_DEFINED}
    for file, answer in zip(files, ask(files, [], tokens=True), strict=True):
        backend = open_gguf(file, Assumptions())
        assert backend.info.stop_ids == answer["stops"]
        theirs = [
            bits & llama_cpp.CONTROL or bits & llama_cpp.USER_DEFINED
            for bits in answer["attributes"]
        ]
        assert [kinds.get(piece.kind, 0) for piece in backend.pieces] == theirs
