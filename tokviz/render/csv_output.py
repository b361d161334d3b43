"""Write `Stats` as CSV, for `--csv` and for the app's download."""

import csv
import io

from tokviz.analysis.stats.result import Record, Stats
from tokviz.render.text.labels import spreadsheet_safe

_BYTE_ORDER_MARK = "\ufeff"


def stats_csv(stats: Stats) -> str:
    """Return a row for each tokenizer and group, with every metric.

    Each row ends in its tokenizer's figures over the whole corpus, and the reference group.
    """
    whole = {
        record["tokenizer"]: _corpus_columns(record, stats.rows[0]) for record in stats.tokenizers
    }
    rows = [row | whole[row["tokenizer"]] | {"reference": stats.reference} for row in stats.rows]
    out = io.StringIO()
    writer = csv.DictWriter(out, fieldnames=list(rows[0]))
    writer.writeheader()
    for row in rows:
        safe_names = {k: spreadsheet_safe(v) for k, v in row.items() if isinstance(v, str)}
        writer.writerow(row | safe_names)
    text = out.getvalue()
    # A spreadsheet needs the mark to know that the file is UTF-8.
    return text if text.isascii() else _BYTE_ORDER_MARK + text


def _corpus_columns(record: Record, group_row: Record) -> Record:
    """Return a tokenizer's figures. A name that a group's row has too gets `corpus_` before it."""
    return {
        f"corpus_{key}" if key in group_row else key: value
        for key, value in record.items()
        if key != "tokenizer"
    }
