"""The options of the chosen tokenizers."""

from typing import Any

import streamlit as st

from tokviz.formats.assumptions import Assumption
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.rules.preprocessing import PREPROCESSINGS
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import Options, State
from tokviz.ui.widgets import controls
from tokviz.ui.widgets.common import show

_LONGEST = 2**31 - 1


def menu(session: Session, opened: Opened) -> None:
    with st.popover("Options", icon=":material/tune:", width="stretch"):
        if not opened.ready:
            st.caption("Choose a tokenizer first.")
        else:
            st.caption("Assumptions hold on every page, and the other options on Inspect alone.")
        for name, handle in opened.handles.items():
            _draw(session, name, handle)


def _draw(session: Session, name: str, handle: TokenizerHandle) -> None:
    options, info = session.state.options_of(name), handle.info

    def setter(option: str) -> controls.Setter:
        default = getattr(Options(), option)
        return lambda state, value: actions.set_options(state, name, **{option: value or default})

    def bound(option: str, value: object) -> dict[str, Any]:
        return controls.bound(f"{option}-{name}", value, setter(option))

    show("bold", handle.name)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for option, id in (("bos", info.bos), ("eos", info.eos)):
            on = getattr(options, option) and id is not None
            st.checkbox(f"Add {option.upper()}", on, disabled=id is None, **bound(option, on))
        controls.choice(
            "Prepare the text",
            f"preprocess-{name}",
            {key: key for key in PREPROCESSINGS},
            options.preprocess or None,
            setter("preprocess"),
            optional=True,
            placeholder="No",
            help="`match` is NFKC, trim, lower-case, and one space for each run of white space. "
            "`match-nopunct` also turns punctuation into spaces.",
            width=190,
        )
        binding = bound("max_len", options.max_len)
        st.number_input(
            "Most tokens (0 for all)", 0, _LONGEST, options.max_len, width=160, **binding
        )
    with st.container(horizontal=True, width=560):
        if not handle.spec.is_engine:
            for assumption in handle.assumptions:
                _assumption(name, assumption)
        else:
            _vocabulary(session, name, handle)


def _assumption(name: str, assumption: Assumption) -> None:
    def assume(state: State, value: str) -> State:
        chosen = state.options_of(name).assume | {assumption.key: value}
        return actions.set_options(state, name, assume=chosen)

    controls.choice(
        assumption.key.replace("-", " ").capitalize(),
        f"assume-{name}-{assumption.key}",
        {value: value for value in assumption.choices},
        assumption.value,
        assume,
        accept_new_options=assumption.free,
        help="The tokenizer's own file does not record this."
        + " Choose a value, or type your own." * assumption.free,
        width=170,
    )


def _vocabulary(session: Session, engine: str, handle: TokenizerHandle) -> None:
    tokenizer_list = session.visitor.tokenizer_list
    specs = {name: spec for name, spec in tokenizer_list.specs.items() if not spec.is_engine}
    lender = next((name for name, spec in specs.items() if spec == handle.spec.vocabulary), None)
    controls.choice(
        "Vocabulary that spells its ids",
        f"vocabulary-{engine}",
        {name: tokenizer_list.label(name) for name in specs},
        session.state.engine_vocabularies.get(engine, lender),
        lambda state, name: actions.set_engine_vocabulary(state, engine, name),
        optional=True,
    )
