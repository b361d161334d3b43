"""Make a text as short as it can be while something holds of it."""

from collections.abc import Callable, Iterable

# Proving that no character of n can go takes n² steps, which a long truncation would not allow.
_MOST_CHARACTERS_TRIED = 20_000_000
_FEW = 12


def shrink(text: str, holds: Callable[[str], bool]) -> str:
    if holds(""):
        return ""
    size, budget = max(len(text) // 2, 1), _MOST_CHARACTERS_TRIED
    while True:
        start, before, failed = 0, len(text), None
        while start < len(text) and budget > 0:
            part = text[start : start + size]
            if part != failed:  # Within a run, each cut leaves the same text.
                budget -= len(text)
                if holds(candidate := text[:start] + text[start + size :]):
                    text, failed = candidate, None
                    continue
            start, failed = start + size, part
        if size == 1 and len(text) == before:
            break
        size = max(min(size, len(text)) // 2, 1)
    # Two characters can sometimes go only together, as the brackets around a word can.
    spans = ((a, a + n) for n in range(1, len(text) - 1) for a in range(len(text) - n + 1))
    inner = (text[a:b] for a, b in spans) if len(text) <= _FEW else iter(())
    shorter = next(filter(holds, inner), None)
    return text if shorter is None else shrink(shorter, holds)


def plainest(texts: Iterable[str]) -> list[str]:
    """Shortest first, and among those the easiest to read."""
    return sorted(texts, key=lambda text: (len(text), not text.isprintable(), not text.isascii()))
