"""Open whatever is dropped, pasted, uploaded or typed, on the page that is made for it.

Each function here returns the action that shows it, or raises why there is none. With `stay`, as in
the sidebar, a tokenizer is only added to the chosen ones.
"""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, urlsplit
from urllib.request import url2pathname

from tokviz.formats.engines.servers.address import Address, names_a_server
from tokviz.formats.gguf.header import header_bytes
from tokviz.formats.registry import FORMATS
from tokviz.loading import archives
from tokviz.loading.names import full_name, is_archive
from tokviz.loading.spec import HUB, TIKTOKEN
from tokviz.model.text import replace_surrogates
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, holds_weights, read_file
from tokviz.runtime.scratch import Scratch
from tokviz.ui.accounts import is_loopback
from tokviz.ui.state import actions, left_out, sharing, uploads
from tokviz.ui.state.actions import Action
from tokviz.ui.state.corpora import DATA_FILE, typed_path
from tokviz.ui.state.open_tokenizers import open_handle
from tokviz.ui.state.recognizing import KINDS, Kind, is_of_a_model, kind_of
from tokviz.ui.state.state import State
from tokviz.ui.state.tokenizer_list import FIRST_DEMOS, is_network_path
from tokviz.ui.state.uploads import Files
from tokviz.ui.state.visitor import Visitor

TOKENIZER_TYPES = {
    *(name.rpartition(".")[2] for one in FORMATS for name in (*one.file_names, *one.suffixes)),
    *("spm", "jinja", "py"),
    *(f"v{version}" for version in range(1, 16)),  # Mistral's tokenizer.model.v3 and so on.
}
"""The extensions that are uploaded from a model's folder. Its gigabytes of weights are not."""
FAILED_NAME = "failed_name"
"""The control with the last name that was not added. It goes into the sidebar's box."""

_MOST_FILES = 20_000
_GGUF_START = 64 * limits.MB
"""So much of a GGUF file is sent, to take its header from."""
_LINK_PARAMETERS = {"t", "compare", "text", "controls", "messages"}
_PATH = re.compile(r"(~|\.{1,2}|[A-Za-z]:)?[/\\].*\w.*")


def wanted(sizes: Mapping[str, int]) -> dict[str, int]:
    """Given the files' paths and sizes, return how many bytes of which the browser is to send."""
    if len(sizes) > _MOST_FILES:
        raise TokvizError(f"That is over {_MOST_FILES:,} files. Paste the folder's path instead.")
    paths = {name: PurePosixPath(name.lower()) for name in sizes if not _is_hidden(name)}
    is_model = any(is_of_a_model(path.name) for path in paths.values())

    def is_wanted(path: PurePosixPath) -> bool:
        if path.suffix[1:] in TOKENIZER_TYPES:
            return True
        return not is_model and bool(
            DATA_FILE.fullmatch(path.name) or not holds_weights(Path(path))
        )

    sent = {
        name: min(sizes[name], _GGUF_START) if path.suffix == ".gguf" else sizes[name]
        for name, path in paths.items()
        if is_wanted(path)
    }
    if is_model:  # Such a file is a corpus. It is then listed as not compared.
        sent = {name: size for name, size in sent.items() if size <= limits.TOKENIZER_FILE_BYTES}
    if not sent:
        raise TokvizError(f"None of these files is {KINDS}.")
    if sum(sent.values()) > limits.UPLOAD_BYTES:
        megabytes = limits.UPLOAD_BYTES // limits.MB
        raise TokvizError(f"An upload can have {megabytes:,} MB. Paste the path instead.")
    return sent


def open_files(visitor: Visitor, sizes: Mapping[str, int], data: memoryview, stay: bool) -> Action:
    """Open the files that `wanted` asked for, whose contents lie end to end in `data`."""
    files, start = {}, 0
    for name, size in wanted(sizes).items():
        files[name], start = bytes(data[start : start + size]), start + size
        if size < sizes[name]:
            files[name] = header_bytes(name, io.BytesIO(files[name]).read, sizes[name])
    if start != len(data):
        raise TokvizError("The files changed during the upload. Try again.")
    return _open_upload(visitor, files, [*sizes], stay)


def open_text(visitor: Visitor, text: str) -> Action:
    """Open a link, a path or an address. Any other text is opened as a file would be."""
    limits.check_size("The pasted text", len(text), limits.TEXT_BYTES)
    text = replace_surrogates(text)[0]
    if len((name := typed_path(text)).splitlines()) == 1 and len(name) < 32_000:
        if link := _link_of_the_app(visitor, name):
            return link
        name = url2pathname(name.removeprefix("file://")) if name.startswith("file:///") else name
        if name in visitor.tokenizer_list.specs and name != "bytes":
            return partial(_show_tokenizers, names=[name])
        if visitor.is_owner and _leaves_this_machine(name):
            return partial(_ask_first, name=name)
        if visitor.is_owner and _is_a_name(name):
            return open_name(visitor, name, stay=False)
    return _open_upload(visitor, {"pasted": text.encode()}, [], stay=False)


def open_name(visitor: Visitor, name: str, stay: bool) -> Action:
    """Open a tokenizer's name, or the path of anything that `kind_of` knows."""
    path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111
    kind: Kind = "tokenizer"
    if visitor.is_owner and os.path.exists(path) and not is_archive(name):  # noqa: PTH110
        # In the box for tokenizers, a file that could be a damaged one gets a tokenizer's error.
        is_plainly_other = (
            path.is_dir() or path.suffix == ".tokviz" or DATA_FILE.fullmatch(path.name)
        )
        kind = kind_of(path) if is_plainly_other or not stay else kind
    if kind == "data":
        return partial(_show_data, name=str(path))
    if kind in ("workspace", "conversation", "ids") or (kind == "text" and not stay):
        return _open_content(visitor, kind, path.name, read_file(path))
    names = visitor.tokenizer_list.add_typed(name)
    if kind == "run" and not stay:
        return partial(_show_run, name=str(path))
    return _add(visitor, names, stay)


def _open_upload(visitor: Visitor, files: Files, chosen: list[str], stay: bool) -> Action:
    files = {uploads.inside(name): data for name, data in files.items()}
    with Scratch() as scratch:
        uploads.write(root := scratch / "upload", files.items())
        try:
            if len(files) == 1 and is_archive(str(archive := root / next(iter(files)))):
                files, chosen = _unpacked(archive, root := scratch / "unpacked")
            tops = {name.partition("/")[0] for name in files}
            top = tops.pop() if len(tops) == 1 else ""
            kind = kind_of(root / top)
        except TokvizError as error:
            raise TokvizError(re.sub(rf"{re.escape(str(scratch))}.\w+.", "", str(error))) from error
    if kind == "data":
        return partial(_show_data, name=visitor.uploads.store(files, "corpus").name)
    if kind not in ("tokenizer", "run"):
        return _open_content(visitor, kind, top, files[top])
    if len(files) > 1:
        files = {
            n: data for n, data in files.items() if n.lower().rpartition(".")[2] in TOKENIZER_TYPES
        }
    first = visitor.add_upload(left_out.recorded(files, chosen))
    if kind == "run" and not stay:
        upload = first.partition("/")[0]
        if runs := [name for name in visitor.tokenizer_list.folders if name.startswith(upload)]:
            return partial(_show_run, name=runs[0])
    return _add(visitor, [first], stay)


def _unpacked(archive: Path, root: Path) -> tuple[Files, list[str]]:
    """Return the files of a ZIP that are wanted, and the names of all. They lie in one folder."""
    (folder := root / archive.stem).mkdir(parents=True)
    packed = archives.extract(archive, folder)
    if len(entries := [*folder.iterdir()]) == 1:
        entries[0].rename(root / ".only")
        folder.rmdir()
        (root / ".only").rename(root / entries[0].name)
        packed = {root / path.relative_to(folder): digest for path, digest in packed.items()}
    paths = {p.relative_to(root).as_posix(): p for p in sorted(root.rglob("*")) if p.is_file()}
    sent = wanted({name: path.stat().st_size for name, path in paths.items()})
    names = [*paths, *(path.relative_to(root).as_posix() for path in packed)]
    return {name: paths[name].read_bytes() for name in sent}, names


def _open_content(visitor: Visitor, kind: Kind, name: str, data: bytes) -> Action:
    if kind == "workspace":
        return sharing.open_file(visitor, data, name)
    text = decode_text(data, name, remedy="Open it on Inspect, where you can choose its encoding.")
    if kind == "conversation":
        return partial(
            actions.show, page="chat", controls={"chat_input": "JSON", "chat_json": text}
        )
    if kind == "ids":
        controls = {"inspect_tab": "Decode ids", "pasted_ids": " ".join(text.split())}
        return partial(actions.show, page="inspect", controls=controls)
    return lambda state: actions.replace_text(actions.show(state, "inspect", {}), text)


def _add(visitor: Visitor, names: list[str], stay: bool) -> Action:
    """Choose tokenizers, if they open."""
    visitor.tokenizers.forget_failures()
    for name in names:
        open_handle(visitor.tokenizer_list.specs[name])
    return partial(actions.add_tokenizers if stay else _show_tokenizers, names=names)


def _show_tokenizers(state: State, names: list[str]) -> State:
    return actions.inspect(state, None, names, alone=[*state.tokenizers] == FIRST_DEMOS)


def _show_run(state: State, name: str) -> State:
    return replace(actions.show(state, "regressions", {"history_of": name}), compared=())


def _show_data(state: State, name: str) -> State:
    return actions.choose_corpus(actions.show(state, "data", {}), "data_corpus", name)


def _ask_first(state: State, name: str) -> State:
    """A stray paste must send neither the text nor `TOKVIZ_API_KEY` to another machine."""
    state = actions.set_control(state, FAILED_NAME, name)
    return actions.report(state, "page", "To contact that address, press Add in the sidebar.")


def _link_of_the_app(visitor: Visitor, address: str) -> Action | None:
    place, _, query = address.partition("#")[0].partition("?")
    if names_a_server(place) and _LINK_PARAMETERS & parse_qs(query).keys():
        return sharing.follow_link(visitor, place.rpartition("/")[2], query)
    return None


def _leaves_this_machine(name: str) -> bool:
    if names_a_server(name):
        return not is_loopback(urlsplit(Address.parse(name).base).hostname)
    return is_network_path(name) and len(name.split()) == 1


def _is_a_name(text: str) -> bool:
    """Tell a path or an address from a short text. One word alone is a text."""
    if names_a_server(text) or text.startswith((HUB, TIKTOKEN)):
        return True
    if is_network_path(text):
        return False
    is_path = _PATH.fullmatch(text) and (len(text.split()) == 1 or os.path.exists(text))  # noqa: PTH110
    return bool(is_path or ("/" in text and (os.path.exists(text) or full_name(text) != text)))  # noqa: PTH110


def _is_hidden(name: str) -> bool:
    """Tell whether a file is hidden within what was chosen, as those in `.cache` are."""
    return any(part.startswith((".", "__MACOSX")) for part in name.split("/")[1:])
