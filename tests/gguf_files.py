"""GGUF files for tests, written by llama.cpp's own `gguf` package."""

import json
import os
import shutil
from collections import Counter
from itertools import pairwise

import gguf
import numpy as np
import pytest
from sentencepiece import sentencepiece_model_pb2
from tokenizers import pre_tokenizers

import tokviz
from tests import real, slow
from tokviz.analysis.diff.snapshots import checking, recording
from tokviz.corpus.reading import Corpus
from tokviz.formats.assumptions import Assumptions
from tokviz.formats.gguf.backend import open_gguf
from tokviz.formats.gguf.header import read_header
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.outputs import SNAPSHOT, Output

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]

_TYPES = [UNKNOWN, CONTROL, CONTROL, NORMAL, NORMAL, NORMAL, NORMAL, USER_DEFINED]
_MARKED = {"tokens": ["<unk>", "<s>", "</s>", "▁", "a", "b", "▁a", "<x>"], "token_type": _TYPES}
_IDS = {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "add_bos_token": True}
_SCORES = [0.0, 0.0, 0.0, -1.0, -2.0, -3.0, -0.5, 0.0]
TINY = {
    "bpe": {
        "model": "gpt2",
        "pre": "llama3",
        "tokens": ["<unk>", "<s>", "</s>", "Ġ", "a", "b", "ab", "<x>"],
        "token_type": _TYPES,
        "merges": ["a b"],
        **_IDS,
    },
    "marked-bpe": {"model": "gemma4", "merges": ["▁ a"], **_MARKED, **_IDS},
    "sentencepiece": {"name": "Phi3", "model": "llama", "scores": _SCORES, **_MARKED, **_IDS},
    "unigram": {"model": "t5", "scores": _SCORES, "add_space_prefix": True, **_MARKED, **_IDS},
    "wordpiece": {"model": "bert", "seperator_token_id": 2, **_MARKED, **_IDS},
}
"""A few hundred bytes of each kind, so that damage anywhere hits something that matters."""


def llama_tokenize():
    slow.require_mark("llama.cpp")
    program = shutil.which(os.environ.get("LLAMA_TOKENIZE", "llama-tokenize"))
    if program is None:
        pytest.skip("llama.cpp's llama-tokenize is neither in LLAMA_TOKENIZE nor on the PATH")
    return program


def check_refused_or_working(path):
    try:
        backend = open_gguf(path, Assumptions())
    except TokvizError as error:
        message = str(error)
    else:
        message = None
        text = "ab a<s> <x>é\n"
        ids = backend.encode(text, True).tolist()
        assert backend.encode_with_spans(text, True).ids.tolist() == ids
        assert all(0 <= id < backend.info.vocab_size for id in ids)
        everything = list(range(backend.info.vocab_size))
        assert [backend.piece_or_placeholder(id).id for id in everything] == everything
        "".join([backend.decode(everything, True), *backend.info.notices]).encode()
    assert message is None or message.encode().startswith(bytes(path))


def write(
    path,
    name="test",
    architecture="llama",
    big_endian=False,
    other=None,
    tensors=(),
    runs=False,
    **fields,
):
    """Each field is a key under `tokenizer.ggml.`; None leaves it out. `runs` adds weights."""
    order = gguf.GGUFEndian.BIG if big_endian else gguf.GGUFEndian.LITTLE
    writer = gguf.GGUFWriter(path, architecture, endianess=order)
    writer.add_name(name)
    values = {f"tokenizer.ggml.{key}": value for key, value in fields.items()} | (other or {})
    for key, value in values.items():
        if type(value) is int:
            writer.add_uint32(key, value)
        elif isinstance(value, bytes):
            writer.add_array(key, value)
        elif value is not None:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for tensor, array in dict(tensors).items():
        writer.add_tensor(tensor, array)
    if runs:
        _add_weights(writer, len(fields["tokens"]))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_weights(writer, rows, width=32):
    """Add a Llama of one layer with random weights, which is enough for a server to start."""
    writer.add_context_length(4096)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_head_count_kv(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    shapes = {"token_embd": (rows, width), "output_norm": width}
    shapes |= {f"blk.0.{name}_norm": width for name in ("attn", "ffn")}
    squares = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
    shapes |= {f"blk.0.{name}": (width, width) for name in squares}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", random.normal(0, 0.1, shape).astype(np.float32))


def small_bpe(merges=("a b", "ab c"), normal=(), user_defined=()):
    merged = dict.fromkeys(merge.replace(" ", "") for merge in merges)
    plain = [*ALPHABET, *merged, *normal]
    return {
        "model": "gpt2",
        "pre": "gpt-2",
        "tokens": ["<s>", "</s>", *plain, *user_defined],
        "token_type": [CONTROL] * 2 + [NORMAL] * len(plain) + [USER_DEFINED] * len(user_defined),
        "merges": list(merges),
        "bos_token_id": 0,
        "eos_token_id": 1,
    }


def small_sentencepiece(normal=("▁", "a", "b", "▁a", "ab"), user_defined=()):
    types = [UNKNOWN, CONTROL, CONTROL, *[BYTE] * 256, *[NORMAL] * len(normal)]
    tokens = ["<unk>", "<s>", "</s>", *BYTES, *normal, *user_defined]
    return {
        "model": "llama",
        "tokens": tokens,
        "token_type": types + [USER_DEFINED] * len(user_defined),
        "scores": [-float(id) for id in range(len(tokens))],
    }


def merging_everything(texts, byte_level=True):
    """Return a BPE that merges every adjacent pair in the texts, so a wrong cut changes the ids."""
    respell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str
    spelled = [respell(t)[0][0] if byte_level else t.replace(" ", "▁") for t in texts if t]
    atoms = ALPHABET if byte_level else [*BYTES, *sorted(set("".join(spelled)) - {"\0"})]
    pairs = Counter(pair for text in spelled for pair in pairwise(text) if "\0" not in pair)
    merges = [pair for pair, _ in pairs.most_common()]
    if ("Ġ", "Ġ") in pairs:
        merges.append(("ĠĠ", "Ġ"))
    # No merge makes these, so they show whether merges are ignored.
    whole = ["the", "The", "cat"]
    tokens = ["<s>", "</s>", *atoms, *map("".join, merges), *whole]
    return {
        "model": "gpt2",
        "tokens": tokens,
        "token_type": [CONTROL] * 2 + [NORMAL] * (len(tokens) - 2),
        "merges": [" ".join(pair) for pair in merges],
        "unknown_token_id": 0,
        "bos_token_id": 0,
        "eos_token_id": 1,
    }


def converted_bpe(name, pre):
    definition = json.loads(real.path(name).read_text(encoding="utf-8"))
    vocabulary, merges = definition["model"]["vocab"], definition["model"]["merges"]
    added = {token["id"] for token in definition["added_tokens"]}
    return {
        "model": "gpt2",
        "pre": pre,
        "tokens": sorted(vocabulary, key=vocabulary.get),
        "token_type": [CONTROL if id in added else NORMAL for id in range(len(vocabulary))],
        "merges": [merge if isinstance(merge, str) else " ".join(merge) for merge in merges],
    }


def converted_bert():
    vocabulary = json.loads(real.path("bert").read_text(encoding="utf-8"))["model"]["vocab"]
    pieces = sorted(vocabulary, key=vocabulary.get)

    def stored(piece):
        if piece.startswith("[") and piece.endswith("]"):
            return piece
        return piece[2:] if piece.startswith("##") else f"▁{piece}"

    specials = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}
    types = [CONTROL if piece in specials else NORMAL for piece in pieces]
    return {"model": "bert", "tokens": [*map(stored, pieces)], "token_type": types}


def converted_sentencepiece(name):
    return _from_sentencepiece(real.path(name))


def _from_sentencepiece(file):
    model = sentencepiece_model_pb2.ModelProto.FromString(file.read_bytes())
    fields = {
        "model": "llama",
        "tokens": [entry.piece for entry in model.pieces],
        "scores": [entry.score for entry in model.pieces],
        "token_type": [entry.type for entry in model.pieces],
    }
    if model.trainer_spec.model_type == model.trainer_spec.UNIGRAM:
        fields |= {
            "model": "t5",
            "unknown_token_id": model.trainer_spec.unk_id,
            "add_space_prefix": model.normalizer_spec.add_dummy_prefix,
            "remove_extra_whitespaces": model.normalizer_spec.remove_extra_whitespaces,
            "precompiled_charsmap": model.normalizer_spec.precompiled_charsmap,
        }
    return fields


def convert(folder, path, pre="gpt-2", padding=5, **changes):
    """Write a folder's tokenizer as llama.cpp's converter does. `changes` are as for `write`.

    The roles, the merges and the templates come from the converter's own `SpecialVocab`.
    """
    stated = gguf.SpecialVocab(folder, load_merges=True)
    if (folder / "tokenizer.model").exists():
        fields = _from_sentencepiece(folder / "tokenizer.model")
        fields["scores"] += [-10000.0] * padding
    else:
        fields = _from_json(folder / "tokenizer.json") | {
            "pre": pre,
            "merges": stated.merges or None,
        }
    size = len(fields["tokens"])
    fields["tokens"] += [f"[PAD{id}]" for id in range(size, size + padding)]
    fields["token_type"] += [UNUSED] * padding
    names = {"unk": "unknown", "sep": "seperator", "pad": "padding"}
    fields |= {
        f"{names.get(role, role)}_token_id": id for role, id in stated.special_token_ids.items()
    }
    fields |= {f"add_{role}_token": adds for role, adds in stated.add_special_token.items()}
    for token, kind in changes.pop("types", {}).items():
        fields["token_type"][fields["tokens"].index(token)] = kind
    fields["other"] = {"tokenizer.chat_template": stated.chat_template}
    return write(path, **fields | changes)


def _from_json(file):
    content = json.loads(file.read_text(encoding="utf-8"))
    added = {token["content"]: token for token in content["added_tokens"]}
    ids = content["model"]["vocab"] | {text: token["id"] for text, token in added.items()}
    tokens = sorted(ids, key=ids.get)

    def kind(text):
        if text not in added:
            return NORMAL
        return CONTROL if added[text]["special"] or text.startswith("<|") else USER_DEFINED

    types = [*map(kind, tokens)]
    if "merges" in content["model"]:
        return {"model": "gpt2", "tokens": tokens, "token_type": types}
    spelled = [t if kind(t) == CONTROL else t[2:] if t[:2] == "##" else f"▁{t}" for t in tokens]
    return {"model": "bert", "tokens": spelled, "token_type": types}


def read(path):
    """Return a file's keys as the arguments of `write`."""
    values = read_header(path).values
    fields = {"name": values.get("general.name", ""), "other": {}}
    for key, value in values.items():
        value = value.tolist() if hasattr(value, "tolist") else value
        if key.startswith("tokenizer.ggml."):
            fields[key.removeprefix("tokenizer.ggml.")] = value
        elif key.startswith("tokenizer."):
            fields["other"][key] = value
    return fields


def snapshot(name, out, text=None):
    """Write a snapshot of one text, or else of the probes, in this process."""
    corpus = None if text is None else Corpus(text=text)
    recording.record(tokviz.load(name)._handle, corpus, Output(out, SNAPSHOT))
    return out


def check(name, path):
    return checking.check(tokviz.load(name)._handle, path)
