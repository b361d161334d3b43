"""Choose the model whose weights go with a tokenizer."""

from functools import partial
from pathlib import Path

import streamlit as st

from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.weights import locate_weights, weight_files
from tokviz.runtime.files import confined
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.state import new_id
from tokviz.ui.widgets import controls
from tokviz.ui.widgets.common import result, typed_path


def pick(handle: TokenizerHandle, action: str, whole: bool = False) -> Path | None:
    """Ask for weights, and return them once the user has pressed `action` and they are here.

    `whole` downloads all of a model, and not only its embeddings.
    A guest gets only those that lie beside the tokenizer.
    """
    session = Session.current()
    is_guest = not session.visitor.is_owner
    path = handle.spec.path
    folder = path if path is None or path.is_dir() else path.parent
    with confined(handle.spec.roots):
        beside = str(folder) if folder and weight_files(folder) else ""
    if is_guest and not beside:
        st.caption("This needs a model's weights, and none lie beside this tokenizer.")
        return None
    control = _control(handle, action)

    def submit(typed: str) -> None:
        name = beside if is_guest else typed_path(typed)
        # The id makes each press a new attempt, for example after a failed download.
        session.dispatch(actions.set_control, control, (name, new_id()) if name else None)

    controls.form(
        "The model's weights: a folder, a file, or a Hub name to download",
        f"weights-{action}",
        controls.value_of(control, (beside, ""))[0],
        action,
        submit,
        primary=True,
        placeholder="distilbert/distilgpt2",
        disabled=is_guest,
    )
    return picked(handle, action, whole)


def picked(handle: TokenizerHandle, action: str, whole: bool = False) -> Path | None:
    asked = Session.current().state.controls.get(_control(handle, action))
    if asked is None:
        return None
    fetch = partial(locate_weights, asked[0], whole)
    return result("weights", asked, "Fetching the weights…", lambda _: fetch())


def _control(handle: TokenizerHandle, action: str) -> str:
    """Name the control. No link holds it, since it can start a large download."""
    return f"weights {action} {handle.spec.path or handle.name}"
