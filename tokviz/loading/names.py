"""Parse a tokenizer's name, as users write it, into a spec."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tokviz.formats.engines.servers.address import Address, names_a_server
from tokviz.formats.ranks.encodings import named_encoding, rank_file
from tokviz.loading import adapters, hub, hub_names
from tokviz.loading.spec import BYTES, EXEC, HUB, TIKTOKEN, TRANSFORMERS, TokenizerSpec
from tokviz.runtime import scratch
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.resources import DEMOS
from tokviz.runtime.wording import listing

Name = str | os.PathLike[str]

_ENCODINGS: dict[str, TokenizerSpec] = {}


def demo_names() -> list[str]:
    """List the names of the tokenizers that ship with tokviz."""
    return sorted(f"demo:{path.name}" for path in DEMOS.iterdir() if path.is_dir())


def full_name(name: str) -> str:
    """Write any name for a Hub model with `hf:`. Other names stay as they are."""
    reference = None if name == BYTES else hub_names.reference_in(name)
    return name if reference is None else HUB + reference


def as_path(path: Name) -> str:
    """Write a path so that it cannot be taken for any other kind of name."""
    return os.path.join(os.curdir, path)  # noqa: PTH118  (`Path` would drop the "./")


def settled(name: str) -> str:
    """Write a name so that it stays a path, and never means a Hub model, if the path goes."""
    is_path = name != BYTES and hub_names.is_bare(name) and full_name(name) == name
    return as_path(name) if is_path else name


def locate(name: Name, offline: bool = False, or_cached: bool = False) -> TokenizerSpec:
    """Find where the named tokenizer is, without opening or running it.

    A Hub name is downloaded; `hub.download` describes `offline` and `or_cached`. A path object is
    always a path, even to a directory called `bytes`. An adapter without tokenizer files is
    followed to its base.
    """
    download = partial(hub.download, offline=offline, or_cached=or_cached)
    return adapters.followed(locate_as_named(name, offline, or_cached), download)


def locate_as_named(name: Name, offline: bool = False, or_cached: bool = False) -> TokenizerSpec:
    """Find a name's own files, as `locate` does, but follow no adapter."""
    if not isinstance(name, str):
        name = as_path(name)
    if name == BYTES:
        return TokenizerSpec()
    if name.startswith(EXEC):
        return TokenizerSpec(command=name.removeprefix(EXEC))
    if names_a_server(name):
        return TokenizerSpec(server=Address.parse(name))
    if name.startswith(TIKTOKEN):
        return _named_encoding(name.removeprefix(TIKTOKEN), offline)
    if name.startswith(TRANSFORMERS):
        spec = _find_files(name.removeprefix(TRANSFORMERS), offline, or_cached)
        if not (spec.path and spec.path.is_dir()):
            raise TokvizError(f"{name}: transformers takes a directory, not a file.")
        return replace(spec, transformers=True)
    return _find_files(name, offline, or_cached)


def existing_path(name: Name) -> Path:
    # Unlike `Path`'s methods, these never raise on an odd name.
    path = os.path.expanduser(name)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        is_host = re.fullmatch(r"[\w.-]+:\d{2,5}(/v1)?/?", os.fspath(name))
        step = f" For a server, write http://{name}." * bool(is_host)
        raise TokvizError(f"{name}: no such file or directory.{step}")
    return Path(path)


def is_archive(name: str) -> bool:
    return name.lower().endswith(".zip") and os.path.isfile(os.path.expanduser(name))  # noqa: PTH111, PTH113


@contextmanager
def as_typed(name: str) -> Iterator[None]:
    """Word a failed download for a bare name, which may as well be a mistyped path."""
    try:
        yield
    except hub.DownloadError as error:
        if not hub_names.is_bare(name):
            raise
        step = "For the Hugging Face Hub, write hf:OWNER/NAME"
        if "/" in name or not error.is_unknown:
            step = f"As a name on the Hugging Face Hub: {error.reason}"
        raise TokvizError(f"{name}: no such file or directory. {step}.") from error


def _named_encoding(name: str, offline: bool) -> TokenizerSpec:
    """Return the spec for `tiktoken:NAME`. tiktoken has no offline mode to ask."""
    if name not in _ENCODINGS:
        if offline:
            raise TokvizError(f"{TIKTOKEN}{name}: it may have to be downloaded.")
        _ENCODINGS[name] = spec_of_encoding(named_encoding(name))
    return _ENCODINGS[name]


def spec_of_encoding(encoding: Any) -> TokenizerSpec:
    """Write a `tiktoken.Encoding` to a temporary folder, by the attributes that it documents."""
    folder = scratch.new_folder(encoding.name)
    (folder / "tokenizer.tiktoken").write_bytes(rank_file(encoding._mergeable_ranks))
    known = ("pattern", encoding._pat_str), ("specials", json.dumps(encoding._special_tokens))
    return TokenizerSpec(folder, known=known)


def _find_files(name: str, offline: bool, or_cached: bool) -> TokenizerSpec:
    if name.startswith("demo:"):
        if name not in demo_names():
            raise TokvizError(f"{name}: no such demo. There are {', '.join(demo_names())}.")
        return TokenizerSpec(DEMOS / name.removeprefix("demo:"))
    if (reference := hub_names.reference_in(name)) is not None:
        with as_typed(name):
            return _downloaded(name, reference, offline, or_cached)
    if not name.strip():
        raise TokvizError("The tokenizer's name is empty.")
    path = existing_path(name)
    if is_archive(name):
        from tokviz.loading.archives import unpacked  # Most runs never need zipfile.

        return unpacked(path)
    return TokenizerSpec(path)


def _downloaded(name: str, reference: str, offline: bool, or_cached: bool) -> TokenizerSpec:
    copy = hub.download(reference, offline=offline, or_cached=or_cached)
    if copy.has_tokenizer or adapters.lacks_a_tokenizer(copy.spec):
        return copy.spec
    step = "Name the model that it builds on, or a subfolder, as in hf:OWNER/NAME/tokenizer"
    if hub_names.Reference.parse(reference).inside:
        step = "Check the path"
    if in_gguf := [file for file, _ in copy.listed if file.lower().endswith(".gguf")]:
        step = f"Name one of its GGUF files, as in hf:OWNER/NAME/FILE.gguf: {listing(in_gguf, 6)}"
    raise TokvizError(f"{name}: no tokenizer files were found. {step}.")
