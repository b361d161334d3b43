"""The Train page: a new tokenizer from a corpus, to inspect at once and to download."""

import io
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import streamlit as st

from tokviz.building.training.recipes import ALPHABETS, FLAVORS, Recipe, train
from tokviz.corpus.reading import Corpus
from tokviz.formats.flavor import MODEL_FILES
from tokviz.loading.handle import TokenizerHandle
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.ui.pages.inspect import page as inspect_page
from tokviz.ui.state import jobs, session
from tokviz.ui.state.corpora import SAMPLES, Offer
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.state.uploads import visitor_uploads
from tokviz.ui.widgets import corpus_picker
from tokviz.ui.widgets.common import download, lasting, message, typed_path

_ABOUT = {
    "unigram": "SentencePiece, with byte fallback",
    "bpe": "Byte-level BPE",
    "pa": "BPE that evens out the cost of languages",
    "char": "An id per character; drops the unseen",
    "codepoint": "An id per character; 0 for the unseen",
    "small-bpe": "BPE without an alphabet; drops unseen bytes",
}


def draw(tokenizer_list: TokenizerList, _: dict[str, TokenizerHandle]) -> None:
    left, right = st.columns([2, 3], gap="medium")
    captions = [_ABOUT[name] for name in FLAVORS]
    flavor = left.radio("Flavor", FLAVORS, captions=captions, **lasting("flavor"))
    with right:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            picked = corpus_picker.pick(tokenizer_list, "train_corpus", SAMPLES)
        dev = _development_set(tokenizer_list) if flavor == "pa" else None
        recipe, out, overwrite = _recipe(flavor), "", False
        if not tokenizer_list.shared:
            out = st.text_input(
                "Directory", placeholder="A temporary one, to download", **lasting("directory")
            )
            overwrite = st.checkbox("Replace a tokenizer that is there")
        if st.button("Train", type="primary", disabled=not picked) and picked:
            dev_set = dev and replace(picked.corpus, paths=[dev.path], roots=dev.roots)
            _train(tokenizer_list, recipe, picked.corpus, dev_set, typed_path(out), overwrite)
        if trained := st.session_state.get("trained"):
            _offer(tokenizer_list, *trained)


def _recipe(flavor: str) -> Recipe:
    sized, named = flavor not in ALPHABETS, flavor in MODEL_FILES
    with st.container(horizontal=True):
        size = st.number_input(
            "Vocabulary size", value=2000, step=500, disabled=not sized, **lasting("size")
        )
        condition = st.text_input(
            "Condition", Recipe.condition, disabled=not named, max_chars=60, **lasting("condition")
        )
    return Recipe(flavor, size if sized else None, condition if named else Recipe.condition)


def _development_set(tokenizer_list: TokenizerList) -> Offer | None:
    about = "The corpus itself, which must then be parallel"
    label = st.selectbox(
        "Parallel text to balance on",
        [*tokenizer_list.corpora],
        None,
        placeholder=about,
        accept_new_options=not tokenizer_list.shared,
    )
    if label is None or label in tokenizer_list.corpora or tokenizer_list.shared:
        return tokenizer_list.corpora.get(label or "")
    return Offer(Path(typed_path(label)))


def _train(
    tokenizer_list: TokenizerList,
    recipe: Recipe,
    corpus: Corpus,
    dev: Corpus | None,
    typed: str,
    overwrite: bool,
) -> None:
    st.session_state.trained = None
    out = (
        Path(typed).expanduser().absolute()
        if typed
        else visitor_uploads().store([]) / recipe.flavor
    )
    try:
        with st.spinner("Training…", show_time=True):
            bar = st.progress(0)
            reading = replace(
                corpus, progress=lambda done, total: jobs.show_share(bar, done / total)
            )
            notices = train(recipe, reading, out, dev, overwrite)
        st.session_state.trained = tokenizer_list.add_upload(out.resolve())[0], out, notices
        st.rerun()  # The sidebar lists it now.
    except TokvizError as error:
        bar.empty()
        message(str(error))


def _offer(tokenizer_list: TokenizerList, name: str, out: Path, notices: list[str]) -> None:
    for notice in [
        f"Trained {tokenizer_list.labels[name]}. It is in the sidebar's list.",
        *notices,
    ]:
        message(notice, "note")
    with st.container(horizontal=True):
        others = [other for other in st.session_state.chosen if other != name]
        names = [name, *others][: limits.SIDE_BY_SIDE]
        inspect_page.open_button(session.editor_text().text, names, "trained-inspect")
        download(
            "Download", partial(_zipped, out), "tokenizer.zip", "Its directory, as a ZIP file."
        )


def _zipped(folder: Path) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, f"{folder.name}/{file.name}")
    return data.getvalue()
