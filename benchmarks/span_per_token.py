"""The baseline of paint.py: a Streamlit app that sends a `<span>` per token through `st.html`."""

import html
import sys
from pathlib import Path

import streamlit as st
from tokenizers import Tokenizer

COLOURS = ["#c2e2f7", "#fbd9a6", "#b5e6d3", "#faf3b4", "#ecc9e0"]


@st.cache_resource
def load(file):
    return Tokenizer.from_file(file)


def to_html(text, encoding):
    spans = []
    for number, (id, (start, end)) in enumerate(zip(encoding.ids, encoding.offsets, strict=True)):
        style = f"background:{COLOURS[number % len(COLOURS)]}"
        spans.append(f'<span title="{id}" style="{style}">{html.escape(text[start:end])}</span>')
    return f'<div class="tokens" style="white-space:pre-wrap">{"".join(spans)}</div>'


text_file, *tokenizer_files = sys.argv[1:]
tokenizers = [load(file) for file in tokenizer_files]

if st.button("Paint"):
    text = Path(text_file).read_text(encoding="utf-8")
    for column, tokenizer in zip(st.columns(len(tokenizers)), tokenizers, strict=True):
        column.html(to_html(text, tokenizer.encode(text)))
