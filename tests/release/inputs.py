"""The files that the recorded cases read: a small tokenizer of each format, and some corpora."""

import base64
import json
import shutil
from pathlib import Path

from tests import gguf_files

ROOT = Path(__file__).parents[2]
DEMOS = ROOT / "tokviz" / "demos"
STORED = Path(__file__).with_name("stored")

TEXT = "The naïve cat's ½ 🦙\r\n नमस्ते"
LINES = ["the cat sat", "a ½ <eos> b", "नमस्ते दुनिया", "Hello  World", "2024 the end"]
ENGINE = "import json, sys\nfor t in map(json.loads, sys.stdin): print({}, flush=True)\n"


def write_inputs(folder):
    for name, content in {**other_formats(), **edited_copies(), **corpora()}.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        path.write_text(text, encoding="utf-8", newline="")
    for kind, fields in gguf_files.TINY.items():
        gguf_files.write(folder / f"{kind}.gguf", **fields)
    shutil.copytree(STORED, folder / "stored")
    shutil.copytree(ROOT / "tests" / "building" / "trained-v1", folder / "trained-v1")
    shutil.copytree(DEMOS / "unigram", folder / "spm")


def demo_json(name, file="tokenizer.json"):
    return json.loads((DEMOS / name / file).read_bytes())


def other_formats():
    model = demo_json("yaml")["model"]
    merges = "#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in model["merges"])
    pieces = [bytes([byte]) for byte in range(256)] + [b"th", b"the", b" the", b"at", b"cat"]
    encoded = [base64.b64encode(piece).decode() for piece in pieces]
    sizes = {"default_vocab_size": len(pieces) + 20, "default_num_special_tokens": 20}
    word_pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "naive", "cat", "##s", "'", "s"]
    return {
        "merges/vocab.json": model["vocab"],
        "merges/merges.txt": merges,
        "wordpiece/vocab.txt": "\n".join(word_pieces) + "\n",
        "ctc/vocab.json": {p: id for id, p in enumerate(["<pad>", "<unk>", *"|Thecatn'"])},
        "byt5/tokenizer_config.json": {"tokenizer_class": "ByT5Tokenizer", "extra_ids": 2},
        "ranks/tokenizer.model": "".join(f"{p} {rank}\n" for rank, p in enumerate(encoded)),
        "tekken/tekken.json": {
            "config": {"pattern": r" ?\p{L}+|\s+|.", **sizes},
            "vocab": [{"rank": rank, "token_bytes": p} for rank, p in enumerate(encoded)],
        },
        "two/tokenizer.json": demo_json("yaml") | {"normalizer": {"type": "Lowercase"}},
        "two/vocab.json": model["vocab"],
        "two/merges.txt": merges,
        "two/tokenizer_config.json": {"pad_token": "<pad>", "do_lower_case": False},
        "lfs/tokenizer.json": "version https://git-lfs.github.com/spec/v1\n",
        "cut/tokenizer.json": json.dumps(demo_json("yaml"))[:300],
        "alone/vocab.json": model["vocab"],
        "empty/notes.md": "Nothing here.",
        "bytes.py": ENGINE.format("[*t.encode()]"),
        "shifted.py": ENGINE.format("[b + 3 for b in t.encode()]"),
    }


def edited_copies():
    """Copies of demo:chat, each with one kind of change that `diff` and `check` report."""
    files = {}

    def copy(name, **config):
        files[f"{name}/tokenizer_config.json"] = demo_json("chat", "tokenizer_config.json") | config
        return files.setdefault(f"{name}/tokenizer.json", demo_json("chat"))

    copy("same")
    copy("role", eos_token="<|im_start|>")
    copy("lowercase")["normalizer"] = {"type": "Lowercase"}
    copy("no-template")["post_processor"] = None
    copy("decoder")["decoder"] = {"type": "Metaspace", "replacement": "▁"}
    copy("dropout")["model"]["dropout"] = 0.1
    copy("rstrip")["added_tokens"][3]["rstrip"] = True
    copy("truncated")["truncation"] = {"max_length": 8, "strategy": "LongestFirst", "stride": 0}
    del copy("fewer-merges")["model"]["merges"][-9:]
    merges = copy("reordered")["model"]["merges"]
    merges.insert(40, merges.pop(0))
    ids = copy("swapped")["model"]["vocab"]
    ids["a"], ids["e"] = ids["e"], ids["a"]
    both = copy("two-changes")
    both["added_tokens"][3]["lstrip"] = True
    both["model"]["merges"].pop(0)
    return files


def corpora():
    rows = [{"body": line, "lang": "ab"[number % 2]} for number, line in enumerate(LINES[:4])]
    files = {
        "text.txt": "\ufeff" + TEXT,
        "lines.txt": "\n".join([*LINES, "a <|im_end|> b"]) + "\n",
        "rows.jsonl": "".join(json.dumps(row) + "\n" for row in rows),
        "rows.csv": "Title\r\nText;lang\r\n" + "".join(f"{line};=x\r\n" for line in LINES),
    }
    for code in ("eng_Latn", "hin_Deva"):
        text = (ROOT / "sample_texts" / "parallel" / f"{code}.txt").read_text(encoding="utf-8")
        files[f"parallel/{code}.txt"] = "".join(text.splitlines(keepends=True)[:8])
    return files
