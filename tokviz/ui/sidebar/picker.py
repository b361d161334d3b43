"""The sidebar: choose tokenizers, and see the card and options of each."""

from functools import partial

import streamlit as st

from tokviz.loading.chosen import ChosenTokenizer
from tokviz.render.html.templating import render
from tokviz.render.text.labels import file_size
from tokviz.runtime import limits
from tokviz.ui.session import Session
from tokviz.ui.sidebar import adding, options, share_menu
from tokviz.ui.state import actions, lint_counts
from tokviz.ui.state.jobs import is_worth_retrying
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.tokenizer_list import NotDownloadedError
from tokviz.ui.widgets import controls
from tokviz.ui.widgets.common import action_button, html, message, outcome, problem, retry_button


def draw(session: Session, opened: Opened) -> None:
    tokenizer_list, chosen = session.visitor.tokenizer_list, list(session.state.tokenizers)

    def labels_of(names: list[str]) -> list[str]:
        return [tokenizer_list.label(name) for name in names]

    st.multiselect(
        "Tokenizers",
        list(dict.fromkeys([*tokenizer_list.labels, *chosen])),
        chosen,
        format_func=tokenizer_list.label,
        max_selections=limits.SIDE_BY_SIDE,
        placeholder="Choose up to six",
        select_all=False,
        wrap=True,
        **controls.bound("chosen", chosen, actions.choose_tokenizers, look=labels_of),
    )
    adding.by_name(session)
    st.caption("Or drop or paste a folder, a file or an address anywhere.")
    with st.container(key="sidebar-messages"):
        for error in tokenizer_list.launch_errors:
            message(error)
        problem("sidebar")
        for job, title in list(session.tab.under_way.items()):
            try:
                outcome(job, title)
            finally:
                if job.done():
                    session.tab.under_way.pop(job, None)
        explain_failures(session, opened, "sidebar")
    with st.container(horizontal=True, gap="xsmall", key="menus"):
        adding.well_known(session)
        adding.by_upload(session)
        options.menu(session, opened)
        share_menu.menu(session)
    html("".join(_card(session, name, choice) for name, choice in opened.ready.items()))


def _card(session: Session, name: str, choice: ChosenTokenizer) -> str:
    """Render what a tokenizer is, and the options chosen for it."""
    handle, info = choice.handle, choice.handle.info
    ids = {"BOS": info.bos, "EOS": info.eos, "padding": info.pad}
    roles = [f"{role} {id}" for role, id in ids.items() if id is not None]
    roles += ["chat template"] if info.chat_template else []
    size = file_size(handle.size) if handle.file else None
    counts = lint_counts.known(handle)
    if counts is None and not handle.spec.is_engine:
        session.watch(lambda: lint_counts.known(handle))  # Another tab may have asked for them.
    lint = None if handle.spec.is_engine else (name, counts)
    facts = handle.name, info, handle.file, size, roles, choice.options, lint
    return render("app.html", "card", *facts)


def explain_failures(session: Session, opened: Opened, place: str) -> None:
    """Say why each tokenizer is not open, and offer what would mend that."""
    for number, (name, error) in enumerate(opened.failed.items()):
        message(str(error))
        if session.state.options_of(name).assume and not isinstance(error, NotDownloadedError):
            reset = partial(actions.set_options, tokenizer=name, assume={})
            action_button("Reset its assumptions", reset, key=f"{place}-reset-{number}")
    if any(map(is_worth_retrying, opened.failed.values())):
        retry_button(place)
    failed = opened.failed.items()
    absent = [name for name, error in failed if isinstance(error, NotDownloadedError)]
    adding.offer_download(session, absent, f"{place}-download")
