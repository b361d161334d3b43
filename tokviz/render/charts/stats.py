"""The charts of the Languages page."""

import altair as alt
import pandas as pd

from tokviz.analysis.stats.result import CELL_METRICS, Stats
from tokviz.render.charts.tokenizers import by_tokenizer
from tokviz.render.reports import stats as tables

SELECTION = "cell"
"""The heat map's selection. It gives a cell's `tokenizer` and `group` as `Stats` has them."""

_GROUP = alt.Tooltip("group_label:N", title="group")
_LABEL_WIDTH = 280
_LETTER_WIDTH = 7
"""In pixels. Names that would not fit over their columns are slanted."""


def heat_map(stats: Stats, key: str) -> alt.LayerChart:
    """Chart a metric by tokenizer and group. A lossy cell is grey, so as not to look cheap."""
    names, groups = tables.tokenizer_names(stats), tables.labelled_groups(stats)
    marked = tables.marked_cells(stats, key)
    records = [
        {
            "tokenizer": row["tokenizer"],
            "group": row["group"],
            "group_label": groups[row["group"]],
            "label": marked[row["group"], row["tokenizer"]],
        }
        | {"value": None if row["lossy"] else row[key], "grey": row["lossy"] or row[key] is None}
        for row in stats.rows
    ]
    frame = pd.DataFrame(records).astype({"value": "float64"})
    # Vega would paint a missing value as the lowest, whatever the condition says.
    frame["value"] = frame["value"].fillna(frame["value"].min()).fillna(0)
    is_narrow = f"bandwidth('x') < {_LETTER_WIDTH * max(map(len, names))}"
    base = alt.Chart(frame).encode(
        x=alt.X("tokenizer:N", sort=names, title=None).axis(
            orient="top",
            labelAngle={"expr": f"{is_narrow} ? 30 : 0"},
            labelAlign={"expr": f"{is_narrow} ? 'right' : 'center'"},
            labelFlush=False,
            labelOverlap=False,
            labelLimit=_LABEL_WIDTH,
        ),
        y=alt.Y("group_label:N", sort=None, title=None).axis(
            labelLimit=_LABEL_WIDTH, labelOverlap=False, labelFlush=False
        ),
        tooltip=["tokenizer", _GROUP, alt.Tooltip("label", title=CELL_METRICS[key].title)],
    )
    scale = alt.Color("value:Q").scale(range=["#fdf6e3", "#fbd08a", "#f0906e"]).legend(None)
    colour = alt.when("!datum.grey").then(scale).otherwise(alt.value("#c9cbd3"))
    cells = base.mark_rect(stroke="#8886", cursor="pointer").encode(color=colour)
    click = alt.selection_point(SELECTION, fields=["tokenizer", "group"])
    labels = base.mark_text(color="#1d2130", fontSize=13, cursor="pointer").encode(text="label")
    layers: alt.LayerChart = cells.add_params(click) + labels
    return layers


def premiums(stats: Stats) -> alt.Chart:
    frame = stats.to_frame()[["tokenizer", "group", "premium", "lossy"]]
    frame["count"] = frame["lossy"].map({False: "fair", True: "lossy"})
    groups = tables.labelled_groups(stats)
    frame["group_label"] = frame["group"].map(groups)
    title = f"Premium over {groups.get(stats.reference or '')}"
    points: alt.Chart = alt.Chart(frame, title=title).mark_point(filled=True, size=90, opacity=0.9)
    shape = alt.Shape("count:N", title=None).scale(
        domain=["fair", "lossy"], range=["circle", "cross"]
    )
    if frame["lossy"].any():
        shape = shape.legend(orient="bottom", symbolFillColor="#8a8d99", symbolStrokeWidth=0)
    else:
        shape = shape.legend(None)
    return points.encode(
        y=alt.Y("group_label:N", title=None)
        .sort(field="premium", op="mean", order="descending")
        .axis(grid=True, labelLimit=_LABEL_WIDTH, labelOverlap=False),
        x=alt.X("premium:Q", title="tokens over the reference's"),
        color=by_tokenizer(frame),
        shape=shape,
        tooltip=["tokenizer", _GROUP, alt.Tooltip("premium", format=".2f"), "count"],
    )


def frequencies(stats: Stats) -> alt.Chart:
    frame = pd.DataFrame(list(stats.frequencies), columns=["tokenizer", "rank", "share"])
    lines: alt.Chart = alt.Chart(frame, title="Token frequency by rank").mark_line()
    return lines.encode(
        x=alt.X("rank:Q").scale(type="log"),
        y=alt.Y("share:Q", title="share of all tokens").scale(type="log").axis(format="~%"),
        color=by_tokenizer(frame),
        tooltip=["tokenizer", "rank", alt.Tooltip("share", format=".3%")],
    )
