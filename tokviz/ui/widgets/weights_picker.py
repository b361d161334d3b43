"""Choose the model whose weights go with a tokenizer."""

from pathlib import Path

import streamlit as st

from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.weights import locate_weights, weight_files
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined
from tokviz.ui.access import is_shared
from tokviz.ui.widgets.common import message, typed_path


def pick(handle: TokenizerHandle, action: str) -> Path | None:
    """None until the user asks, since weights are large. A visitor gets only those that lie
    beside the tokenizer."""
    path = handle.spec.path
    folder = path if path is None or path.is_dir() else path.parent
    with confined(handle.spec.roots):
        beside = str(folder) if folder and weight_files(folder) else ""
    if is_shared() and not beside:
        st.caption("This needs a model's weights, and none lie beside this tokenizer.")
        return None
    with (
        st.form(f"weights-{action}", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        name = st.text_input(
            "The model's weights: a folder, a file, or an hf: name to download",
            beside,
            key=f"weights-{action}-{handle.name}",
            placeholder="hf:distilbert/distilgpt2",
            disabled=is_shared(),
        )
        asked = st.form_submit_button(action, type="primary") and name.strip()
    if asked:
        try:
            with st.spinner("Fetching the weights…"):
                chosen = locate_weights(beside if is_shared() else typed_path(name))
            st.session_state.setdefault("weights", {})[action, handle.spec] = chosen
        except TokvizError as error:
            message(str(error))
    return picked(handle, action)


def picked(handle: TokenizerHandle, action: str) -> Path | None:
    weights: Path | None = st.session_state.get("weights", {}).get((action, handle.spec))
    return weights
