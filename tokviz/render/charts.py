"""The chart of token counts."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import pandas as pd

from tokviz.core.tokenization import Tokenization

# From Okabe and Ito's palette for colour-blind readers.
_COLOURS = {
    "whole characters": "#0072B2",
    "partial characters": "#56B4E9",
    "byte fallback": "#E69F00",
    "special": "#999999",
    "unknown": "#D55E00",
}


def counts_frame(results: Sequence[Tokenization]) -> pd.DataFrame:
    """A row per tokenizer and status. Each token is counted once."""
    rows = []
    for result in results:
        counts = result.counts
        odd = [counts.partial, counts.byte_fallback, counts.special, counts.unknown]
        for order, pair in enumerate(zip(_COLOURS, [counts.tokens - sum(odd), *odd], strict=True)):
            rows.append((result.name, *pair, order, counts.tokens))
    return pd.DataFrame(rows, columns=["tokenizer", "status", "tokens", "order", "total"])


@cache
def counts_chart() -> dict[str, Any]:
    """The specification for `counts_frame`. Altair is slow to import and to validate, so this is
    built once, without data."""
    import altair as alt

    base = alt.Chart().encode(y=alt.Y("tokenizer:N", sort=None, title=None).axis(labelLimit=240))
    scale = alt.Scale(domain=list(_COLOURS), range=list(_COLOURS.values()))
    bars = base.mark_bar(size=22).encode(
        x=alt.X("tokens:Q", title="tokens").axis(tickMinStep=1, tickCount=8),
        color=alt.Color("status:N", scale=scale, title=None).legend(orient="top"),
        order="order:Q",
        tooltip=["tokenizer:N", "status:N", "tokens:Q"],
    )
    totals = (
        base.transform_filter("datum.order == 0")
        .mark_text(align="left", dx=6, color="#808495", fontWeight="bold", fontSize=13)
        .encode(x="total:Q", text=alt.Text("total:Q", format=","))
    )
    spec: dict[str, Any] = alt.layer(bars, totals).to_dict()
    return {"layer": [{k: v for k, v in layer.items() if k != "data"} for layer in spec["layer"]]}
