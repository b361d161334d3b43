"""The charts of the Inspect and Vocabulary pages."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import altair as alt
import pandas as pd

from tokviz.model.tokenization import Tokenization

# From Okabe and Ito's palette for colour-blind readers.
_COLOURS = {
    "whole characters": "#0072B2",
    "partial characters": "#56B4E9",
    "byte fallback": "#E69F00",
    "special": "#999999",
    "unknown": "#D55E00",
}
_SERIES = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999"]
_LEGEND_SYMBOL, _LEGEND_CHARACTER = 30, 7
"""Their widths in pixels."""


def counts_frame(results: Sequence[Tokenization]) -> pd.DataFrame:
    """Count the tokens by tokenizer and status, each token once."""
    rows = []
    for result in results:
        counts = result.counts
        odd = [counts.partial, counts.byte_fallback, counts.special, counts.unknown]
        for order, pair in enumerate(zip(_COLOURS, [counts.tokens - sum(odd), *odd], strict=True)):
            rows.append((result.name, *pair, order, counts.tokens))
    return pd.DataFrame(rows, columns=["tokenizer", "status", "tokens", "order", "total"])


@cache
def counts_chart() -> dict[str, Any]:
    """Return the chart for `counts_frame`. It is slow to build, so it is built once."""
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


def by_tokenizer(frame: pd.DataFrame) -> alt.Color:
    """Colour by the frame's tokenizers. The legend has as many columns as fit the chart."""
    entry = _LEGEND_SYMBOL + _LEGEND_CHARACTER * max(map(len, frame["tokenizer"]), default=0)
    columns = alt.ExprRef(f"max(1, floor(width / {entry}))")
    colour = alt.Color("tokenizer:N", sort=None, title=None).scale(range=_SERIES)
    return colour.legend(orient="top", labelLimit=0, columns=columns, symbolSize=80, rowPadding=2)


def script_chart(shares: pd.DataFrame) -> alt.Chart:
    bars: alt.Chart = alt.Chart(shares, title="Share of the vocabulary by script").mark_bar()
    return bars.encode(
        y=alt.Y("script:N", title=None).sort(field="share", op="max", order="descending"),
        yOffset=alt.YOffset("tokenizer:N", sort=None),
        x=alt.X("share:Q", title=None).axis(format="%"),
        color=by_tokenizer(shares),
        tooltip=["tokenizer", "script", "pieces", alt.Tooltip("share", format=".1%")],
    )


def length_chart(shares: pd.DataFrame) -> alt.Chart:
    lines: alt.Chart = alt.Chart(shares, title="Piece length").mark_line(point=True)
    return lines.encode(
        x=alt.X("length:Q", title="bytes (the last includes all longer)").axis(tickMinStep=1),
        y=alt.Y("share:Q", title=None).axis(format="%"),
        color=by_tokenizer(shares),
        tooltip=["tokenizer", "length", "pieces", alt.Tooltip("share", format=".1%")],
    )
