"""The obvious design, for comparison: a `<span>` per token through `st.html`."""

import html
import sys
from pathlib import Path

import streamlit as st
from tokenizers import Tokenizer

COLOURS = ["#c2e2f7", "#fbd9a6", "#b5e6d3", "#faf3b4", "#ecc9e0"]


@st.cache_resource
def load(file):
    return Tokenizer.from_file(file)


text_file, *tokenizer_files = sys.argv[1:]
tokenizers = [load(file) for file in tokenizer_files]

if st.button("Paint"):
    text = Path(text_file).read_text(encoding="utf-8")
    for column, tokenizer in zip(st.columns(len(tokenizers)), tokenizers, strict=True):
        encoding = tokenizer.encode(text)
        spans = "".join(
            f'<span title="{id}" style="background:{COLOURS[n % 5]}">'
            f"{html.escape(text[a:b])}</span>"
            for n, (id, (a, b)) in enumerate(zip(encoding.ids, encoding.offsets, strict=True))
        )
        column.html(f'<div class="tokens" style="white-space:pre-wrap">{spans}</div>')
