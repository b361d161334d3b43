"""Follow a PEFT adapter, such as a LoRA, to the base model that its config names.

The config is a file, and may be a stranger's. So its base is read as PEFT reads it, as a directory
or a Hub repository, and never as any other kind of name: it cannot be a command or a server.
"""

import os
import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokviz.formats import detect, folder_files
from tokviz.formats.folder_files import ADAPTER_CONFIG
from tokviz.formats.gguf.format import FORMAT as GGUF
from tokviz.loading import hub
from tokviz.loading.spec import HUB, Doubt, Listed, TokenizerSpec
from tokviz.model.config_files import ADDED, CONFIG, FILES, ROLE_MAP
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, may_read
from tokviz.runtime.json_files import read_object
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing

BASE_KEY = "base_model_name_or_path"

Download = Callable[[str], hub.Copy]
"""`hub.download`, with the caller's rules on when to ask the Hub."""

_REPOSITORY = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_MOST_ADAPTERS = 8
_LARGEST_HASHED = 20_000_000


class BaseDownloadError(TokvizError):
    """An adapter's base could not be had from the Hub or its cache."""


def lacks_a_tokenizer(spec: TokenizerSpec) -> bool:
    """Tell whether a spec is an adapter's directory with no tokenizer files of its own.

    A part of a tokenizer counts, since the base's would hide that the rest is missing. A GGUF file
    does not: it was converted from the adapter.
    """
    if not (spec.path and os.path.isfile(spec.path / ADAPTER_CONFIG)):  # noqa: PTH113
        return False
    names = (CONFIG, ADDED, ROLE_MAP, *detect.CUSTOMARY_NAMES)
    if any(os.path.lexists(spec.path / name) for name in names):
        return False
    with confined(spec.roots) if spec.roots else nullcontext():  # Else the caller's hold.
        return all(format is GGUF for format in detect.contents(spec.path).values())


def followed(spec: TokenizerSpec, download: Download) -> TokenizerSpec:
    """Return its base's spec for an adapter that `lacks_a_tokenizer`, and any other as it is."""
    if not lacks_a_tokenizer(spec):
        return spec
    base = base_of(spec, download)
    listed = (*base.listed, *_own_files(spec, base))
    return replace(base, adapter=spec, listed=listed, transformers=spec.transformers)


def base_of(adapter: TokenizerSpec, download: Download) -> TokenizerSpec:
    """Find the tokenizer of an adapter's base, which may be an adapter too.

    An adapter with `roots` gets only a base within those, and causes no request.
    """
    chain = [adapter]
    while len(chain) == 1 or lacks_a_tokenizer(chain[-1]):
        base = _named_base(chain[-1], download)
        is_circle = any(_real_path(base) == _real_path(earlier) for earlier in chain)
        if is_circle or len(chain) > _MOST_ADAPTERS:
            fault = "in a circle" if is_circle else f"through over {_MOST_ADAPTERS} adapters"
            raise TokvizError(
                f"{place_of(adapter)}: its base leads {fault}. Set {BASE_KEY} in "
                f"{ADAPTER_CONFIG} to the model that the adapter was trained on."
            )
        chain.append(base)
    if doubts := [spec.doubt for spec in chain if spec.doubt]:
        notice = " ".join(dict.fromkeys(filter(None, (doubt.notice for doubt in doubts))))
        return replace(chain[-1], doubt=Doubt(notice, max(doubt.error for doubt in doubts)))
    return chain[-1]


def read_config(adapter: TokenizerSpec) -> dict[str, Any]:
    assert adapter.path
    with confined(adapter.roots):
        return read_object(adapter.path / ADAPTER_CONFIG)


def hub_reference(spec: TokenizerSpec) -> str | None:
    """Return the pinned reference of a model that was named by the Hub, and is not a guest's."""
    is_named = spec.hub_name and spec.roots is None
    return hub.cached_reference(spec.path) if spec.path and is_named else None


def place_of(spec: TokenizerSpec) -> str:
    """Say where a model is: its Hub name, or its directory."""
    return HUB + spec.hub_name if spec.hub_name else str(spec.path)


def base_notice(spec: TokenizerSpec) -> Notice:
    """Say whose tokenizer an adapter got, and which of its own files that leaves unread."""
    assert spec.adapter
    sentence = f"The adapter has no tokenizer files, so this is its base's, {place_of(spec)}."
    if unread := [name for name in FILES if Path(str(spec.adapter.path), name).is_file()]:
        sentence += f" That leaves out the adapter's own {listing(unread, 6)}."
    return Notice("adapter-base", sentence)


def _named_base(adapter: TokenizerSpec, download: Download) -> TokenizerSpec:
    config = read_config(adapter)
    name, revision = config.get(BASE_KEY), config.get("revision")
    if not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise TokvizError(
            f"{place_of(adapter)}: this adapter names no base. Set {BASE_KEY} in {ADAPTER_CONFIG}."
        )

    def error(cause: str) -> str:
        return f"{place_of(adapter)}: this adapter's base is {name[:200]}, {cause}"

    correct = f"Correct {BASE_KEY} in {ADAPTER_CONFIG}."
    if name.replace("\\", "/").startswith("//"):  # Windows would connect to that host.
        raise TokvizError(error(f"a network path, which a file may not name. {correct}"))
    if directory := _directory(adapter, name):
        return TokenizerSpec(directory, roots=adapter.roots)
    if adapter.roots is not None:
        step = "Save the tokenizer in the adapter's directory."
        raise TokvizError(error(f"which is not among the paths that this app shares. {step}"))
    at = f"@{revision}" if revision else ""
    is_repository = _REPOSITORY.fullmatch(name)
    # A path into the training machine's cache still tells the repository and its commit.
    if not (reference := name + at if is_repository else hub.cached_reference(Path(name))):
        raise TokvizError(error(f"and there is no such directory. {correct}"))
    try:
        return download(reference).spec
    except hub.DownloadError as failure:
        cause = f"which is no directory here. As {HUB}{reference[:200]}: {failure.reason}."
        raise BaseDownloadError(error(cause)) from failure


def _directory(adapter: TokenizerSpec, name: str) -> Path | None:
    """Find a base from the current directory, as PEFT does, or else from the adapter's.

    What could be a Hub name is not looked for there: a neighbour of that name is another model.
    """
    assert adapter.path
    folder = adapter.path.absolute()
    starts = [Path.cwd(), *([] if _REPOSITORY.fullmatch(name) else [folder, folder.parent])]
    paths = (start / os.path.expanduser(name) for start in starts)  # noqa: PTH111
    with confined(adapter.roots):
        # Unlike `Path`'s methods, these never raise on an odd name.
        found = (path for path in paths if may_read(path) and os.path.isdir(path))  # noqa: PTH112
        return next((path.resolve() if ".." in path.parts else path for path in found), None)


def _real_path(spec: TokenizerSpec) -> str:
    return os.path.realpath(str(spec.path))


def _own_files(adapter: TokenizerSpec, base: TokenizerSpec) -> Listed:
    """List the adapter's files with their digests, so that a comparison accounts for them."""
    assert adapter.path
    assert base.path
    digests = dict(adapter.listed)
    with confined(adapter.roots):
        for name, stamp in folder_files.walk(adapter.path).items():
            is_small = stamp and stamp[0] <= _LARGEST_HASHED
            found = folder_files.digests(adapter.path / name) if is_small else ()
            digests[name] = found[0] if found else ""
    taken = {*dict(base.listed), *(name for name in digests if os.path.lexists(base.path / name))}
    return tuple((f"adapter/{n}" if n in taken else n, id) for n, id in sorted(digests.items()))
