"""The chosen tokenizers' cards."""

import streamlit as st

from tokviz.loading.chosen import ChosenTokenizer
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import TokenizerInfo
from tokviz.render.text.labels import escape, file_size
from tokviz.ui.sidebar import options
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.widgets.common import message_html

_MOST_SPECIALS = 6


def draw(
    tokenizer_list: TokenizerList, handles: dict[str, TokenizerHandle]
) -> list[ChosenTokenizer]:
    """The cards are one element, as Streamlit renders every element again on each keystroke."""
    if not handles:
        return []
    with st.popover("Options", icon=":material/tune:", width="stretch"):
        choices = [options.draw(tokenizer_list, key, handle) for key, handle in handles.items()]
    st.html("".join(map(_card, choices)))
    return choices


def _card(choice: ChosenTokenizer) -> str:
    handle, info = choice.handle, choice.handle.info
    fallback = "no (byte-level)" if info.byte_level else "no"
    rows = {
        "Format": info.format,
        "Algorithm": escape(info.algorithm),
        "Vocabulary": f"{info.vocab_size:,}",
        "Byte fallback": "yes" if info.byte_fallback else fallback,
        "Specials": _specials(info),
    }
    roles = [("BOS", info.bos), ("EOS", info.eos), ("padding", info.pad)]
    named = [f"{role} {id}" for role, id in roles if id is not None]
    named += ["chat template"] * bool(info.chat_template)
    if named:
        rows["Roles"] = ", ".join(named)
    if handle.file:
        name = f'<span title="{escape(str(handle.file))}">{escape(handle.file.name)}</span>'
        rows["File"] = f"{name}, <nobr>{file_size(handle.size)}</nobr>"
    cut = f"at most {choice.max_len:,} tokens" if choice.max_len else None
    if chosen := [*filter(None, ["BOS" * choice.bos, "EOS" * choice.eos, choice.preprocess, cut])]:
        rows["Options"] = ", ".join(chosen)
    notes = "".join(message_html(notice, "note") for notice in info.notices)
    terms = "".join(f"<dt>{term}</dt><dd>{value}</dd>" for term, value in rows.items())
    title = f"<strong>{escape(handle.name)}</strong>"
    return f'<div class="tokviz-card">{title}<dl>{terms}</dl>{notes}</div>'


def _specials(info: TokenizerInfo) -> str:
    chips = [f'<code title="id {p.id}">{escape(p.spelling)}</code> ' for p in info.specials]
    first, rest = "".join(chips[:_MOST_SPECIALS]), chips[_MOST_SPECIALS:]
    if rest:
        first += f"<details><summary>{len(rest):,} more</summary>{''.join(rest[:1000])}</details>"
    return first or "none"
