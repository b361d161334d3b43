"""Turn a state into a link or a workspace file, and those into an action that shows them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qs, urlencode

from tokviz.formats.engines.servers.address import names_a_server
from tokviz.loading import hub
from tokviz.loading.spec import EXEC, HUB, TIKTOKEN, TokenizerSpec
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.ui.state import actions, corpora, local_copies, uploads, workspace
from tokviz.ui.state.actions import Action
from tokviz.ui.state.state import (
    CONTROLS,
    EXAMPLE_CHAT,
    OPENING_TEXT,
    PAGES,
    TOKENIZER_CONTROLS,
    State,
)
from tokviz.ui.state.tokenizer_list import is_network_path
from tokviz.ui.state.uploads import Upload, Uploads
from tokviz.ui.state.visitor import Visitor
from tokviz.ui.state.workspace import Workspace

EMBED = "embed_local"
"""The control by which a workspace gets the files of the `local_tokenizers`."""


def to_workspace(state: State) -> Workspace:
    """Return what can be shared of a state. An engine cannot: it is a command, or a server."""

    def is_engine(name: object) -> bool:
        return isinstance(name, str) and (name.startswith(EXEC) or names_a_server(name))

    names = [name for name in state.tokenizers if not is_engine(name)]
    compared = [] if any(map(is_engine, state.compared)) else list(state.compared)
    shown = state.compared if state.page == "regressions" else state.tokenizers
    view = dict(state.view)
    if "pin" in view and view["pin"][0] not in names:
        del view["pin"]
    controls = {
        name: value
        for name, value in state.controls.items()
        if name in CONTROLS[state.page] and not (name in TOKENIZER_CONTROLS and is_engine(value))
    }
    messages = [{"role": m.role, "content": m.content} for m in state.messages]
    return Workspace(
        page=state.page,
        tokenizers=names,
        options={name: state.options[name] for name in names + compared if name in state.options},
        text=state.text.value,
        specials=state.specials,
        yaml=state.yaml,
        view=view,
        compared=compared,
        present=state.present,
        controls=controls,
        messages=None if state.messages == EXAMPLE_CHAT else messages,
        example=state.example,
        left_out=["engines"] if any(map(is_engine, shown)) else [],
    )


def to_query(state: State) -> str:
    """Return the query of the link to a state."""
    shared = to_workspace(state)
    if shared.text == OPENING_TEXT:
        shared = replace(shared, text=None)
    return urlencode(shared.to_params(), doseq=True, errors="replace")


def uploads_named(shared: Workspace, stored: Uploads) -> list[Upload]:
    """Return the uploads that a workspace needs, which a link to it does not hold."""
    names = [*shared.tokenizers, *shared.compared, *_corpus_names(shared)]
    names.append(shared.controls.get("history_of", ""))
    return list(dict.fromkeys(filter(None, map(stored.find, names))))


def local_tokenizers(shared: Workspace, visitor: Visitor) -> dict[str, TokenizerSpec]:
    """Return the tokenizers that a workspace names by a path, which another machine will lack."""
    specs = visitor.tokenizer_list.specs
    return {
        name: spec
        for name in [*shared.tokenizers, *shared.compared]
        if (spec := specs.get(name)) and (path := spec.named.path)
        if not name.startswith((uploads.PREFIX, HUB, TIKTOKEN, "demo:"))
        and not hub.cached_repository(path)
    }


def local_data(shared: Workspace) -> list[str]:
    """Return the corpora and the run that a workspace names by a path."""
    names = [*_corpus_names(shared), *filter(None, [shared.controls.get("history_of")])]
    return [n for n in names if n not in corpora.BUILT_IN and not n.startswith(uploads.PREFIX)]


def can_embed(spec: TokenizerSpec) -> bool:
    """Tell whether a tokenizer opens from a copy of its files as it does here."""
    return not (spec.adapter or spec.transformers)


def to_file(state: State, visitor: Visitor) -> str:
    shared = to_workspace(state)
    needed = uploads_named(shared, visitor.uploads)
    _check_size(sum(upload.size for upload in needed))
    files = {upload.name: upload.read() for upload in needed}
    folders = {upload.name: upload.folder.name for upload in needed if upload.kind != "corpus"}
    names = {name: name for name in [*shared.tokenizers, *shared.compared]}
    for name, spec in (local := local_tokenizers(shared, visitor)).items():
        if state.controls.get(EMBED) and can_embed(spec):
            inside, copy = local_copies.copy_of(spec, local.values(), with_code=visitor.is_owner)
            files[uploads.name_of(copy)], names[name] = copy, f"{uploads.name_of(copy)}/{inside}"
            _check_size(sum(len(data) for one in files.values() for data in one.values()))
    return replace(_renamed(shared, names), files=files, folders=folders).to_file()


def _check_size(size: int) -> None:
    if size > limits.WORKSPACE_FILE_BYTES:
        raise TokvizError(
            f"A workspace can hold {limits.WORKSPACE_FILE_BYTES // limits.MB} MB of files. "
            "Choose fewer tokenizers, or a smaller corpus."
        )


def follow_link(visitor: Visitor, page: str, query: str) -> Action:
    """Return the action that shows a link, or says what is wrong with it."""
    page = page if page in PAGES else PAGES[0]

    def only_the_page(problem: str, state: State) -> State:
        return actions.report(replace(actions.new_entry(state), page=page), "sidebar", problem)

    if not query:
        return partial(only_the_page, "")
    try:
        linked = workspace.from_params(parse_qs(query, keep_blank_values=True), page)
    except TokvizError as error:
        return partial(only_the_page, str(error))
    return partial(_open_without_servers, stored=_for_this_machine(linked, visitor, {}))


def open_file(visitor: Visitor, data: bytes, name: str) -> Action:
    """Store the uploads that a workspace file holds, and return the action that shows it."""
    stored = workspace.from_file(data, name)
    visitor.tokenizers.forget_failures()
    renamed = {}
    for upload_name, files in stored.files.items():
        if upload_name in _corpus_names(stored):
            visitor.uploads.store(files, "corpus")
        else:
            # Its name comes from its content, which changes if it held a credential.
            added = visitor.add_upload(files, *stored.folder_of(upload_name))
            renamed[upload_name] = added.partition("/")[0]
    return partial(_open_without_servers, stored=_for_this_machine(stored, visitor, renamed))


def _open_without_servers(state: State, stored: Workspace) -> State:
    """Show what somebody else may have written. Its text must not go to a server that was shown."""
    if any(map(names_a_server, state.tokenizers)):
        others = [name for name in state.tokenizers if not names_a_server(name)]
        state = actions.choose_tokenizers(state, others)
    state = replace(state, compared=()) if any(map(names_a_server, state.compared)) else state
    return actions.open_workspace(state, stored)


def _corpus_names(shared: Workspace) -> list[str]:
    return [shared.controls[name] for name in corpora.CONTROLS if name in shared.controls]


def _for_this_machine(stored: Workspace, visitor: Visitor, renamed: dict[str, str]) -> Workspace:
    """Give each tokenizer the name that it has here. One that is missing keeps its place."""
    tokenizers, compared = stored.tokenizers[: limits.SIDE_BY_SIDE], stored.compared[:2]
    here = {}
    for name in tokenizers + compared:
        upload, slash, inside = name.partition("/")
        here[name] = visitor.tokenizer_list.name_here(renamed.get(upload, upload) + slash + inside)
    controls = dict(stored.controls)
    for name, value in stored.controls.items():
        if name in corpora.CONTROLS and is_network_path(value.strip("\"' \t\r\n")):
            controls[name] = "(a network path, which a link cannot open)"
        elif name == "history_of":
            upload, slash, inside = value.partition("/")
            controls[name] = renamed.get(upload, upload) + slash + inside
    return _renamed(
        replace(stored, tokenizers=tokenizers, compared=compared, controls=controls), here
    )


def _renamed(stored: Workspace, names: Mapping[str, str]) -> Workspace:
    """Rename each of a workspace's tokenizers, wherever it is named."""
    view, controls = dict(stored.view), dict(stored.controls)
    if "pin" in view:
        view["pin"] = [names.get(view["pin"][0], view["pin"][0]), *view["pin"][1:]]
    for name in controls.keys() & TOKENIZER_CONTROLS:
        controls[name] = names.get(controls[name], controls[name])
    return replace(
        stored,
        tokenizers=[names[name] for name in stored.tokenizers],
        compared=[names[name] for name in stored.compared],
        options={names[name]: value for name, value in stored.options.items() if name in names},
        view=view,
        controls=controls,
    )
