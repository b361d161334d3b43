"""Examples that each teach one thing, on the demo tokenizers."""

import streamlit as st

from tokviz.ui.state import session
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.state.workspace import Workspace
from tokviz.ui.widgets.common import later


def _inspect(text: str, *demos: str) -> Workspace:
    names = [name if name == "bytes" else f"demo:{name}" for name in demos]
    return Workspace("inspect", names, text=text, view={"pieces": True})


EXAMPLES = {
    "Byte fallback": (
        _inspect("the river ᚠᚢᚦ", "unigram", "codepoint"),
        "Neither has seen runes. With byte fallback each becomes three tokens, and comes back. "
        "Without it, they are all the same unknown token.",
    ),
    "A split emoji": (
        _inspect("👍🏽", "bpe", "unigram"),
        "One glyph is two characters and eight bytes, so a token can hold half a character. "
        "Click one to see which bytes.",
    ),
    "A leading space": (
        _inspect("the the\nthe", "bpe", "unigram"),
        "The space belongs to the word after it, so the same word has other tokens at the start "
        "of a line. Unigram makes a space up for the first.",
    ),
    "Digits": (
        _inspect("100 1000 10000\n2024 2025", "bpe", "pa"),
        "Numbers are cut by frequency and not by place value, so neighbours get unlike tokens.",
    ),
    "Silent loss": (
        _inspect("the caXt costs 5 €", "small-bpe", "bpe"),
        "The small BPE has no unknown token. Bytes that it never saw vanish, and a merge can "
        "cross the gap.",
    ),
    "A doubled BOS": (
        _inspect("<s><|im_start|>user\nHi<|im_end|>", "chat"),
        "The chat template wrote one BOS into the text, and the tokenizer adds another. "
        "Switch **Template tokens** off to mend it.",
    ),
    "Cost per language": (
        Workspace("languages", ["demo:bpe", "demo:pa"]),
        "The same sentences cost more in some languages. Parity-aware training evens that out.",
    ),
    "A regression": (
        Workspace("regressions", compared=["demo:bpe", "demo:regressed"]),
        "No corpus is needed: each change is given the shortest text that shows it.",
    ),
}


def menu(tokenizer_list: TokenizerList) -> None:
    def show(title: str) -> None:
        session.restore(tokenizer_list, EXAMPLES[title][0])
        st.session_state.lesson = title

    # A new key closes the menu.
    key = f"examples-{st.session_state.get('view_revision', 0)}"
    with st.popover("Examples", icon=":material/lightbulb:", key=key):
        for title in EXAMPLES:
            st.button(title, type="tertiary", on_click=later(show, title))


def lesson(tokenizer_list: TokenizerList, page: str) -> None:
    """For as long as the example is what the page shows."""
    if title := st.session_state.get("lesson"):
        example, words = EXAMPLES[title]
        same = example.tokenizers in ([], st.session_state.chosen)
        if same and example.page == page and example.text in (None, session.editor_text().text):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.info(f"**{title}.** {words}", icon=":material/lightbulb:")
                if page != "inspect":
                    menu(tokenizer_list)
