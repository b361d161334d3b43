"""Between a workspace and the state of a visitor's widgets."""

from dataclasses import replace

import streamlit as st

from tokviz.core import limits
from tokviz.core.errors import TokvizError
from tokviz.core.samples import topic_samples
from tokviz.formats.addresses import EXEC
from tokviz.ui import conversation, workspace
from tokviz.ui.document import Document
from tokviz.ui.shelf import Shelf
from tokviz.ui.widgets import per_session, set_widgets
from tokviz.ui.workspace import Options, Workspace


def own_document() -> Document:
    return per_session("document", lambda: Document(topic_samples()["welcome"]))


def follow_link(shelf: Shelf) -> None:
    """At the start of a session."""
    if not st.query_params:
        return
    try:
        linked = workspace.from_params(
            {key: st.query_params.get_all(key) for key in st.query_params}
        )
    except TokvizError as error:
        st.session_state.add_errors = [str(error)]
        return
    restore(shelf, replace(linked, text=None))
    if linked.text is not None:
        st.session_state.document = Document(linked.text, linked=True)


def update_link() -> None:
    current = capture()
    if own_document().untouched and not own_document().linked:
        current = replace(current, text=None)
    params = current.to_params()
    if params != {key: st.query_params.get_all(key) for key in st.query_params}:
        st.query_params.from_dict(params)


def capture() -> Workspace:
    state, shelf = st.session_state, st.session_state.shelf
    names = [name for name in state.chosen if not name.startswith(EXEC)]
    options = {
        name: Options(
            state.get(f"bos-{name}", False),
            state.get(f"eos-{name}", False),
            state.get(f"preprocess-{name}") or "",
            state.get(f"max-len-{name}") or 0,
            dict(shelf.addresses[name].assume),
        )
        for name in names
    }
    compared, page = state.get("compared", []), state.get("page", "")
    controls = {key: state.get(key) for key in workspace.CONTROLS.get(page, ())}
    if str(controls.get("vocabulary_of")).startswith(EXEC):
        del controls["vocabulary_of"]
    return Workspace(
        page,
        names,
        {name: own for name, own in options.items() if own != Options()},
        own_document().text,
        state.get("specials", True),
        state.get("as_yaml", False),
        state.get("view_state", {}),
        [] if any(name.startswith(EXEC) for name in compared) else compared,
        state.get("present", False),
        {key: value for key, value in controls.items() if value not in (None, "")},
        conversation.messages() if page == "chat" else [],
    )


def restore(shelf: Shelf, stored: Workspace) -> None:
    """Before any widget is drawn. What cannot be opened is reported, and the rest is shown."""
    state, opened = st.session_state, {}
    state.update(add_errors=[], hub_guess=None, lesson=None)
    for name in dict.fromkeys([*stored.tokenizers[: limits.SIDE_BY_SIDE], *stored.compared[:2]]):
        try:
            opened[name] = _open(shelf, name, stored.options.get(name, Options()))
        except TokvizError as error:
            absent = name.startswith("hf:") and not shelf.shared
            state.hub_guess = name if absent else state.hub_guess
            state.add_errors.append(f"{name} is not on this machine yet." if absent else str(error))
    if chosen := [opened[name] for name in stored.tokenizers if name in opened]:
        set_widgets({"chosen": [*dict.fromkeys(chosen)][: limits.SIDE_BY_SIDE]})
    if len(compared := [opened[name] for name in stored.compared if name in opened]) == 2:
        set_widgets({"Old": compared[0], "New": compared[1], "compared": compared})
    set_widgets({"specials": stored.specials, "as_yaml": stored.yaml, **stored.controls})
    if stored.controls.get("vocabulary_of") in opened:
        set_widgets({"vocabulary_of": opened[state.vocabulary_of]})
    if stored.text is not None:
        own_document().replace(stored.text)
    if stored.messages:
        conversation.replace(stored.messages)
    state.update(view_state=stored.view, view_revision=state.get("view_revision", 0) + 1)
    state.update(present=stored.present, to_page=stored.page)


def _open(shelf: Shelf, name: str, options: Options) -> str:
    name = shelf.add_linked(name)
    shelf.change(name, replace(shelf.addresses[name], assume=tuple(options.assume.items())))
    set_widgets(
        {
            f"bos-{name}": options.bos,
            f"eos-{name}": options.eos,
            f"preprocess-{name}": options.preprocess or None,
            f"max-len-{name}": options.max_len or None,
        }
    )
    return name
