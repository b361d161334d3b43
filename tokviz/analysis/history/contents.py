"""Tell, without opening them, that two model folders hold the same tokenizer and settings."""

import hashlib
import json
from dataclasses import replace
from functools import lru_cache
from io import BufferedReader
from pathlib import Path
from typing import cast

from tokviz.analysis.diff.folder.keys import NO_EFFECT
from tokviz.formats.config_files import config_paths, read_config_files
from tokviz.formats.folder_files import is_harmless, walk
from tokviz.loading.inventory import keys_beside
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import Stamp, confined, open_binary, stamp


def contents(spec: TokenizerSpec) -> object | None:
    """Return a value that is equal only for specs that hold the same tokenizer and other files.

    None if that cannot be told from the files: for an engine, or a GGUF file with its weights.
    """
    if spec.path is None or spec.transformers:
        return None
    folder = spec.path if spec.path.is_dir() else spec.path.parent
    with confined(spec.roots):
        config_files = read_config_files(folder)
        further = keys_beside(spec.path, config_files)
        others = [folder / name for name in walk(folder)] if folder == spec.path else []
        own = replace(spec, adapter=None).files()  # An adapter's are in `listed`.
        files = {*own, *others} - {*config_paths(folder), *(folder / n for n in further)}
        digests = {str(f.relative_to(folder)): _digest(f, stamp(f)) for f in files if f.exists()}
    if config_files.errors or None in digests.values() or "" in dict(spec.listed).values():
        return None
    # Each save writes its own path and version into these.
    settings = {
        name: {key: value for key, value in keys.items() if key not in NO_EFFECT}
        for name, keys in config_files.files.items()
    }
    named_file = None if folder == spec.path else spec.path.name
    listed = {n: id for n, id in spec.listed if not is_harmless(n) and not (folder / n).exists()}
    return named_file, digests, listed, json.dumps([settings, further]), spec.assume


@lru_cache(maxsize=4 * limits.VERSIONS)
def _digest(file: Path, file_stamp: Stamp) -> bytes | None:
    if not file_stamp or file_stamp[0] > limits.TOKENIZER_FILE_BYTES:
        return None
    try:
        with open_binary(file) as stream:
            return hashlib.file_digest(cast(BufferedReader, stream), "sha256").digest()
    except TokvizError:
        return None
