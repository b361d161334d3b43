"""Regressions that people reported, each as one change to a published tokenizer."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2
from tokenizers import Tokenizer

from tests import real, slow
from tests.abridging import abridge
from tests.scale import THOROUGH

METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": False}
WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def definition(name, whole=THOROUGH):
    """Return a published `tokenizer.json`, parsed. Unless it must be `whole`, it is abridged."""
    slow.require_mark(f"the published tokenizer {name}")
    return json.loads(_serialized(name, whole))


@cache
def _serialized(name, whole):
    if name == "mistral-json":
        text = mistral_json()
    elif name in real.NAMES:
        text = real.path(name).read_text(encoding="utf-8")
    else:
        text = Path(huggingface_hub.hf_hub_download(name, "tokenizer.json")).read_text("utf-8")
    if not whole:
        abridge(tree := json.loads(text))
        text = json.dumps(tree)
    return Tokenizer.from_str(text).to_str()


def proto(name="mistral"):
    return sentencepiece_model_pb2.ModelProto.FromString(real.path(name).read_bytes())


@cache
def mistral_json():
    ids = {entry.piece: id for id, entry in enumerate(proto().pieces)}
    scores = {entry.piece: entry.score for entry in proto().pieces}
    merges = [
        [p[:n], p[n:]] for p in ids for n in range(1, len(p)) if p[:n] in ids and p[n:] in ids
    ]
    merges.sort(key=lambda m: (-scores[m[0] + m[1]], len(m[0] + m[1]), -len(m[0])))
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    spaces = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    decoders = [spaces, {"type": "ByteFallback"}, {"type": "Fuse"}, strip]
    model = {"type": "BPE", "unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    return json.dumps(
        {
            "added_tokens": [
                {"id": ids[p], "content": p, "special": True} | flags for p in [*ids][:3]
            ],
            "pre_tokenizer": METASPACE,
            "decoder": {"type": "Sequence", "decoders": decoders},
            "model": model | {"vocab": ids, "merges": merges},
        }
    )


def save(value, file):
    is_json = isinstance(value, dict)
    file.write_bytes(json.dumps(value).encode() if is_json else value.SerializeToString())
    return file


def native(file):
    """Return the library's own function from a text to its ids and their decoding."""
    if file.read_bytes()[:1] == b"{":
        tokenizer = Tokenizer.from_file(str(file))
        return lambda text: (ids := tokenizer.encode(text).ids, tokenizer.decode(ids))
    processor = SentencePieceProcessor(model_file=str(file))
    return lambda text: (ids := processor.encode(text), processor.decode(ids))


def token(tree, content):
    return next(entry for entry in tree["added_tokens"] if entry["content"] == content)


def split_gpt2(whole):
    tree = definition("gpt2", whole)
    split = {"type": "Split", "pattern": {"Regex": WORDS}, "behavior": "Isolated", "invert": False}
    steps = [split, tree["pre_tokenizer"] | {"use_regex": False}]
    return tree | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}


def add_bos(tree):
    single = [
        {"SpecialToken": {"id": "<s>", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    ]
    tokens = {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}}
    tree["post_processor"] = {"type": "TemplateProcessing", "single": single}
    tree["post_processor"] |= {"pair": single, "special_tokens": tokens}


def shift_ids(tree):
    vocabulary = tree["model"]["vocab"]
    tree["model"]["vocab"] = {piece: id + (id >= 2500) for piece, id in vocabulary.items()}


class Row(NamedTuple):
    base: str | Callable
    change: Callable
    stage: str
    differs_on: str
    says: str

    def files(self, folder, whole=THOROUGH):
        tree = definition(self.base, whole) if isinstance(self.base, str) else self.base(whole)
        old = save(tree, folder / "old")
        self.change(tree)
        return old, save(tree, folder / "new")


CUT = {"direction": "Right", "max_length": 64, "strategy": "LongestFirst", "stride": 0}
ROWS = {
    "rstrip": Row(
        "smollm2",
        lambda tree: token(tree, "<|im_end|>").update(rstrip=True),
        "added_tokens",
        "Hi<|im_end|>\n<|im_start|>user",
        "<|im_end|> now has rstrip on",
    ),
    "timestamps": Row(
        "whisper",
        lambda t: t.update(added_tokens=[a for a in t["added_tokens"] if "." not in a["content"]]),
        "added_tokens",
        "<|0.00|>Hello",
        "1,501 added tokens were removed",
    ),
    "accents": Row(
        "google-bert/bert-base-multilingual-cased",
        lambda tree: tree["normalizer"].update(strip_accents=True),
        "normalizer",
        "a naïve café",
        "strip_accents",
    ),
    "white space": Row(
        lambda _: proto(),
        lambda model: setattr(model.normalizer_spec, "remove_extra_whitespaces", True),
        "normalizer",
        "if x:\n    return  1",
        "remove_extra_whitespaces was switched on",
    ),
    "regex": Row(
        split_gpt2,
        lambda tree: tree["pre_tokenizer"]["pretokenizers"][0].update(
            pattern={"Regex": WORDS.replace("{1,3}", "+")}
        ),
        "pre_tokenizer",
        "Order 650841823",
        r"“\p{N}+” where it had “\p{N}{1,3}”",
    ),
    "digits": Row(
        "smollm2",
        lambda tree: tree["pre_tokenizer"]["pretokenizers"].pop(0),
        "pre_tokenizer",
        "total:   42",
        "Digits",
    ),
    "prepend": Row(
        "mistral-json",
        lambda tree: tree["pre_tokenizer"].update(prepend_scheme="first"),
        "pre_tokenizer",
        "<s>Hello</s>world",
        "prepend_scheme went from “always” to “first”",
    ),
    "last merge": Row(
        "gpt2",
        lambda tree: tree["model"]["merges"].pop(),
        "model",
        "She gazed out.",
        "The merge Ġg + azed (rank 49999) was removed.",
    ),
    "template": Row("mistral-json", add_bos, "post_processor", "<s>[INST] Hi [/INST]", "“<s> …”"),
    "truncation": Row(
        "smollm2", lambda tree: tree.update(truncation=CUT), "post_processor", "a " * 70, "64"
    ),
    "decoder": Row(
        "gpt2",
        lambda tree: tree.update(decoder=METASPACE),
        "decoder",
        "café au lait\n",
        "Metaspace",
    ),
    "ids": Row("bert", shift_ids, "ids", "the aardvark and the zebra", "ids +1 from 2500"),
}
