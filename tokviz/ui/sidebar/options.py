"""The options of one tokenizer."""

from dataclasses import replace

import streamlit as st

from tokviz.loading.chosen import Choice
from tokviz.loading.handle import Source
from tokviz.loading.names import Address
from tokviz.loading.rules.preprocessing import PREPARATIONS
from tokviz.render.text.labels import escape
from tokviz.runtime.errors import TokvizError
from tokviz.ui.state.tokenizer_list import Shelf
from tokviz.ui.widgets.common import lasting, message


def draw(shelf: Shelf, key: str, source: Source) -> Choice:
    card = source.card
    st.html(f"<strong>{escape(source.name)}</strong>")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bos = st.checkbox("Add BOS", disabled=card.bos is None, **lasting(f"bos-{key}"))
        eos = st.checkbox("Add EOS", disabled=card.eos is None, **lasting(f"eos-{key}"))
        preprocess = st.selectbox(
            "Prepare the text",
            list(PREPARATIONS),
            index=None,
            placeholder="No",
            help="`match` is NFKC, trim, lower-case, and one space for each run of white space. "
            "`match-nopunct` also turns punctuation into spaces.",
            width=190,
            **lasting(f"preprocess-{key}"),
        )
        max_len = st.number_input(
            "Most tokens",
            1,
            value=None,
            placeholder="No limit",
            width=140,
            **lasting(f"max-len-{key}"),
        )
    with st.container(horizontal=True, width=560):
        if source.address.command is None:
            _assumptions(shelf, key, source)
        else:
            _vocabulary(shelf, key, source.address)
    if error := st.session_state.get("option_errors", {}).get(key):
        message(error)
    return Choice(
        source, bos and card.bos is not None, eos and card.eos is not None, preprocess, max_len
    )


def _assumptions(shelf: Shelf, key: str, source: Source) -> None:
    def change(setting: str, widget: str) -> None:
        chosen = dict(source.address.assume) | {setting: st.session_state[widget]}
        _change(shelf, key, replace(source.address, assume=tuple(chosen.items())))

    for assumption in source.assumptions:
        widget = f"assume-{key}-{assumption.key}"
        st.session_state[widget] = assumption.value
        st.selectbox(
            assumption.key.replace("-", " ").capitalize(),
            [*dict.fromkeys([*assumption.choices, assumption.value])],
            key=widget,
            on_change=change,
            args=(assumption.key, widget),
            accept_new_options=assumption.free,
            help="The tokenizer's own file does not record this."
            + " Choose a value, or type your own." * assumption.free,
            width=170,
        )


def _vocabulary(shelf: Shelf, key: str, address: Address) -> None:
    offered = {name: other for name, other in shelf.addresses.items() if other.command is None}
    widget = f"vocabulary-{key}"
    st.session_state[widget] = next((n for n in offered if offered[n] == address.vocabulary), None)
    st.selectbox(
        "Vocabulary that spells its ids",
        [*offered],
        index=None,
        format_func=shelf.labels.__getitem__,
        key=widget,
        on_change=lambda: _change(
            shelf, key, address.spelled_by(offered.get(st.session_state[widget]))
        ),
    )


def _change(shelf: Shelf, key: str, address: Address) -> None:
    st.session_state.option_errors = {}
    try:
        shelf.change(key, address)
    except TokvizError as error:
        st.session_state.option_errors = {key: str(error)}
