"""Read a directory that tokviz wrote, as other programs do."""

import json
from functools import lru_cache

from tokenizers import Tokenizer

from tests import real, transformers_4

TEXTS = [
    "The total is 1,234.50, isn't it?",
    "Հայերեն տեքստ և привет",
    "नमस्ते दुनिया",
    "مرحبا بالعالم 🦙",
]
ROLES = ("bos", "eos", "pad")


def contents(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def auto_tokenizer(folder):
    """Return transformers' tokenizer, loaded once while the files stay the same. Do not edit it."""
    stamps = frozenset((path, path.stat().st_ctime_ns) for path in folder.iterdir())
    return _load_once(folder, stamps)


@lru_cache(maxsize=4)
def _load_once(folder, _version):
    return real.auto_tokenizer(folder)


def auto_ids(folder, texts):
    return auto_tokenizer(folder)(texts, add_special_tokens=False).input_ids


def roles(folder):
    tokenizer = auto_tokenizer(folder)
    return {role: getattr(tokenizer, f"{role}_token_id") for role in ROLES}


def role_ids(tokenizer):
    """Return what `roles` does, of a tokenizer that tokviz loaded."""
    return {role: getattr(tokenizer._handle.info, role) for role in ROLES}


def stored(folder, name="tokenizer.json"):
    return json.loads((folder / name).read_bytes())


def native_ids(folder, texts, specials=False):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return [tokenizer.encode(text, add_special_tokens=specials).ids for text in texts]


def check_alike_in_transformers_4(folder, texts):
    assert transformers_4.ids(folder, texts) == auto_tokenizer(folder)(texts).input_ids
