"""Between a workspace and the state of a visitor's widgets."""

from dataclasses import replace

import streamlit as st

from tokviz.loading.spec import EXEC
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.samples import topic_samples
from tokviz.runtime.wording import listing
from tokviz.ui.pages.chat import conversation
from tokviz.ui.state import corpora, workspace
from tokviz.ui.state.editor_text import EditorText
from tokviz.ui.state.tokenizer_list import TokenizerList, is_network_path
from tokviz.ui.state.uploads import visitor_uploads
from tokviz.ui.state.workspace import Options, Workspace
from tokviz.ui.widgets.common import message, per_session, set_widgets, typed_path


def editor_text() -> EditorText:
    return per_session("document", lambda: EditorText(topic_samples()["welcome"]))


def follow_link(tokenizer_list: TokenizerList) -> None:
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
    restore(tokenizer_list, replace(linked, text=None))
    st.session_state.left_out = st.query_params.get_all(workspace.LEFT_OUT)
    if linked.text is not None:
        st.session_state.document = EditorText(linked.text, linked=True)


def note_left_out() -> None:
    """On a link's first page. After a reload, the browser has the text all the same."""
    state = st.session_state
    words = {"messages": "chat messages", "controls": "settings"}
    words |= {"text": "text"} if editor_text().untouched else {}
    missing = [words[part] for part in state.get("left_out", []) if part in words]
    if missing and state.visit == 1:
        lacking = f"This link had no room for its {listing(missing)}."
        message(f"{lacking} A workspace file, under Share, holds everything.", "note")


def latest() -> list[Workspace]:
    """One workspace, kept current for a download, which runs outside the session."""
    return per_session("latest", list)


def update_link() -> None:
    current = capture()
    latest()[:] = [current]
    if editor_text().untouched and not editor_text().linked:
        current = replace(current, text=None)
    params = current.to_params()
    if params != {key: st.query_params.get_all(key) for key in st.query_params}:
        st.query_params.from_dict(params)


def capture() -> Workspace:
    state, tokenizer_list = st.session_state, st.session_state.tokenizer_list
    names = [name for name in state.chosen if not name.startswith(EXEC)]
    compared, page = state.get("compared", []), state.get("page", "")
    compared = [] if any(name.startswith(EXEC) for name in compared) else compared
    options = {
        name: Options(
            state.get(f"bos-{name}", False),
            state.get(f"eos-{name}", False),
            state.get(f"preprocess-{name}") or "",
            state.get(f"max-len-{name}") or 0,
            dict(tokenizer_list.specs[name].assume),
        )
        for name in [*names, *compared]
    }
    return Workspace(
        page,
        names,
        {name: own for name, own in options.items() if own != Options()},
        editor_text().text,
        state.get("specials", True),
        state.get("as_yaml", False),
        state.get("view_state", {}),
        compared,
        state.get("present", False),
        _controls(tokenizer_list, page),
        conversation.edited(),
    )


def _controls(tokenizer_list: TokenizerList, page: str) -> dict[str, str | bool]:
    """Less the defaults, and what only this session could open."""
    plain = {"corpus_encoding": "utf-8", "stats_corpus": corpora.SAMPLES, "prompt": True}
    private = {name for name in tokenizer_list.labels if name.startswith(EXEC)}
    private |= {label for label in tokenizer_list.corpora if label.startswith(corpora.UPLOAD)}
    values = {key: st.session_state.get(key) for key in workspace.CONTROLS.get(page, ())}
    return {
        key: value
        for key, value in values.items()
        if value is not None and value not in ("", plain.get(key), *private)
    }


def restore(tokenizer_list: TokenizerList, stored: Workspace) -> None:
    """Before any widget is drawn. What cannot be opened is reported, and the rest is shown."""
    state, opened = st.session_state, {}
    state.update(add_errors=[], hub_guess=None, lesson=None)
    for name in dict.fromkeys([*stored.tokenizers[: limits.SIDE_BY_SIDE], *stored.compared[:2]]):
        try:
            plain = Options() if name in stored.tokenizers else None
            opened[name] = _open(tokenizer_list, name, stored.options.get(name, plain))
        except TokvizError as error:
            absent = name.startswith("hf:") and not tokenizer_list.shared
            state.hub_guess = name if absent else state.hub_guess
            state.add_errors.append(f"{name} is not on this machine yet." if absent else str(error))
    if chosen := [opened[name] for name in stored.tokenizers if name in opened]:
        set_widgets({"chosen": [*dict.fromkeys(chosen)][: limits.SIDE_BY_SIDE]})
    if len(compared := [opened[name] for name in stored.compared if name in opened]) == 2:
        set_widgets({"Old": compared[0], "New": compared[1], "compared": compared})
    set_widgets({"specials": stored.specials, "as_yaml": stored.yaml})
    for key, value in stored.controls.items():
        if not (key.endswith("_corpus") and is_network_path(typed_path(str(value)))):
            set_widgets({key: value})
    if stored.controls.get("vocabulary_of") in opened:
        set_widgets({"vocabulary_of": opened[state.vocabulary_of]})
    if stored.text is not None:
        editor_text().replace(stored.text)
    if stored.messages:
        conversation.replace(stored.messages)
    state.update(view_state=stored.view, view_revision=state.get("view_revision", 0) + 1)
    state.update(present=stored.present, to_page=stored.page)


def _open(tokenizer_list: TokenizerList, name: str, options: Options | None) -> str:
    name = tokenizer_list.add_linked(name)
    if path := tokenizer_list.specs[name].path:
        visitor_uploads().hold(path)
    if options is None:
        return name
    tokenizer_list.change(name, tokenizer_list.specs[name].with_assumptions(options.assume))
    set_widgets(
        {
            f"bos-{name}": options.bos,
            f"eos-{name}": options.eos,
            f"preprocess-{name}": options.preprocess or None,
            f"max-len-{name}": options.max_len or None,
        }
    )
    return name
