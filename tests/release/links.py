"""Links that the release made, and what each must show."""

import json
from urllib.parse import urlencode

from playwright.sync_api import expect


def link(page="", **params):
    values = {key: v if isinstance(v, str) else json.dumps(v) for key, v in params.items()}
    values |= {key: params[key] for key in ("t", "compare") if key in params}
    return f"/{page}?{urlencode(values, doseq=True)}"


CHIPS = [
    *["A36", "⟨CR⟩205", "↵202", "<bos>1", "▁a292", "▁260", "A65", "⟨CR⟩13", "↵10"],
    *["F0176", "9F257", "A6103", "99251", "␣b283", "F0244", "9F163", "🦙 btruncated"],
    *["F0240", "9F159", "A6166", "99153", "␣32", "b98"],
]
LINKS = {
    # The address, and by selector either every element's text or a part of the first one's.
    "inspect": (
        link(
            t=["demo:chat", "demo:unigram", "bytes"],
            text="A\r\n🦙 b",
            specials="0",
            options={"demo:unigram": {"bos": True, "preprocess": "match", "max_len": 5}},
            view={"pieces": True, "pin": [2, 3, 240]},
        ),
        {
            ".lane .name": ["chat", "unigram_demo", "bytes"],
            ".pinned": "<0xF0>",
            ".cell .chip": CHIPS,
        },
    ),
    "yaml": (
        link(t=["demo:yaml"], text="a: b", yaml="1", view={"pieces": True}),
        {".cell .chip": ["a68", ":  ", "b69"]},
    ),
    "regressions": (
        link("regressions", compare=["demo:regressed", "demo:bpe"]),
        {".tv-verdict": "Different", ".st-key-witness-4 .cell .chip .label": ["␣th", "e", "␣the"]},
    ),
    "pasted ids": (
        link(
            "regressions",
            compare=["bytes", "bytes"],
            controls={"diff_tab": "Ids from another engine", "engine_text": "a", "engine_ids": "9"},
        ),
        {".cell .chip": ["a97", "⇥9", "a97", "⇥9"]},
    ),
    "lint": (
        link("vocabulary", t=["demo:char"], controls={"vocabulary_tab": "Lint"}),
        {".st-key-page-lint": "a<|assistant|>b"},
    ),
    "search": (
        link("vocabulary", t=["bytes"], controls={"search": "65", "search_as": "id"}),
        {".tv-title": "id 65"},
    ),
    "languages": (
        link("languages", t=["bytes"], controls={"metric": "premium", "reference": "deu_Latn"}),
        {".tv-title": "Premium", ".tv-table": "0.179"},
    ),
    "chat": (
        link(
            "chat",
            t=["demo:chat"],
            messages=[{"role": "system", "content": "Be brief."}],
            controls={"prompt": False},
        ),
        {"[data-testid=stMetricValue]": ["5", "9", "64%"]},
    ),
}


def follow(page, url, name):
    """Open one of `LINKS`, and check what it shows."""
    address, shown = LINKS[name]
    page.goto(url + address)
    for selector, texts in shown.items():
        if isinstance(texts, str):
            expect(page.locator(selector).first).to_contain_text(texts)
        else:
            expect(page.locator(selector)).to_have_text(texts)
