"""Directories without a tokenizer.json, each with its native library as the reference."""

import base64
import json
import re

import tiktoken
from hypothesis import reject
from tiktoken_ext.openai_public import r50k_pat_str
from tokenizers import Tokenizer

from tests import real, zoo

PAIR = ("vocab.json", "merges.txt")
CONFIG = "tokenizer_config.json"
ROLES = "special_tokens_map.json"

FROM_HUB = {
    "gpt2-bare": ("gpt2", *PAIR, "config.json"),
    "roberta-bare": ("roberta", *PAIR, "config.json"),
    "bert-bare": ("google-bert/bert-base-cased", "vocab.txt", CONFIG, "config.json"),
    "mpnet-bare": ("sentence-transformers/all-mpnet-base-v2", "vocab.txt", CONFIG, ROLES),
    "ctc": ("facebook/wav2vec2-base-960h", "vocab.json", CONFIG, ROLES, "config.json"),
}
CLASSES = {"byt5": "ByT5Tokenizer", "perceiver": "PerceiverTokenizer", "qwen": "Qwen2Tokenizer"}
NAMES = [*FROM_HUB, *CLASSES, "clip", "ranks", "tekken"]


def gpt2_ranks():
    """Return GPT-2's vocabulary as tiktoken has it: from bytes to rank, with no special token."""
    # The byte-level alphabet spells the space and the unprintable bytes from U+0100 on.
    hidden = [b for b in range(256) if not chr(b).isprintable() or b == 32]
    table = {0x100 + number: byte for number, byte in enumerate(hidden)}
    vocabulary = Tokenizer.from_file(str(real.path("gpt2"))).get_vocab()
    return {p.translate(table).encode("latin-1"): id for p, id in vocabulary.items() if id < 50256}


def rank_lines(ranks):
    """Return the content of a tiktoken rank file."""
    ordered = sorted(ranks, key=ranks.get)
    return b"".join(b"%s %d\n" % (base64.b64encode(piece), ranks[piece]) for piece in ordered)


def build(name, folder):
    """Build one of `NAMES` in the folder. Return the path to load, and the reference: a function
    from a text and whether to add specials, to ids."""
    if name == "tekken":
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer  # Slow to import.

        file = real.MISTRAL_DATA / "tekken_240718.json"
        tekken = Tekkenizer.from_file(file)
        return file, lambda text, specials: tekken.encode(text, bos=False, eos=False)
    if name == "ranks":
        ranks, ends = gpt2_ranks(), {"<|endoftext|>": 50256}
        (folder / "tokenizer.model").write_bytes(rank_lines(ranks))
        encoding = tiktoken.Encoding(
            "", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens=ends
        )
        return folder, lambda text, specials: encoding.encode(text, allowed_special="all")
    if name in FROM_HUB:
        source, *files = FROM_HUB[name]
        real.copy(real.abridged(source) if source in real.HUB else source, folder, *files)
    elif name == "clip":
        ends = ["<|startoftext|>", "<|endoftext|>"]
        zoo.word_end(special_tokens=ends).model.save(str(folder))
        (folder / CONFIG).write_text(json.dumps({"tokenizer_class": "CLIPTokenizer"}))
    else:
        if name == "qwen":
            real.copy(real.abridged("gpt2"), folder, *PAIR)
        (folder / CONFIG).write_text(json.dumps({"tokenizer_class": CLASSES[name]}))
    native = real.auto_tokenizer(folder)

    def encode(text, specials):
        # Beside a token that strips, Python counts these four as white space and Rust does not.
        if name in ("ctc", "byt5") and re.search("[\x1c-\x1f]", text):
            reject()
        return native.encode(text, add_special_tokens=specials)

    return folder, encode
