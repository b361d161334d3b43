"""Tell a file's format from its content, and which files of a directory are tokenizers."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.file_format import FileFormat, TokenizerFile, json_body, read_head
from tokviz.formats.gguf.format import FORMAT as GGUF
from tokviz.formats.registry import FORMATS
from tokviz.model import config_files
from tokviz.runtime.errors import TokvizError, file_error
from tokviz.runtime.files import Stamp, holds_weights, may_read, stamp

EXPECTED = (
    "a tokenizer.json, a SentencePiece model, a vocab.json or vocab.txt, a rank file, "
    "a tekken.json or a GGUF file"
)
"""The common formats, for messages."""

CUSTOMARY_NAMES = {
    name: format
    for format in sorted(FORMATS, key=FORMATS.__getitem__)
    for name in format.file_names
}
"""Each usual file name with its format, the preferred first."""

FOR_TRANSFORMERS = "tokenizer.0.0.0.json"
"""A `tokenizer.json` that stands in for a format that transformers cannot read. That library takes
such a file if the config lists it and the version in its name is not above its own."""
STAND_INS = (FOR_TRANSFORMERS, "tokenizer.5.0.0.json")
"""With the name that stored directories have. tokviz prefers any other file to these."""

# Only the first file of a split GGUF model holds the tokenizer.
_LATER_GGUF_SHARD = re.compile(r"-(?!00001)[0-9]{5}-of-[0-9]{5}\.gguf$")
# A snapshot quotes a tokenizer's steps, and would pass for a `tokenizer.json`.
_SNAPSHOT_START = b'"tokviz_snapshot"'


def identify(head: bytes) -> FileFormat | None:
    """Return the format of a file that starts with these bytes, if any recognises them."""
    if json_body(head).startswith(_SNAPSHOT_START):
        return None
    return next((format for format in FORMATS if format.recognizes(head)), None)


def contents(directory: Path) -> dict[Path, FileFormat]:
    """Find the files that are tokenizers or parts of one, the preferred first."""
    try:
        files = sorted(path for path in directory.iterdir() if path.is_file())
    except OSError as error:
        raise file_error(f"{directory}: cannot be read", error) from error
    formats = {path: format for path in files if (format := _format_of(path))}
    name_order = {name: place for place, name in enumerate(CUSTOMARY_NAMES)}

    def preference(path: Path) -> tuple[int, ...]:
        name = path.name.lower()
        return (
            name != "tokenizer.json",
            name in STAND_INS,
            FORMATS[formats[path]],
            name_order.get(name, len(name_order)),
        )

    return {path: formats[path] for path in sorted(formats, key=preference)}


def tokenizer_files(directory: Path) -> list[Path]:
    """List the main file of each tokenizer in the directory, the preferred first."""
    formats = contents(directory)
    last_file = {format: path for path, format in formats.items()}
    return [
        path
        for path, format in formats.items()
        if format.part_of is None and (not format.one_per_directory or path == last_file[format])
    ]


def with_parts(path: Path) -> list[Path]:
    """List a file with its merges or its vocabulary, if it has such a part."""
    formats = contents(path.parent)
    own, files = formats.get(path), [path]
    parts = [f.name for f in formats.values() if own and own.name == f.part_of]
    for name in {*parts, *([own.part_of] if own and own.part_of else [])}:
        with suppress(TokvizError):  # Not every vocabulary has merges.
            files.append(TokenizerFile(path, Assumptions(), contents).companion(name).path)
    return files


def is_snapshot(path: Path) -> bool:
    """Tell whether `tokviz snapshot` wrote a file."""
    with suppress(TokvizError):
        return path.is_file() and json_body(read_head(path)).startswith(_SNAPSHOT_START)
    return False


def is_recognized(path: Path) -> bool:
    """Tell by its content alone whether a file is a tokenizer, or a part of one."""
    return _identify_file(path, stamp(path)) is not None


def is_model(path: Path) -> bool:
    """Tell whether a file holds a model's weights, as a GGUF file does beside its tokenizer."""
    return holds_weights(path) or _identify_file(path, stamp(path)) is GGUF


def _format_of(path: Path) -> FileFormat | None:
    """Go by the content. The name counts for a part of a tokenizer, and for a damaged file."""
    name = path.name.lower()
    if name.startswith(".") or name == config_files.ADDED or _LATER_GGUF_SHARD.search(name):
        return None
    by_suffix = (format for format in FORMATS if name.endswith(format.suffixes))
    by_name = CUSTOMARY_NAMES.get(name) or next(by_suffix, None)
    if (by_name and by_name.part_of) or not may_read(path):
        return by_name
    return _identify_file(path, stamp(path)) or by_name


@lru_cache(maxsize=20_000)
def _identify_file(path: Path, _: Stamp) -> FileFormat | None:
    """Read a file's start and identify it. The stamp keeps the cache from going stale."""
    try:
        return identify(read_head(path))
    except TokvizError:
        return None
