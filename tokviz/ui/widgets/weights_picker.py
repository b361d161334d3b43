"""Choose the model whose weights go with a tokenizer."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.weights import locate_weights, model_files, require_readers, weight_files
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, stamp
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.corpora import typed_path
from tokviz.ui.state.state import new_id
from tokviz.ui.widgets import controls
from tokviz.ui.widgets.common import message, result


class Weights(NamedTuple):
    path: Path
    version: object
    """Changes with the files and with each press, so it belongs among a result's inputs."""


def pick(handle: TokenizerHandle, action: str, whole: bool = False) -> Weights | None:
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
    if missing := _missing_packages(whole):
        session.watch(lambda: _missing_packages(whole) != missing)
        message(missing, "note")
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


def picked(handle: TokenizerHandle, action: str, whole: bool = False) -> Weights | None:
    session = Session.current()
    if (asked := session.state.controls.get(_control(handle, action))) is None:
        return None
    fetch = partial(locate_weights, asked[0], whole)
    if (path := result("weights", asked, "Fetching the weights…", lambda _: fetch())) is None:
        return None
    stamps = partial(_stamps, handle, path)
    drawn = stamps()
    session.watch(lambda: stamps() != drawn)
    return Weights(path, (asked, drawn))


def _stamps(handle: TokenizerHandle, weights: Path) -> list[object]:
    with suppress(OSError), confined(handle.spec.roots):  # Reading them says what is wrong.
        return [(file, stamp(file)) for file in model_files(weights)]
    return []


def _missing_packages(whole: bool) -> str:
    try:
        require_readers(whole)
    except TokvizError as error:
        return str(error)
    return ""


def _control(handle: TokenizerHandle, action: str) -> str:
    """Name the control. No link holds it, since it can start a large download."""
    return f"weights {action} {handle.spec.path or handle.name}"
