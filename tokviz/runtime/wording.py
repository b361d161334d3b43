"""Put counts, lists and quotations into messages."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return a count with its noun: `1 row`, `1,200 rows`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(items: Sequence[str], most: int = 3) -> str:
    """Return the items as `a`, `a and b`, or `a, b, c and 7 more`. A blank one gets quotes."""
    shown = [item if item.strip() else f"“{item}”" for item in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def quoted(text: str, most: int = 60) -> str:
    """Return the text in quotes, cut with an ellipsis after `most` characters."""
    return f"“{text[:most]}…”" if len(text) > most else f"“{text}”"


def ids_in_words(ids: Sequence[int], most: int = 12) -> str:
    """Write the first ids with spaces between them, and count the rest."""
    more = f" and {len(ids) - most:,} more" * (len(ids) > most)
    return " ".join(map(str, ids[:most])) + more or "no ids"
