"""Write `Stats` as CSV, for `--csv` and for the app's download."""

import csv
import io

from tokviz.analysis.stats.result import Stats
from tokviz.render.text.labels import spreadsheet_safe

_BYTE_ORDER_MARK = "\ufeff"


def stats_csv(stats: Stats) -> str:
    """Return a row for each tokenizer and group, with every metric."""
    out = io.StringIO()
    writer = csv.DictWriter(out, fieldnames=list(stats.rows[0]))
    writer.writeheader()
    for row in stats.rows:
        safe_names = {key: spreadsheet_safe(row[key]) for key in ("tokenizer", "group")}
        writer.writerow(row | safe_names)
    text = out.getvalue()
    # A spreadsheet needs the mark to know that the file is UTF-8.
    return text if text.isascii() else _BYTE_ORDER_MARK + text
