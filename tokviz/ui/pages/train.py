"""The Train page: a new tokenizer from a corpus, to inspect at once and to download."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import streamlit as st

from tokviz.building.training.recipes import ALPHABETS, FLAVORS, Recipe
from tokviz.corpus.reading import Corpus
from tokviz.formats.flavor import MODEL_FILES
from tokviz.render.blocks import Entry
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import listing
from tokviz.ui.session import Session
from tokviz.ui.state import training
from tokviz.ui.state.corpora import SAMPLES, typed_path
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State
from tokviz.ui.state.uploads import zipped
from tokviz.ui.state.visitor import TrainingRun, Visitor
from tokviz.ui.widgets import controls, corpus_picker, reports
from tokviz.ui.widgets.common import (
    button,
    download,
    inspect_button,
    message,
    outcome,
)

_ABOUT = {
    "unigram": "SentencePiece, with byte fallback",
    "bpe": "Byte-level BPE",
    "pa": "BPE that evens out the cost of languages",
    "char": "An id per character; drops the unseen",
    "codepoint": "An id per character; 0 for the unseen",
    "small-bpe": "BPE without an alphabet; drops unseen bytes",
}
_SIZE = 2000


def draw(session: Session, _: Opened) -> None:
    flavor, runs = _flavor(session.state), session.visitor.training_runs
    left, right = st.container(key="beside").columns([2, 3], gap="medium")
    left.radio(
        "Flavor",
        FLAVORS,
        list(FLAVORS).index(flavor),
        captions=[_ABOUT[name] for name in FLAVORS],
        **controls.bound("flavor", flavor, controls.setter_of("flavor")),
    )
    with right:
        with st.container():
            _settings(session, flavor)
        can_start = all(run.job.done() for run in runs)
        with st.container():
            try:
                _corpora(session.visitor, session.state)
            except TokvizError as error:
                message(str(error))
                can_start = False
            button("Train", partial(_start, session), type="primary", disabled=not can_start)
        for number, run in reversed(list(enumerate(runs, 1))):
            with st.container(border=True, key=f"run-{number}"):
                _run(session.visitor, number, run)


def _flavor(state: State) -> str:
    flavor: str = state.controls.get("flavor", "")
    return flavor if flavor in FLAVORS else next(iter(FLAVORS))


def _settings(session: Session, flavor: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        corpus_picker.draw(session, "train_corpus", SAMPLES)
    with st.container(horizontal=True):
        size = controls.value_of("size", _SIZE)
        binding = controls.bound("size", size, controls.setter_of("size", _SIZE))
        st.number_input(
            "Vocabulary size", value=size, step=500, disabled=flavor in ALPHABETS, **binding
        )
        unnamed = flavor not in MODEL_FILES
        controls.text("Condition", "condition", Recipe.condition, disabled=unnamed, max_chars=60)
    if session.visitor.is_owner:
        controls.text("Directory", "directory", placeholder="A temporary one, to download")
        controls.switch("Replace a tokenizer that is there", "overwrite", False, st.checkbox)
    if flavor == "pa":
        about = "The corpus itself, which must then be parallel"
        label = "Parallel text to balance on"
        corpus_picker.box(session, label, "dev_corpus", None, placeholder=about)


def _start(session: Session) -> None:
    with suppress(TokvizError):  # The page says what is wrong with a corpus.
        _train(session.visitor, session.tab.store.state)


def _train(visitor: Visitor, state: State) -> None:
    flavor, values = _flavor(state), state.controls
    size = None if flavor in ALPHABETS else values.get("size", _SIZE)
    condition = values.get("condition", Recipe.condition)
    recipe = Recipe(flavor, size, condition if flavor in MODEL_FILES else Recipe.condition)
    corpus, dev = _corpora(visitor, state)
    facts = [("corpus", _described(visitor, values.get("train_corpus", SAMPLES), corpus))]
    facts += [("balanced on", _described(visitor, values["dev_corpus"], dev))] if dev else []
    facts += [("condition", recipe.condition)] * (flavor in MODEL_FILES)
    typed = typed_path(values.get("directory", "")) if visitor.is_owner else ""
    directory = Path(typed).expanduser().absolute() if typed else None
    training.start(visitor, recipe, corpus, dev, directory, values.get("overwrite", False), facts)


def _corpora(visitor: Visitor, state: State) -> tuple[Corpus, Corpus | None]:
    """Return the corpus, and the parallel text to balance on. Raise if one cannot be had."""
    corpus = corpus_picker.chosen(visitor, state, "train_corpus", SAMPLES)
    assert corpus
    is_balanced = _flavor(state) == "pa"
    return corpus, corpus_picker.chosen(visitor, state, "dev_corpus", None) if is_balanced else None


def _described(visitor: Visitor, name: str, corpus: Corpus) -> str:
    """Name a corpus, with the settings that it is read by."""
    upload = visitor.uploads.find(name)
    parts = [listing(upload.paths) if upload else name]
    parts += [f"field {corpus.text_field}"] * bool(corpus.text_field)
    parts += [f"grouped by {corpus.group_by}"] * bool(corpus.group_by)
    parts += [corpus.encoding] * (corpus.encoding != "utf-8")
    return ", ".join(parts)


def _run(visitor: Visitor, number: int, run: TrainingRun) -> None:
    reports.draw([Entry(f"Run {number}", run.title, facts=run.facts)])
    trained = outcome(run.job, "Training…")
    if trained is None or (upload := visitor.uploads.find(trained.name)) is None:
        return
    listed = f"It is in the sidebar's list, as {visitor.tokenizer_list.label(trained.name)}."
    for notice in [listed, *trained.notices]:
        message(notice, "note")
    with st.container(horizontal=True):
        inspect_button(None, [trained.name], f"trained-inspect-{number}")
        name, about = f"{upload.title or 'tokenizer'}.zip", "Its directory, as a ZIP file."
        download("Download", name, about, lambda: zipped(upload.read()), key=f"trained-{number}")
