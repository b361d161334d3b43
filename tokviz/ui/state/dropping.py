"""Open whatever is dropped, pasted, uploaded or typed, on the page that is made for it.

Each function here returns the action that shows it, or raises why there is none. With `stay`, as in
the sidebar, a tokenizer is only added to the chosen ones.
"""

import io
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, urlsplit
from urllib.request import url2pathname

from tokviz.formats.engines.servers.address import Address, names_a_server
from tokviz.formats.folder_files import ADAPTER_CONFIG
from tokviz.loading import archives
from tokviz.loading.archives import inside
from tokviz.loading.names import full_name, is_archive
from tokviz.loading.spec import HUB, TIKTOKEN
from tokviz.model.text import replace_surrogates
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, open_binary, read_file
from tokviz.runtime.scratch import Scratch
from tokviz.runtime.wording import listing
from tokviz.ui.accounts import is_loopback
from tokviz.ui.state import actions, left_out, sharing, uploads
from tokviz.ui.state.actions import Action
from tokviz.ui.state.corpora import DATA_FILE, typed_path
from tokviz.ui.state.open_tokenizers import open_handle
from tokviz.ui.state.receiving import is_hidden, read_wanted, tops, unpacked, wanted
from tokviz.ui.state.recognizing import (
    KINDS,
    Kind,
    is_of_a_data_set,
    is_of_a_model,
    kind_of,
)
from tokviz.ui.state.state import State
from tokviz.ui.state.tokenizer_list import FIRST_DEMOS, is_network_path
from tokviz.ui.state.uploads import Files
from tokviz.ui.state.visitor import Visitor

FAILED_NAME = "failed_name"
"""The control with the last name that was not added. It goes into the sidebar's box."""

_LINK_PARAMETERS = {"t", "compare", "text", "controls", "messages"}
_IS_DEEP = re.compile(r"(\S*[/\\]){2}\S+")
"""A path that does not exist is still taken for one if it looks so. `/help` is a text."""
_PATH = re.compile(r"(~|\.{1,2}|[A-Za-z]:)?[/\\].*\w.*")


def open_files(visitor: Visitor, sizes: Mapping[str, int], data: memoryview, stay: bool) -> Action:
    """Open the files that `wanted` asked for, whose contents lie end to end in `data`."""
    stream = io.BytesIO(data)
    if sum(wanted(sizes).values()) != len(data):
        raise TokvizError("The files changed during the upload. Try again.")
    return _open_upload(
        visitor, read_wanted(sizes, lambda _, size: stream.read(size)), [*sizes], stay
    )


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
    if visitor.is_owner and is_archive(name) and not (stay or _holds_one_tokenizer(path)):
        with open_binary(path) as archive:
            return _open_upload(visitor, *unpacked(path.name, archive), stay)
    names = visitor.tokenizer_list.add_typed(name)
    if kind == "run" and not stay:
        return partial(_show_run, name=str(path))
    return _add(visitor, names, stay)


def _holds_one_tokenizer(archive: Path) -> bool:
    """Tell a ZIP that is a tokenizer's name from one with a run, several tokenizers or data."""
    try:
        folder = archives.unpacked(archive).path
    except TokvizError:
        return False
    return folder is not None and kind_of(folder) == "tokenizer"


def _open_upload(visitor: Visitor, files: Files, chosen: list[str], stay: bool) -> Action:
    files, chosen = {inside(n): data for n, data in files.items()}, [*chosen]
    if all(name.lower().endswith(".zip") and "/" not in name for name in files):
        packed, files, chosen = files, {}, []
        for name, data in packed.items():
            found, names = unpacked(name, io.BytesIO(data))
            files, chosen = {**files, **found}, [*chosen, *names]
            limits.check_size(
                "The unpacked upload", sum(map(len, files.values())), limits.UPLOAD_BYTES
            )
    top, *others = tops(files)
    with Scratch() as scratch:
        uploads.write(root := scratch / "upload", files.items())
        try:
            kind = kind_of(root if others else root / top)
        except TokvizError as error:
            raise TokvizError(str(error).replace(f"{root}{os.sep}", "")) from error
        if kind == "data" and len(files) > 1:
            files = {name: data for name, data in files.items() if is_of_a_data_set(root / name)}
    if kind == "data":
        if not files:
            raise TokvizError(f"None of these files is {KINDS}.")
        show = partial(_show_data, name=visitor.uploads.store(files, "corpus").name)
        return _noting(show, [name for name in chosen if inside(name) not in files])
    if kind not in ("tokenizer", "run"):
        return _open_content(visitor, kind, top, files[top])
    unread = [
        name
        for name in chosen
        if "/" not in name and DATA_FILE.fullmatch(name) and name not in files
    ]
    return _noting(_open_tokenizers(visitor, files, chosen, kind == "run", stay), unread)


def _open_tokenizers(
    visitor: Visitor, files: Files, chosen: list[str], is_run: bool, stay: bool
) -> Action:
    """Open an uploaded folder's own tokenizer, or its timeline, or else all side by side."""
    is_run = is_run and all("/" in name for name in files)
    if is_run and len(tops(files)) > 1:
        files, chosen = (
            {f"run/{n}": data for n, data in files.items()},
            [f"run/{n}" for n in chosen],
        )
    elif not any("/" in name or _needs_its_neighbours(name) for name in files):
        # In a folder of its own, each file gives its name to its tokenizer.
        stems = Counter(PurePosixPath(name).stem for name in files)
        folders = {n: PurePosixPath(n).stem if max(stems.values()) == 1 else n for n in files}
        files, chosen = {f"{folders[name]}/{name}": data for name, data in files.items()}, []
    try:
        first = visitor.add_upload(left_out.recorded(files, chosen))
    except TokvizError as error:
        if any(PurePosixPath(name).name == ADAPTER_CONFIG for name in files):
            remedy = "An adapter has its base's tokenizer. Paste the adapter's path to follow it."
            raise TokvizError(f"{error} {remedy}") from error
        raise
    upload, (top, *others) = first.partition("/")[0], tops(files)
    listed = visitor.tokenizer_list
    if is_run and not stay and (run := f"{upload}/{top}") in listed.folders:
        return partial(_show_run, name=run)
    is_one_model = not others and first == f"{upload}/{top}"
    names = [first] if is_one_model else [n for n in listed.specs if n.startswith(f"{upload}/")]
    return _add(visitor, names[: 2 if is_run else limits.SIDE_BY_SIDE], stay)


def _needs_its_neighbours(name: str) -> bool:
    """Tell whether a loose file may be one part of a tokenizer, or its config."""
    return not name.lower().endswith(".gguf") and (
        is_of_a_model(name) or not name.endswith(".json")
    )


def _noting(action: Action, left_out: list[str]) -> Action:
    """Also name the files that were given and are not used."""
    names = [name.rpartition("/")[2] for name in left_out if not is_hidden(name)]
    note = f"Left out: {listing(names, 6)}." if names else ""
    return lambda state: actions.report(action(state), "dropped", note)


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
    is_path = _PATH.fullmatch(text) and (_IS_DEEP.fullmatch(text) or os.path.exists(text))  # noqa: PTH110
    return bool(is_path or ("/" in text and (os.path.exists(text) or full_name(text) != text)))  # noqa: PTH110
