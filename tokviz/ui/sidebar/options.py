"""The options of one tokenizer."""

import streamlit as st

from tokviz.loading.chosen import ChosenTokenizer
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.rules.preprocessing import PREPROCESSINGS
from tokviz.loading.spec import TokenizerSpec
from tokviz.render.html import app as app_html
from tokviz.runtime.errors import TokvizError
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.widgets.common import lasting, message


def draw(tokenizer_list: TokenizerList, key: str, handle: TokenizerHandle) -> ChosenTokenizer:
    info = handle.info
    st.html(app_html.bold(handle.name))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bos = st.checkbox("Add BOS", disabled=info.bos is None, **lasting(f"bos-{key}"))
        eos = st.checkbox("Add EOS", disabled=info.eos is None, **lasting(f"eos-{key}"))
        preprocess = st.selectbox(
            "Prepare the text",
            list(PREPROCESSINGS),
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
        if handle.spec.command is None:
            _assumptions(tokenizer_list, key, handle)
        else:
            _vocabulary(tokenizer_list, key, handle.spec)
    if error := st.session_state.get("option_errors", {}).get(key):
        message(error)
    return ChosenTokenizer(
        handle, bos and info.bos is not None, eos and info.eos is not None, preprocess, max_len
    )


def _assumptions(tokenizer_list: TokenizerList, key: str, handle: TokenizerHandle) -> None:
    def change(setting: str, widget: str) -> None:
        chosen = dict(handle.spec.assume) | {setting: st.session_state[widget]}
        _change(tokenizer_list, key, handle.spec.with_assumptions(chosen))

    for assumption in handle.assumptions:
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


def _vocabulary(tokenizer_list: TokenizerList, key: str, spec: TokenizerSpec) -> None:
    offered = {name: other for name, other in tokenizer_list.specs.items() if other.command is None}
    widget = f"vocabulary-{key}"
    st.session_state[widget] = next((n for n in offered if offered[n] == spec.vocabulary), None)
    st.selectbox(
        "Vocabulary that spells its ids",
        [*offered],
        index=None,
        format_func=tokenizer_list.labels.__getitem__,
        key=widget,
        on_change=lambda: _change(
            tokenizer_list, key, spec.with_vocabulary(offered.get(st.session_state[widget]))
        ),
    )


def _change(tokenizer_list: TokenizerList, key: str, spec: TokenizerSpec) -> None:
    st.session_state.option_errors = {}
    try:
        tokenizer_list.change(key, spec)
    except TokvizError as error:
        st.session_state.option_errors = {key: str(error)}
