"""Choose a corpus, for the pages that take one."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from tokviz.corpus.reading import Corpus
from tokviz.runtime import resources
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import stamp
from tokviz.runtime.resources import SAMPLE_TEXTS
from tokviz.ui.session import Session
from tokviz.ui.state import actions, uploads
from tokviz.ui.state.corpora import BUILT_IN, FAULTY_DATA, SAMPLES, Offer, typed_path
from tokviz.ui.state.state import CORPUS_SETTINGS, State
from tokviz.ui.state.visitor import Visitor
from tokviz.ui.widgets import controls
from tokviz.ui.widgets.common import show

_TRAINING_DATA = "data_corpus"
_LABELS = {"field": "Field", "group": "Group", "encoding": "Encoding"}


class Picked(NamedTuple):
    corpus: Corpus
    key: object
    """Changes with the choice, and with the files."""


def draw(
    session: Session, control: str, default: str | None = None, training_data: bool = False
) -> None:
    """Show the select box and the menu for uploads and fields."""
    label = "Training data" if training_data else "Corpus" if default else "Corpus (optional)"
    _box(session, label, control, default)
    _menu(session, control)


def box(session: Session, label: str, control: str, default: str | None, **options: Any) -> None:
    """Show a page's second corpus. It gets its menu once it is one of the user's."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _box(session, label, control, default, **options)
        if session.state.controls.get(control, SAMPLES) not in BUILT_IN:
            _menu(session, control)


def _menu(session: Session, control: str) -> None:
    """Offer uploads and fields. The settings that act are named beside the menu."""
    is_training_data = control == _TRAINING_DATA
    with st.popover("Files and fields", icon=":material/upload_file:", key=f"fields-{control}"):
        controls.uploader(
            "Upload text, JSON, CSV, TSV, Parquet or Arrow"
            + ", or a shard's files" * is_training_data,
            f"{control}-files",
            partial(_store, session, control),
            accept_multiple_files=True,
        )
        controls.text("Field with the text", f"{control}_field", placeholder="text")
        if not is_training_data:
            controls.text("Group by", f"{control}_group", placeholder="The file's name")
        controls.encoding(f"{control}_encoding")
    if settings := _settings(session.state, control):
        show("settings", [f"{_LABELS[name]}: {value}" for name, value in settings.items()])


def _settings(state: State, control: str) -> dict[str, str]:
    """Return the `CORPUS_SETTINGS` that act on the chosen corpus."""
    if state.controls.get(control, SAMPLES) in BUILT_IN:
        return {}
    offered = [name for name in CORPUS_SETTINGS if (control, name) != (_TRAINING_DATA, "group")]
    typed = {name: state.controls.get(f"{control}_{name}", "").strip() for name in offered}
    return {name: value for name, value in typed.items() if value}


def _box(session: Session, label: str, control: str, default: str | None, **options: Any) -> None:
    is_guest = not session.visitor.is_owner
    takes_shards, offers = default == FAULTY_DATA, session.visitor.tokenizer_list.corpora
    offered = [name for name, offer in offers.items() if takes_shards or not offer.is_shard]
    labels = {name: name for name in [*[FAULTY_DATA] * takes_shards, SAMPLES, *offered]}
    value = session.state.controls.get(control, default)
    for upload in session.visitor.uploads.all():
        if upload.kind == "corpus" or upload.name == value:
            more = f" and {len(upload.paths) - 1} more" * (len(upload.paths) > 1)
            labels[upload.name] = f"{upload.folder.name.capitalize()}: {upload.paths[0]}{more}"
    if value and value not in labels and value.startswith(uploads.PREFIX):
        labels[value] = "An upload that is not here"
    options.setdefault("placeholder", "Choose one" if is_guest else "Choose, or type a path")

    def choose(state: State, name: str | None) -> State:
        return actions.choose_corpus(state, control, None if name == default else name)

    options |= {"accept_new_options": not is_guest, "optional": default is None}
    controls.choice(label, control, labels, value, choose, **options)


def chosen(visitor: Visitor, state: State, control: str, default: str | None) -> Corpus | None:
    """Return the corpus that a control names. Raise if this visitor cannot have it."""
    if (name := state.controls.get(control, default)) is None:
        return None
    path, roots, named_from = _offer(visitor, name)
    field, group, encoding = map(_settings(state, control).get, CORPUS_SETTINGS)
    remedy = "Choose its encoding under Files and fields."
    settings = field, group, encoding or "utf-8", remedy
    return Corpus([path], *settings, roots, named_from=named_from)


def watched(session: Session, control: str, default: str | None = None) -> Picked | None:
    """Return the chosen corpus, and draw the page again when its files change."""
    corpus = chosen(session.visitor, session.state, control, default)
    if corpus is None:
        return None
    stamps = _stamps(corpus)
    session.watch(lambda: _stamps(corpus) != stamps)
    state = session.state
    return Picked(corpus, (state.controls.get(control), _settings(state, control), stamps))


def _offer(visitor: Visitor, name: str) -> Offer:
    offers = {
        SAMPLES: Offer(SAMPLE_TEXTS / "parallel", None, SAMPLE_TEXTS),
        FAULTY_DATA: Offer(resources.FAULTY_DATA, None, resources.FAULTY_DATA),
        **visitor.tokenizer_list.corpora,
    }
    if name in offers:
        return offers[name]
    if upload := visitor.uploads.find(name):
        return Offer(upload.folder, (upload.folder,), upload.folder)
    if name.startswith(uploads.PREFIX):
        raise TokvizError(
            "The uploaded corpus is not on this server. Upload it again under Files and fields, "
            "or open a workspace file that was saved with it."
        )
    if not visitor.is_owner:
        raise TokvizError(f"{name}: this app does not offer that corpus. Choose another.")
    return Offer(Path(typed_path(name)))


def _stamps(corpus: Corpus) -> list[object]:
    try:
        return [(file, stamp(file)) for file in replace(corpus).files()]
    except TokvizError:
        return []  # Reading it says what is wrong.


def _store(session: Session, control: str, files: list[UploadedFile]) -> None:
    with session.reporting("page"):
        upload = session.visitor.uploads.store({f.name: f.getvalue() for f in files}, "corpus")
        session.dispatch(actions.choose_corpus, control, upload.name)
