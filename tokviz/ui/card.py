"""The chosen tokenizers' cards and options."""

import streamlit as st

from tokviz.core.backend import Card
from tokviz.encoding.preparation import PREPARATIONS
from tokviz.formats.sources import Source
from tokviz.render.labels import file_size
from tokviz.ui.analysis import Choice
from tokviz.ui.widgets import escape, message_html

_MOST_SPECIALS = 6


def draw(sources: dict[str, Source]) -> list[Choice]:
    """The cards are one element, as Streamlit renders every element again on each keystroke."""
    if not sources:
        return []
    with st.popover("Options", icon=":material/tune:", width="stretch"):
        choices = [_options(key, source) for key, source in sources.items()]
    st.html("".join(map(_card, choices)))
    return choices


def _options(key: str, source: Source) -> Choice:
    card = source.backend.card
    st.html(f"<strong>{escape(source.name)}</strong>")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bos = st.checkbox("Add BOS", key=f"bos-{key}", disabled=card.bos is None)
        eos = st.checkbox("Add EOS", key=f"eos-{key}", disabled=card.eos is None)
        preprocess = st.selectbox(
            "Prepare the text",
            list(PREPARATIONS),
            index=None,
            key=f"preprocess-{key}",
            placeholder="No",
            help="`match` is NFKC, trim, lower-case, and one space for each run of white space. "
            "`match-nopunct` also turns punctuation into spaces.",
            width=190,
        )
        max_len = st.number_input(
            "Most tokens", 1, value=None, key=f"max-len-{key}", placeholder="No limit", width=140
        )
    return Choice(
        source, bos and card.bos is not None, eos and card.eos is not None, preprocess, max_len
    )


def _card(choice: Choice) -> str:
    source, card = choice.source, choice.source.backend.card
    fallback = "no (byte-level)" if card.byte_level else "no"
    rows = {
        "Format": card.format,
        "Algorithm": escape(card.algorithm),
        "Vocabulary": f"{card.vocab_size:,}",
        "Byte fallback": "yes" if card.byte_fallback else fallback,
        "Specials": _specials(card),
        "File": "built in",
    }
    if source.file:
        name = f'<span title="{escape(str(source.file))}">{escape(source.file.name)}</span>'
        rows["File"] = f"{name}, <nobr>{file_size(source.size)}</nobr>"
    cut = f"at most {choice.max_len:,} tokens" if choice.max_len else None
    if options := [*filter(None, ["BOS" * choice.bos, "EOS" * choice.eos, choice.preprocess, cut])]:
        rows["Options"] = ", ".join(options)
    notes = "".join(message_html(notice, "note") for notice in (*source.notices, *card.notices))
    terms = "".join(f"<dt>{term}</dt><dd>{value}</dd>" for term, value in rows.items())
    title = f"<strong>{escape(source.name)}</strong>"
    return f'<div class="tokviz-card">{title}<dl>{terms}</dl>{notes}</div>'


def _specials(card: Card) -> str:
    chips = [f'<code title="id {p.id}">{escape(p.spelling)}</code> ' for p in card.specials]
    first, rest = "".join(chips[:_MOST_SPECIALS]), chips[_MOST_SPECIALS:]
    if rest:
        first += f"<details><summary>{len(rest):,} more</summary>{''.join(rest[:1000])}</details>"
    return first or "none"
