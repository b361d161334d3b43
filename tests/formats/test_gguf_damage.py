"""A bad GGUF file is refused with its name, the cause and a remedy."""

import os
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.gguf_files import TINY, check_refused_or_working, write
from tokviz.formats.assumptions import Assumptions
from tokviz.formats.gguf.backend import open_gguf
from tokviz.runtime.errors import TokvizError

FLOAT, STRING, ARRAY = 6, 8, 9


def start(keys=1, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, 0, keys)


def key(kind):
    return struct.pack("<QcI", 1, b"k", kind)


def array(kind, count):
    return struct.pack("<IQ", kind, count)


def refusal(path):
    with pytest.raises(TokvizError) as caught:
        open_gguf(path, Assumptions())
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


STRUCTURES = {
    "not a GGUF file": b"GGML",
    "version 1 is not supported": start(version=1),
    "version 4 is not supported": start(version=4),
    "claims 9,223,372,036,854,775,808 values": start(keys=2**63),
    "'' occurs twice": start(keys=2),
    "unknown value type 13": start() + key(13),
    "cut short, ending within 'k'": start() + key(STRING) + struct.pack("<Q", 2**64 - 1),
    "'k' runs past the limit of 200 MB": start() + key(ARRAY) + array(FLOAT, 10**9),
    "claims 1,000,000,000 strings": start() + key(ARRAY) + array(STRING, 10**9),
    "claims 1,000,000 values": start() + key(ARRAY) + array(ARRAY, 10**6),
    "nests lists over 8 deep": start() + key(ARRAY) + array(ARRAY, 1) * 5000,
}


@pytest.mark.parametrize("cause", STRUCTURES)
def test_a_bad_structure_in_a_large_file(tmp_path, cause):
    file = tmp_path / "model.gguf"
    file.write_bytes(STRUCTURES[cause])
    os.truncate(file, 10**10)
    try:
        assert cause in refusal(file)
    finally:
        file.unlink()


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        ("bpe", {"model": None}, "holds no vocabulary"),
        ("bpe", {"model": None, "other": {"split.no": 2}}, "part 3 of a split model"),
        ("bpe", {"model": "rwkv"}, "of the kind 'rwkv'"),
        ("bpe", {"model": 7}, "model is not a string"),
        ("bpe", {"tokens": None}, "tokens is missing"),
        ("bpe", {"tokens": [1, 2]}, "tokens is not a list of strings"),
        ("bpe", {"tokens": [["a"], ["b"]]}, "tokens is not a list of strings"),
        ("bpe", {"tokens": ["a" * 5000]}, "a token has 5,000 characters"),
        ("bpe", {"merges": None}, "merges is missing"),
        ("bpe", {"token_type": [1]}, "token_type has 1 entries for 8 tokens"),
        ("bpe", {"token_type": [1.0] * 8}, "token_type is not a list of whole numbers"),
        ("bpe", {"bos_token_id": 8}, "the BOS token, but none is named"),
        ("bpe", {"bos_token_id": "<s>"}, "bos_token_id is not a whole number"),
        ("bpe", {"bos_token_id": None}, "the BOS token, but none is named"),
        ("bpe", {"add_bos_token": "yes"}, "add_bos_token is not true or false"),
        ("sentencepiece", {"scores": ["high"] * 8}, "scores is not a list of numbers"),
        ("wordpiece", {"unknown_token_id": None}, "names no usable token"),
        ("unigram", {"precompiled_charsmap": b"\xff" * 9}, "damaged"),
    ],
)
def test_a_bad_vocabulary(tmp_path, kind, changes, cause):
    assert cause in refusal(write(tmp_path / "model.gguf", **TINY[kind] | changes))


def test_a_cut_anywhere(tmp_path):
    file = write(tmp_path / "model.gguf", **TINY["bpe"])
    for size in reversed(range(len(file.read_bytes().rstrip(b"\0")))):
        os.truncate(file, size)
        assert "cut short" in refusal(file)


@pytest.mark.parametrize("kind", TINY)
@given(data=st.data())
def test_changed_bytes_are_refused_or_harmless(tmp_path, kind, data):
    file = write(tmp_path / "model.gguf", **TINY[kind])
    content = bytearray(file.read_bytes())
    changes = st.tuples(st.integers(0, len(content) - 1), st.integers(0, 255))
    for at, byte in data.draw(st.lists(changes, min_size=1, max_size=2)):
        content[at] = byte
    file.write_bytes(content)
    check_refused_or_working(file)
