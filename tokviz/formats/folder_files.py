"""The files of a model's folder besides its tokenizer and transformers' config files.

Other loaders tokenize by some of them, and some are code. Any other is known to be harmless, or
else gets digests by which two folders' copies can be told apart.

>>> [*map(is_harmless, ["model.safetensors", "checkpoint-5/vocab.txt", "vocab.txt", "vocab.bin"])]
[True, True, False, False]
"""

import codecs
import hashlib
import json
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath

from tokviz.formats.config_files import config_paths
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import (
    Stamp,
    decode_text,
    holds_weights,
    may_read,
    open_binary,
    read_file,
    stamp,
)
from tokviz.runtime.json_files import parse_object, read_object

LOADER_CONFIGS = (
    *("sentence_*_config.json", "config_sentence_transformers.json"),
    *("preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json"),
)
"""Patterns for the config files of sentence-transformers and of processors."""

ADAPTER_CONFIG = "adapter_config.json"
"""The file that makes a directory a PEFT adapter's, and names its base."""

Digests = tuple[str, ...]
"""Two files are the same if they share one. A file that could not be read has none."""

_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"
"""What git holds in the place of a large file."""
_MOST_ENTRIES = 500
_LARGEST_PARSED = 20_000_000
_HARMLESS_FOLDER = re.compile(
    r"(tmp-)?checkpoint[-_]?[0-9]+|global_step[0-9]+|runs|logs?|wandb|tensorboard|__pycache__"
)
_HARMLESS_FILE = re.compile(
    r"(readme|licen[cs]e|notice|copying|use_policy|citation)\b.*"
    r"|.*\.(md|rst|pdf|html|png|jpe?g|gif|svg|webp|mp4|wav|log|distcp|(bin|safetensors)\.index\.json)"
    r"|(trainer_state|(all|train|eval|test|predict)_results)\.json|trainer_log\.jsonl|latest"
    r"|training_args\.\w+|(optimizer|scheduler|scaler|rng_state|random_states)\w*\.\w+"
    r"|events\.out\.tfevents\..*|zero_to_fp32\.py|thumbs\.db|desktop\.ini"
)
_VOCABULARY = re.compile(r"tok(en|\.)|vocab|merges|piece|bpe|\.(spm|model)\b|dict\.txt", re.I)
_RELATIVE_IMPORT = re.compile(r"^\s*(?:from|import)\s+\.\s*(?:import\s+([\w, ]+)|(\w+))", re.M)


def loader_configs(directory: Path) -> list[Path]:
    """List the files that match `LOADER_CONFIGS`."""
    return sorted(file for pattern in LOADER_CONFIGS for file in directory.glob(pattern))


def code_files(directory: Path) -> list[Path]:
    """List the modules that an `auto_map` names, and those that they import relatively.

    A module is listed whether or not it exists. It is searched as text, and never run.
    """
    configs = [*config_paths(directory), *loader_configs(directory)]
    modules = [name for config in configs for name in _mapped_modules(config)]
    files: list[Path] = []
    while modules:
        if (file := directory / f"{modules.pop()}.py") not in files:
            files.append(file)
            with suppress(TokvizError):
                source = read_file(file).decode(errors="replace") if file.is_file() else ""
                imported = " ".join(map(" ".join, _RELATIVE_IMPORT.findall(source)))
                modules += re.findall(r"\w{1,200}", imported)
    return sorted(files)


def is_harmless(name: str) -> bool:
    """Tell by its relative path that a file is weights, a trainer's state, a log or for people."""
    path = PurePosixPath(name.lower())
    if any(part.startswith(".") for part in path.parts):
        return True
    is_weights = holds_weights(Path(path.name)) and path.suffix != ".gguf"
    return bool(
        any(map(_HARMLESS_FOLDER.fullmatch, path.parts[: None if name.endswith("/") else -1]))
        or _HARMLESS_FILE.fullmatch(path.name)
        or (is_weights and not may_hold_a_vocabulary(name))
    )


def may_hold_a_vocabulary(name: str) -> bool:
    """Tell by its name that a slow tokenizer, a converter or a server may tokenize by a file."""
    return bool(_VOCABULARY.search(name))


def walk(directory: Path) -> dict[str, Stamp]:
    """Return the stamp of each file that is not harmless, at any depth, by its relative path.

    A folder that is a link, cannot be read or has too many entries is listed as `NAME/`.
    """
    found: dict[str, Stamp] = {}
    folders, room = deque([""]), _MOST_ENTRIES
    while folders:
        prefix = folders.popleft()
        entries = [*_entries(directory, prefix, room)]
        room -= len(entries)
        for name, is_folder in entries:
            if is_folder:
                folders.append(name)
            else:
                found[name] = () if name.endswith("/") else stamp(directory / name)
    return found


def has_byte_order_mark(file: Path) -> bool:
    """Tell whether a file starts with one. tokviz skips it, and transformers does not."""
    with suppress(TokvizError), open_binary(file) as opened:
        return opened.read(3) == codecs.BOM_UTF8
    return False


def digests(file: Path, parse: bool = False) -> Digests:
    """Return each id that git can have for a file. `parse` adds one of JSON without its layout."""
    return _digests(file, stamp(file), parse) if file.is_file() and may_read(file) else ()


def _entries(directory: Path, prefix: str, room: int) -> Iterator[tuple[str, bool]]:
    """Yield each entry of a subfolder that is not harmless, and whether to enter it."""
    names: list[tuple[str, bool]] = []
    try:
        with os.scandir(directory / prefix) as entries:
            for entry in entries:
                name = prefix + entry.name + "/" * entry.is_dir()
                if not is_harmless(name):
                    names.append((name, entry.is_dir(follow_symlinks=False)))
                if len(names) > room:
                    break
    except OSError:
        room = -1
    yield from names if len(names) <= room else [(prefix or "./", False)]


@lru_cache(maxsize=20_000)
def _digests(file: Path, _: Stamp, parse: bool) -> Digests:
    try:
        data = read_file(file)
    except TokvizError:
        return ()
    pointer = _LFS_POINTER % (hashlib.sha256(data).hexdigest().encode(), len(data))
    on_the_hub = _git_id(data), _git_id(pointer)
    if b"\0" not in data:  # Text, which git and editors save in several ways.
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    found = [_git_id(data), *on_the_hub]
    if parse and file.suffix == ".json" and len(data) <= _LARGEST_PARSED:
        with suppress(TokvizError):
            content = json.dumps(parse_object(file, decode_text(data, file.name)), sort_keys=True)
            found.append("json:" + hashlib.sha256(content.encode()).hexdigest()[:32])
    return tuple(dict.fromkeys(found))


def _git_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def _mapped_modules(config: Path) -> list[str]:
    """Return the modules of this folder that a config's `auto_map` names, as in `module.Class`."""
    if not (config.name.endswith("config.json") and config.is_file()):
        return []
    try:
        content = read_object(config) if b"auto_map" in read_file(config) else {}
        return re.findall(r"'([\w-]{1,200})\.\w+'", repr(content.get("auto_map")))
    except TokvizError:
        return []
