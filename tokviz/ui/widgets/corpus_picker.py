"""Choose a corpus, for the pages that take one."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from tokviz.corpus.reading import Corpus
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import stamp
from tokviz.runtime.resources import SAMPLE_TEXTS
from tokviz.ui.state.corpora import SAMPLES, UPLOAD, Offer
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.state.uploads import visitor_uploads
from tokviz.ui.widgets.common import encoding_box, lasting, message, per_session, typed_path


class Picked(NamedTuple):
    corpus: Corpus
    key: object
    """Changes with the choice, and with the files."""


def pick(tokenizer_list: TokenizerList, key: str, default: str | None = None) -> Picked | None:
    offers = {SAMPLES: Offer(SAMPLE_TEXTS / "parallel"), **tokenizer_list.corpora}
    per_session(key, lambda: default)
    label = st.selectbox(
        "Corpus" if default else "Corpus (optional)",
        [*offers],
        index=None,
        placeholder="Choose one" if tokenizer_list.shared else "Choose, or type a path",
        accept_new_options=not tokenizer_list.shared,
        **lasting(key),
    )
    with st.popover("Files and fields", icon=":material/upload_file:"):
        uploader = f"corpus-files-{len(tokenizer_list.corpora)}"
        st.file_uploader(
            "Upload text, JSON Lines, CSV, TSV or Parquet",
            accept_multiple_files=True,
            key=uploader,
            on_change=_store,
            args=(tokenizer_list, uploader, key),
        )
        field = st.text_input("Field with the text", placeholder="text", **lasting("corpus_field"))
        group = st.text_input("Group by", placeholder="The file's name", **lasting("corpus_group"))
        encoding = encoding_box("corpus_encoding")
    if error := st.session_state.get("corpus_error"):
        message(error)
    if label is None or (label not in offers and tokenizer_list.shared):
        return None
    path, roots = offers.get(label) or Offer(Path(typed_path(label)))
    remedy = "Choose its encoding under Files and fields."
    corpus = Corpus([path], field.strip() or "text", group.strip() or None, encoding, remedy, roots)
    try:
        stamps = [stamp(file) for file in replace(corpus).files()]
    except TokvizError:
        stamps = []  # Reading it says what is wrong.
    return Picked(corpus, (path, field, group, encoding, stamps))


def _store(tokenizer_list: TokenizerList, uploader: str, key: str) -> None:
    st.session_state.corpus_error = None
    if not (files := st.session_state[uploader]):
        return
    try:
        folder = visitor_uploads().store([(file.name, file.getvalue()) for file in files])
    except TokvizError as error:
        st.session_state.corpus_error = str(error)
        return
    more = f" and {len(files) - 1} more" * (len(files) > 1)
    label = f"{UPLOAD}{len(tokenizer_list.corpora) + 1}: {files[0].name}{more}"
    tokenizer_list.corpora[label] = Offer(folder, (folder,))
    st.session_state[key] = label
