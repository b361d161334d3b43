"""An opened tokenizer, with its name and its origin."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokviz.formats import config_files
from tokviz.formats.assumptions import Assumption, Assumptions, describe
from tokviz.formats.detect import CUSTOMARY_NAMES, EXPECTED, Content, contents, tokenizer_files
from tokviz.formats.engines.auto_tokenizer import open_auto_tokenizer
from tokviz.formats.engines.command import open_command
from tokviz.formats.flavor import Flavor, read_meta
from tokviz.formats.opening import open_file
from tokviz.formats.raw_bytes import RawBytes
from tokviz.loading.display_names import command_name, short_name
from tokviz.loading.spec import BYTES, TRANSFORMERS, TokenizerSpec
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined

KEPT_OPEN = 8


@dataclass(frozen=True)
class TokenizerHandle:
    """Travels between processes without its backend, which is opened again where it is used."""

    name: str
    spec: TokenizerSpec
    file_stamps: tuple[object, ...]
    info: TokenizerInfo = field(compare=False)
    file: Path | None = None
    """The file that was read."""
    size: int = 0
    assumptions: tuple[Assumption, ...] = ()
    _backend: Backend | None = field(default=None, compare=False)

    @property
    def backend(self) -> Backend:
        if self._backend:
            return self._backend
        here = open_cached(self.spec, self.file_stamps)
        if here.size != self.size:
            raise TokvizError(
                f"{self.origin}: it is no longer the file that was opened. Run again."
            )
        return here.backend

    @property
    def is_open(self) -> bool:
        return self._backend is not None

    @property
    def origin(self) -> str:
        return str(self.file or self.name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_backend": None}


@lru_cache(maxsize=KEPT_OPEN)
def open_cached(spec: TokenizerSpec, file_stamps: tuple[object, ...]) -> TokenizerHandle:
    with workers.time_limit(workers.LOADING_SIZE):
        return open_spec(spec)


def open_spec(spec: TokenizerSpec) -> TokenizerHandle:
    file_stamps = spec.file_stamps()
    assume = Assumptions(dict(spec.assume))
    with confined(spec.roots):
        name, file, backend = _open(spec, assume)
    notices = [*describe(assume.made), *backend.info.notices]
    if file and spec.path and spec.path.is_dir():
        others = [other.name for other in tokenizer_files(spec.path) if other != file]
        if others:
            notices.insert(0, f"Read {file.name}. The directory also holds {', '.join(others)}.")
    info, size = replace(backend.info, notices=notices), file.stat().st_size if file else 0
    return TokenizerHandle(name, spec, file_stamps, info, file, size, tuple(assume.made), backend)


def _open(spec: TokenizerSpec, assume: Assumptions) -> tuple[str, Path | None, Backend]:
    path = spec.path
    if spec.command is not None:
        vocabulary = open_spec(spec.vocabulary) if spec.vocabulary else None
        assume.made += vocabulary.assumptions if vocabulary else ()
        spelling = (vocabulary.name, vocabulary.backend) if vocabulary else None
        return command_name(spec.command), None, open_command(spec.command, spelling)
    if path is None:
        return BYTES, None, RawBytes()
    if spec.transformers:
        backend = open_auto_tokenizer(path, lambda: open_spec(TokenizerSpec(path)).backend)
        return TRANSFORMERS + short_name(path), None, backend
    if not path.is_dir():
        return short_name(path), path, open_file(path, assume)
    if meta := read_meta(path):
        return meta.name, meta.model_file, Flavor(meta, open_file(meta.model_file, assume))
    if files := tokenizer_files(path):
        return short_name(path), files[0], open_file(files[0], assume)
    raise TokvizError(f"{path}: no tokenizer in this directory. {_nearest_miss(path)}")


def with_unique_names(handles: Sequence[TokenizerHandle]) -> list[TokenizerHandle]:
    """With the directory that differs, or else a number, added to names that occur twice."""
    named = []
    for number, handle in enumerate(handles, 1):
        twins = [other for other in handles if other.name == handle.name]
        if len(twins) > 1:
            paths = [twin.file.absolute().parts[::-1] if twin.file else () for twin in twins]
            levels = (parts for parts in zip(*paths, strict=False) if len(set(parts)) == len(twins))
            level = next(levels, None)
            mark = level[[*map(id, twins)].index(id(handle))][:24] if level else number
            handle = replace(handle, name=f"{handle.name} ({mark})")
        named.append(handle)
    return named


def _nearest_miss(directory: Path) -> str:
    """Why the likeliest file is no tokenizer, or else where to look."""
    parts = [file for file, kind in contents(directory).items() if kind is Content.MERGES]
    unnamed = [*directory.glob("*.json"), *directory.glob("*.model")]
    suspects = parts or [file for file in unnamed if file.name not in config_files.FILES]
    if len(suspects) == 1 and suspects[0].is_file():
        try:
            open_file(suspects[0], Assumptions())
        except TokvizError as error:
            return str(error)
    if broken := [name for name in CUSTOMARY_NAMES if (directory / name).is_symlink()]:
        return f"{broken[0]} is a link to a file that is gone. Download it again."
    if below := sorted({p.parent.name for n in CUSTOMARY_NAMES for p in directory.glob(f"*/{n}")}):
        return f"Name one of the directories in it: {', '.join(below[:10])}."
    if (directory / config_files.CONFIG).is_file():
        return f"It has {config_files.CONFIG}, but the vocabulary is missing. Add {EXPECTED}."
    return f"Expected {EXPECTED}."
