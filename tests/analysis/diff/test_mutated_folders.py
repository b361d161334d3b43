"""Change each key of a folder in turn. If transformers then behaves otherwise, it is not identical.

The usual profile tries a seeded sample of the changes, and the thorough one all.
"""

import json
import random
import re
import shutil

import pytest

import tokviz
from tests import real
from tests.folders import chat_model, sentencepiece_files, write
from tests.scale import scaled
from tokviz.runtime.errors import TokvizError

pytestmark = pytest.mark.slow

CONFIG = "tokenizer_config.json"
ARCHITECTURE = re.compile("hidden_|initializer|attention_heads|rope|dtype")
PIECES = 2000
TEXT = " Héllo  World's 123 . 中文 <new> \n"
CHAT = [{"role": "user", "content": TEXT}, {"role": "assistant", "content": "<|im_end|> a"}]
FLAGS = (
    *("add_bos_token", "add_eos_token", "add_prefix_space", "do_lower_case", "legacy", "from_slow"),
    *("split_special_tokens", "clean_up_tokenization_spaces", "strip_accents", "trim_offsets"),
    *("tokenize_chinese_chars", "do_basic_tokenize", "fix_mistral_regex", "use_fast", "is_local"),
    *("sanitize_control_tokens", "spaces_between_special_tokens", "use_default_system_prompt"),
)
NEW_KEYS = [
    *((flag, value) for flag in FLAGS for value in (True, False)),
    *((key, "<new>") for key in ("bos_token", "sep_token", "mask_token", "image_token")),
    *((key, ["<new>"]) for key in ("additional_special_tokens", "extra_special_tokens")),
    *(
        (key, {"x_token": "<new>"})
        for key in ("extra_special_tokens", "model_specific_special_tokens")
    ),
    *((key, "left") for key in ("padding_side", "truncation_side")),
    *((key, "other.json") for key in ("tokenizer_file", "vocab_file", "merges_file")),
    *[("max_len", 5), ("model_input_names", ["input_ids"]), ("backend", "sentencepiece")],
    *[("errors", "strict"), ("name_or_path", "mistralai/Mistral-7B-v0.1"), ("chat_template", "a")],
]


def published(repository):
    """Return a repository's JSON files, with its vocabulary cut short for speed."""
    paths = sorted(real.directory(repository).glob("*.json"))
    files = {
        path.name: json.loads(path.read_bytes()) for path in paths if path.name != "vocab.json"
    }
    model = files["tokenizer.json"]["model"]
    model["vocab"] = {piece: id for piece, id in model["vocab"].items() if id < PIECES}
    if "merges" in model:
        pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
        model["merges"] = [p for p in pairs if all(x in model["vocab"] for x in (*p, "".join(p)))]
    return files


def older_llama():
    files = sentencepiece_files("LlamaTokenizer", "llama", "tokenizer.model")
    roles = {"bos_token": "<s>", "eos_token": {"content": "</s>", "lstrip": False}}
    roles |= {"additional_special_tokens": ["<a>", "<b>"]}
    files[CONFIG] |= {"add_bos_token": True, "legacy": False, "model_max_length": 16}
    added = {"<a>": 600, "<b>": 601}
    return files | {"special_tokens_map.json": roles, "added_tokens.json": added}


FOLDERS = {
    "SmolLM2": lambda: published("HuggingFaceTB/SmolLM2-135M-Instruct"),
    "MiniLM": lambda: published("sentence-transformers/all-MiniLM-L6-v2"),
    "an older Llama": older_llama,
    "named tokens": lambda: chat_model(
        tokenizer_class="PreTrainedTokenizerFast", extra_special_tokens={"image_token": "<image>"}
    ),
}


def other_values(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value + 1]
    return ["<new>", None] if isinstance(value, str) else [None if value is not None else "a"]


def mutants(value, path=()):
    """Yield the place of each change, and a copy of the JSON with that one change."""
    for other in other_values(value) if path else ():
        yield (*path, other), other
    if isinstance(value, dict | list) and path[-1:] not in (("vocab",), ("merges",)):
        keys = [*value] if isinstance(value, dict) else range(len(value))
        # The entries of a list of tokens are all alike.
        for key in keys if len(path) != 1 or "token" not in path[0] else keys[-2:]:
            without = value.copy()
            del without[key]
            yield (*path, key, "deleted"), without
            for place, other in mutants(value[key], (*path, key)):
                copy = value.copy()
                copy[key] = other
                yield place, copy


def changed_folders(files):
    for name, content in files.items():
        if isinstance(content, dict):
            yield from (((name, *place), {name: other}) for place, other in mutants(content))
            yield (name, "deleted"), {name: None}
    yield from (((key, value), {CONFIG: files[CONFIG] | {key: value}}) for key, value in NEW_KEYS)


def behaviour(folder):
    """Return all that transformers does with the folder's tokens, or that it fails."""
    from transformers import GenerationConfig

    def attempt(call):
        try:
            return call()
        except Exception:
            return "fails"

    def generation():
        if (folder / "generation_config.json").exists():
            return GenerationConfig.from_pretrained(folder).to_dict()
        return GenerationConfig.from_dict(
            json.loads((folder / "config.json").read_bytes())
        ).to_dict()

    tokenizer = attempt(lambda: real.auto_tokenizer(folder))
    if isinstance(tokenizer, str):
        return tokenizer
    texts = [
        TEXT,
        TEXT * 600,
        *(f"a {token} b{token}c {token.upper()}" for token in tokenizer.get_added_vocab()),
    ]
    stops = attempt(generation)
    return [
        len(tokenizer),
        {name: str(token) for name, token in tokenizer.special_tokens_map.items()},
        attempt(lambda: dict(tokenizer(texts[:1] + texts[2:]))),
        attempt(lambda: dict(tokenizer(texts[:2], truncation=True, padding=True))),
        attempt(lambda: dict(tokenizer(TEXT, TEXT, return_token_type_ids=True))),
        *(
            attempt(lambda s=skip: [tokenizer.decode(tokenizer.encode(t), s) for t in texts[::2]])
            for skip in (True, False)
        ),
        attempt(lambda: tokenizer.apply_chat_template(CHAT, return_dict=False)),
        stops if isinstance(stops, str) else {k: v for k, v in stops.items() if "token" in k},
    ]


@pytest.mark.parametrize("name", FOLDERS)
def test_what_transformers_notices_is_never_identical(name, tmp_path):
    files = FOLDERS[name]()
    original = write(tmp_path / "old", files)
    old, expected = tokviz.load(original), behaviour(original)
    assert expected != "fails"
    # The tokenizers library aborts the process on a prefix that a BPE's merges do not have.
    changes = [c for c in changed_folders(files) if "continuing_subword_prefix" not in c[0]]
    missed, noticed = [], 0
    for place, change in scaled(random.Random(name).sample(changes, 20), changes):
        shutil.rmtree(tmp_path / "new", ignore_errors=True)
        new = write(tmp_path / "new", files | change)
        found = behaviour(new)
        # transformers refuses an impossible architecture, which says nothing about tokens.
        if found == expected or (found == "fails" and ARCHITECTURE.search(str(place[:2]))):
            continue
        noticed += 1
        try:
            # With a text, the verdict is reached as ever, but no witness is sought.
            is_identical = tokviz.diff(old, new, text="a").verdict == "identical"
        except TokvizError:
            is_identical = False
        missed += [place] * is_identical
    print(f"{name}: transformers noticed {noticed} of {len(changes)} changes")
    assert noticed
    assert not missed, "\n".join(map(str, missed))
