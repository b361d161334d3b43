"""From a tokenizer's name, as users write it, to its backend."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tokviz.core.backend import Backend
from tokviz.core.errors import TokvizError
from tokviz.core.resources import DEMOS
from tokviz.formats import hub
from tokviz.formats.detect import CUSTOMARY_NAMES, EXPECTED, open_file, tokenizer_files
from tokviz.formats.flavor import Flavor, read_meta
from tokviz.formats.raw_bytes import RawBytes

BYTES = "bytes"


@dataclass(frozen=True)
class Source:
    name: str
    backend: Backend
    file: Path | None = None
    """The file that was read."""
    size: int = 0
    notices: tuple[str, ...] = ()


def demo_names() -> list[str]:
    return sorted(f"demo:{path.name}" for path in DEMOS.iterdir() if path.is_dir())


def locate(name: str) -> Path | None:
    """The file or directory that a name means, downloaded if need be. None for `bytes`."""
    if name == BYTES:
        return None
    if name.startswith("demo:"):
        if name not in demo_names():
            raise TokvizError(f"{name}: no such demo. There are {', '.join(demo_names())}.")
        return DEMOS / name.removeprefix("demo:")
    if name.startswith("hf:"):
        folder = hub.download(name.removeprefix("hf:"))
        if not folder.is_dir() or not tokenizer_files(folder):
            raise TokvizError(f"{name}: it has no tokenizer.json and no SentencePiece model.")
        return folder
    if not name.strip():
        raise TokvizError("The tokenizer's name is empty.")
    # Unlike their `Path` twins, these never raise on an odd name.
    path = os.path.expanduser(name)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        hint = f" For the Hugging Face Hub, write hf:{name}." * bool(hub.REPOSITORY.fullmatch(name))
        raise TokvizError(f"{name}: no such file or directory.{hint}")
    return Path(path)


def open_source(path: Path | None) -> Source:
    if path is None:
        return Source(BYTES, RawBytes())
    if not path.is_dir():
        return _read(short_name(path), path)
    files = tokenizer_files(path)
    if meta := read_meta(path):
        source = _read(meta.name, meta.model_file)
        source = replace(source, backend=Flavor(meta, source.backend))
    elif files:
        source = _read(short_name(path), files[0])
    else:
        raise TokvizError(f"{path}: no tokenizer in this directory. {_nearest_miss(path)}")
    if source.file and (others := [file.name for file in files if file != source.file]):
        notice = f"Read {source.file.name}. The directory also holds {', '.join(others)}."
        source = replace(source, notices=(notice,))
    return source


def short_name(path: Path) -> str:
    """`gpt2` for that model's directory or tokenizer.json, but `t5-small/spiece.model`."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  (`resolve` would follow a cache's symlinks)
    if path.is_dir():
        return (hub.cached_repository(path) or path.name).rpartition("/")[2]
    if path.name == CUSTOMARY_NAMES[0]:
        return short_name(path.parent)
    return f"{short_name(path.parent)}/{path.name}" if path.name in CUSTOMARY_NAMES else path.name


def tell_apart(sources: Sequence[Source]) -> list[Source]:
    """With the directory that differs, or else a number, added to names that occur twice."""
    named = []
    for number, source in enumerate(sources, 1):
        twins = [other for other in sources if other.name == source.name]
        if len(twins) > 1:
            paths = [twin.file.absolute().parts[::-1] if twin.file else () for twin in twins]
            levels = (parts for parts in zip(*paths, strict=False) if len(set(parts)) == len(twins))
            level = next(levels, None)
            mark = level[[*map(id, twins)].index(id(source))][:24] if level else number
            source = replace(source, name=f"{source.name} ({mark})")
        named.append(source)
    return named


def fingerprint(path: Path | None) -> tuple[object, ...]:
    """Changes whenever a file that `open_source` could read changes, without reading any."""
    if path is None:
        return ()
    try:
        with os.scandir(path if path.is_dir() else path.parent) as entries:
            states = [(e.name, e.stat()) for e in entries if _may_be_read(e.name, path)]
    except OSError as error:
        return (error.errno,)
    # No copy or checkout can preserve the change time, as it can the modification time.
    return tuple(sorted((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states))


def _read(name: str, file: Path) -> Source:
    backend = open_file(file)
    return Source(name, backend, file, file.stat().st_size)


def _may_be_read(name: str, path: Path) -> bool:
    return name == path.name or name.lower().endswith(".json") or ".model" in name.lower()


def _nearest_miss(directory: Path) -> str:
    """Why the likeliest file is no tokenizer, or else where to look."""
    unnamed = [*directory.glob("*.json"), *directory.glob("*.model")]
    if len(unnamed) == 1:
        try:
            open_file(unnamed[0])
        except TokvizError as error:
            return str(error)
    if below := sorted({p.parent.name for n in CUSTOMARY_NAMES for p in directory.glob(f"*/{n}")}):
        return f"Name one of the directories in it: {', '.join(below[:10])}."
    return f"Expected {EXPECTED}."
