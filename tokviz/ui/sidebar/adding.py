"""The ways to add a tokenizer to the list: by name, from a short list, and by upload."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from tokviz.loading.spec import TIKTOKEN
from tokviz.render.text.labels import file_size
from tokviz.runtime.errors import TokvizError
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.corpora import typed_path
from tokviz.ui.state.dropping import FAILED_NAME, open_name
from tokviz.ui.widgets import controls
from tokviz.ui.widgets.common import button

_GATED = "needs a login and accepted terms"
_WELL_KNOWN = {
    "GPT-2": ("openai-community/gpt2", "about 3 MB, no login"),
    "Llama 3.2": ("meta-llama/Llama-3.2-1B-Instruct", _GATED),
    "Qwen 2.5": ("Qwen/Qwen2.5-0.5B-Instruct", "no login"),
    "Gemma 3": ("google/gemma-3-1b-it", _GATED),
    "Mistral 7B": ("mistralai/Mistral-7B-Instruct-v0.3", "may need a login"),
    "BERT": ("google-bert/bert-base-uncased", "about 1 MB, no login"),
    "T5": ("google-t5/t5-small", "about 2 MB, no login"),
    "XLM-R": ("FacebookAI/xlm-roberta-base", "about 14 MB, no login"),
}
"""Each one's repository, and what its download takes. A size is given where it was measured."""
_CLICKS = "menu_clicks"
"""The control that counts the clicks in the menus. Each gives them new keys, which closes them."""


def by_name(session: Session) -> None:
    if not session.visitor.is_owner:
        st.caption(
            "You are a guest, so you cannot open paths or the Hub. If you started this app, open "
            "the first address that it printed."
        )
        return
    failed = controls.value_of(FAILED_NAME, "")
    submit = partial(_add_typed, session)
    example = "openai-community/gpt2"
    controls.form("Path or Hub name", "add", failed, "Add", submit, True, placeholder=example)


def offer_download(session: Session, names: Sequence[str], key: str) -> None:
    """Offer to download the Hub tokenizers that a link names."""

    def download() -> actions.Action:
        errors = []
        for name in names:
            try:
                session.visitor.tokenizer_list.download(name)
            except TokvizError as error:
                errors.append(str(error))
        session.visitor.tokenizers.forget_failures()
        return partial(actions.report, place="sidebar", problem=" ".join(errors))

    if names:
        source = "" if any(name.startswith(TIKTOKEN) for name in names) else " from the Hub"
        label = f"Download {'it' if len(names) == 1 else 'them'}{source}"
        button(label, partial(session.tab.dispatch_later, "Downloading…", download), key=key)


def well_known(session: Session) -> None:
    if not session.visitor.is_owner:
        return
    key = session.bind("well-known", controls.value_of(_CLICKS, 0)).key
    with st.popover("Well-known", icon=":material/star:", width="stretch", key=key):
        st.caption("A click downloads the tokenizer's files from Hugging Face, and no weights.")
        for title, (repository, about) in _WELL_KNOWN.items():
            label = f"**{title}** :small[`{repository}`, {about}]"
            add = partial(_add_well_known, session, repository)
            button(label, add, type="tertiary", key=f"known-{title}")


def by_upload(session: Session) -> None:
    visitor = session.visitor
    key = session.bind("upload", controls.value_of(_CLICKS, 0)).key
    with st.popover(
        "Upload a folder", icon=":material/drive_folder_upload:", width="stretch", key=key
    ):
        # assets/drop.js knows these buttons by their keys, and asks for the files.
        with st.container(horizontal=True):
            close = partial(_close_the_menu, session)
            button("Choose a folder", close, key="choose-folder", type="primary")
            button("Choose files or a ZIP", close, key="choose-files")
        st.caption("Or drop them anywhere on the page. A model's weights are not sent.")
        if uploads := visitor.uploads.all():
            size = file_size(sum(upload.size for upload in uploads))
            st.caption(f"Your uploads and trained tokenizers take {size}.")
            with st.expander("Remove my uploads"):
                st.caption("This deletes them from the server, and cannot be undone.")
                button("Delete them all", session.tab.remove_uploads)


def _add_typed(session: Session, typed: str) -> None:
    session.dispatch(actions.set_control, FAILED_NAME, None)
    if name := typed_path(typed):
        put_back = partial(actions.set_control, name=FAILED_NAME, value=typed)
        add = partial(open_name, session.visitor, name, stay=True)
        session.tab.dispatch_later(f"Opening {name}…", add, on_failure=put_back)
    else:
        session.dispatch(actions.report, "sidebar", "")


def _add_well_known(session: Session, repository: str) -> None:
    _close_the_menu(session)
    add = partial(open_name, session.visitor, f"hf:{repository}", stay=True)
    session.tab.dispatch_later(f"Downloading {repository}…", add)


def _close_the_menu(session: Session) -> None:
    session.dispatch(
        actions.set_control, _CLICKS, session.tab.store.state.controls.get(_CLICKS, 0) + 1
    )
