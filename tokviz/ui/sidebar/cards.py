"""The chosen tokenizers' cards."""

import streamlit as st

from tokviz.loading.chosen import Choice
from tokviz.loading.handle import Source
from tokviz.model.backend import Card
from tokviz.render.text.labels import escape, file_size
from tokviz.ui.sidebar import options
from tokviz.ui.state.tokenizer_list import Shelf
from tokviz.ui.widgets.common import message_html

_MOST_SPECIALS = 6


def draw(shelf: Shelf, sources: dict[str, Source]) -> list[Choice]:
    """The cards are one element, as Streamlit renders every element again on each keystroke."""
    if not sources:
        return []
    with st.popover("Options", icon=":material/tune:", width="stretch"):
        choices = [options.draw(shelf, key, source) for key, source in sources.items()]
    st.html("".join(map(_card, choices)))
    return choices


def _card(choice: Choice) -> str:
    source, card = choice.source, choice.source.card
    fallback = "no (byte-level)" if card.byte_level else "no"
    rows = {
        "Format": card.format,
        "Algorithm": escape(card.algorithm),
        "Vocabulary": f"{card.vocab_size:,}",
        "Byte fallback": "yes" if card.byte_fallback else fallback,
        "Specials": _specials(card),
    }
    roles = [("BOS", card.bos), ("EOS", card.eos), ("padding", card.pad)]
    named = [f"{role} {id}" for role, id in roles if id is not None]
    named += ["chat template"] * bool(card.chat_template)
    if named:
        rows["Roles"] = ", ".join(named)
    if source.file:
        name = f'<span title="{escape(str(source.file))}">{escape(source.file.name)}</span>'
        rows["File"] = f"{name}, <nobr>{file_size(source.size)}</nobr>"
    cut = f"at most {choice.max_len:,} tokens" if choice.max_len else None
    if chosen := [*filter(None, ["BOS" * choice.bos, "EOS" * choice.eos, choice.preprocess, cut])]:
        rows["Options"] = ", ".join(chosen)
    notes = "".join(message_html(notice, "note") for notice in card.notices)
    terms = "".join(f"<dt>{term}</dt><dd>{value}</dd>" for term, value in rows.items())
    title = f"<strong>{escape(source.name)}</strong>"
    return f'<div class="tokviz-card">{title}<dl>{terms}</dl>{notes}</div>'


def _specials(card: Card) -> str:
    chips = [f'<code title="id {p.id}">{escape(p.spelling)}</code> ' for p in card.specials]
    first, rest = "".join(chips[:_MOST_SPECIALS]), chips[_MOST_SPECIALS:]
    if rest:
        first += f"<details><summary>{len(rest):,} more</summary>{''.join(rest[:1000])}</details>"
    return first or "none"
