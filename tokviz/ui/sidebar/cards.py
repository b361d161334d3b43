"""The chosen tokenizers' cards."""

import streamlit as st

from tokviz.loading.chosen import ChosenTokenizer
from tokviz.loading.handle import TokenizerHandle
from tokviz.render.html import app as app_html
from tokviz.ui.sidebar import options
from tokviz.ui.state.tokenizer_list import TokenizerList


def draw(
    tokenizer_list: TokenizerList, handles: dict[str, TokenizerHandle]
) -> list[ChosenTokenizer]:
    """The cards are one element, as Streamlit renders every element again on each keystroke."""
    if not handles:
        return []
    with st.popover("Options", icon=":material/tune:", width="stretch"):
        choices = [options.draw(tokenizer_list, key, handle) for key, handle in handles.items()]
    st.html(app_html.cards(choices))
    return choices
