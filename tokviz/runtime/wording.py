"""Counts and lists in messages."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listing(items: Sequence[str], most: int = 3) -> str:
    """`a`, `a and b`, or `a, b, c and 7 more`."""
    shown = [item if item.strip() else f"“{item}”" for item in items[:most]]
    shown += [f"{len(items) - most:,} more"] * (len(items) > most)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(text: str, most: int = 60) -> str:
    return f"“{text[:most]}{'…' * (len(text) > most)}”"
