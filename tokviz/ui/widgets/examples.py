"""Examples that each teach one thing, on the demo tokenizers."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import streamlit as st

from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.state import CONTROLS, Options, State
from tokviz.ui.state.workspace import Workspace
from tokviz.ui.widgets.common import action_button


class Example(NamedTuple):
    workspace: Workspace
    lesson: str
    """It names no control, since the presentation mode hides them."""


def _inspect(text: str, *demos: str, pieces: bool = True) -> Workspace:
    names = [f"demo:{name}" for name in demos]
    return Workspace("inspect", names, text=text, view={"pieces": True} if pieces else {})


EXAMPLES = {
    "Byte fallback": Example(
        _inspect("the river ᚠᚢᚦ", "unigram", "codepoint"),
        "Neither has seen runes. With byte fallback each becomes three tokens, and comes back. "
        "Without it, they are all the same unknown token.",
    ),
    "A split emoji": Example(
        _inspect("👍🏽", "bpe", "unigram", pieces=False),
        "One glyph is two characters and eight bytes, so a token can hold half a character. "
        "Each stripe is a token: click one to see its bytes.",
    ),
    "A leading space": Example(
        _inspect("the the\nthe", "bpe", "unigram"),
        "The space belongs to the word after it, so the same word has other tokens at the start "
        "of a line. Unigram makes a space up for the first.",
    ),
    "Digits": Example(
        _inspect("100 1000 10000\n2024 2025", "bpe", "pa"),
        "Numbers are cut by frequency and not by place value, so neighbours get unlike tokens.",
    ),
    "Silent loss": Example(
        _inspect("the caXt costs 5 €", "small-bpe", "bpe"),
        "The small BPE has no unknown token. Bytes that it never saw vanish, and a merge can "
        "cross the gap.",
    ),
    "A doubled BOS": Example(
        _inspect("<s><|im_start|>user\nHi<|im_end|>", "chat"),
        "The chat template wrote one BOS into the text, and the tokenizer adds another. "
        "Encode a rendered chat with `add_special_tokens=False`.",
    ),
    "Cost per language": Example(
        Workspace("languages", ["demo:bpe", "demo:pa"]),
        "The same sentences cost more in some languages. Parity-aware training evens that out.",
    ),
    "A spoilt GGUF": Example(
        Workspace("verify", ["demo:instruct", "demo:converted"]),
        "The file loads, and has the model's vocabulary. Yet a chat reaches it as other tokens.",
    ),
    "A regression": Example(
        Workspace("regressions", compared=["demo:bpe", "demo:regressed"]),
        "No corpus is needed: each change is given the shortest text that shows it.",
    ),
}


def menu(session: Session) -> None:
    # Opening an example starts a history entry, and a new key closes the menu.
    key = f"examples-{session.state.entry}"
    with st.popover("Examples", icon=":material/lightbulb:", type="tertiary", key=key):
        for title, example in EXAMPLES.items():
            titled = replace(example.workspace, example=title)
            action_button(title, partial(actions.open_example, example=titled), type="tertiary")


def lesson(state: State) -> None:
    """Show the last example's lesson, for as long as it is true of the page."""
    example = EXAMPLES.get(state.example)
    if example and _is_shown(example.workspace, state):
        st.info(f"**{state.example}.** {example.lesson}", icon=":material/lightbulb:")


def _is_shown(example: Workspace, state: State) -> bool:
    shown = state.compared if example.compared else state.tokenizers
    corpora = [name for name in CONTROLS[state.page] if name.endswith("_corpus")]
    return (
        state.page == example.page
        and list(shown) == (example.compared or example.tokenizers)
        and not any(name in state.controls for name in corpora)
        and (example.text is None or _has_only_the_text(example.text, state))
    )


def _has_only_the_text(text: str, state: State) -> bool:
    is_plain = all(state.options_of(name) == Options() for name in state.tokenizers)
    return state.text.value == text and is_plain and state.specials and not state.yaml
