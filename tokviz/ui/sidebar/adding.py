"""The ways to add a tokenizer to the list: by name, from a short list, and by upload."""

from collections.abc import Sequence
from functools import partial

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from tokviz.formats.registry import FORMATS
from tokviz.loading.spec import TIKTOKEN
from tokviz.render.text.labels import file_size
from tokviz.runtime.errors import TokvizError
from tokviz.ui.session import Session
from tokviz.ui.state import actions, left_out
from tokviz.ui.widgets import controls
from tokviz.ui.widgets.common import button, typed_path

UPLOAD_TYPES = [
    *dict.fromkeys(
        name.rpartition(".")[2]
        for format in FORMATS
        for name in (*format.file_names, *format.suffixes)
    ),
    "spm",
    "jinja",
    "py",
    *(f"v{version}" for version in range(1, 16)),  # Mistral's tokenizer.model.v3 and so on.
]
"""The extensions that the browser uploads. It leaves out a model's gigabytes of weights."""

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
_FAILED_NAME = "failed_name"
"""The control with the last typed name that could not be added. It goes back into the box."""


def by_name(session: Session) -> None:
    if not session.visitor.is_owner:
        st.caption(
            "You are a guest, so you cannot open paths or the Hub. If you started this app, open "
            "the first address that it printed."
        )
        return
    failed = controls.value_of(_FAILED_NAME, "")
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
    key = session.bind("well-known", controls.value_of("well_known_clicks", 0)).key
    with st.popover("Well-known", icon=":material/star:", width="stretch", key=key):
        st.caption("A click downloads the tokenizer's files from Hugging Face, and no weights.")
        for title, (repository, about) in _WELL_KNOWN.items():
            label = f"**{title}** :small[`{repository}`, {about}]"
            add = partial(_add_well_known, session, repository)
            button(label, add, type="tertiary", key=f"known-{title}")


def by_upload(session: Session) -> None:
    visitor = session.visitor
    with st.popover("Upload a folder", icon=":material/drive_folder_upload:", width="stretch"):
        binding = session.bind("folder", "empty")
        files = st.file_uploader(
            "A tokenizer's folder", UPLOAD_TYPES, accept_multiple_files="directory", key=binding.key
        )

        def open_folder() -> None:
            binding.value = "used"
            _add_upload(session, st.session_state.get(binding.key) or [])

        if files:
            button("Open", open_folder, type="primary")
        if uploads := visitor.uploads.all():
            size = file_size(sum(upload.size for upload in uploads))
            st.caption(f"Your uploads and trained tokenizers take {size}.")
            with st.expander("Remove my uploads"):
                st.caption("This deletes them from the server, and cannot be undone.")
                button("Delete them all", session.tab.remove_uploads)


def _add_typed(session: Session, typed: str) -> None:
    def add() -> list[str]:
        return session.visitor.tokenizer_list.add_typed(name)

    session.dispatch(actions.set_control, _FAILED_NAME, None)
    if name := typed_path(typed):
        put_back = partial(actions.set_control, name=_FAILED_NAME, value=typed)
        session.tab.add_tokenizers(f"Opening {name}…", add, on_failure=put_back)
    else:
        session.dispatch(actions.report, "sidebar", "")


def _add_well_known(session: Session, repository: str) -> None:
    clicks = session.tab.store.state.controls.get("well_known_clicks", 0)
    session.dispatch(actions.set_control, "well_known_clicks", clicks + 1)  # Closes the menu.
    add = partial(session.visitor.tokenizer_list.add_typed, f"hf:{repository}")
    session.tab.add_tokenizers(f"Downloading {repository}…", add)


def _add_upload(session: Session, files: list[UploadedFile]) -> None:
    contents = {file.name: file.getvalue() for file in files}
    session.tab.add_tokenizers(
        "Opening the upload…", lambda: [session.visitor.add_upload(left_out.recorded(contents))]
    )
