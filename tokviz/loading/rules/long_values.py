"""The long-value rule, with which models of YAML keep long values short.

A key is encoded whole. A value of up to 64 characters is too, one of up to 255 is cut to 64, and a
longer one is the single token `[LONG_VALUE]`. The tokenizer's file records none of this.
"""

import numpy as np

from tokviz.model.backend import Backend
from tokviz.model.spans import ByteStatus, TokenSpans, end_to_end, join_spans
from tokviz.runtime.errors import TokvizError

ROLES = ("key", "value")
REQUIRED = ("[PAD]", "[UNK]", "[MASK]", "[LONG_VALUE]")
CUT_AT = 64
REPLACE_FROM = 256


def missing_tokens(backend: Backend) -> list[str]:
    """List the tokens that the rule needs and this vocabulary lacks."""
    return [spelling for spelling in REQUIRED if backend.find(spelling) is None]


def encoded_part(text: str, role: str) -> str | None:
    """Return what the tokenizer gets of a key or a value, or None if the rule replaces it."""
    if role == "key":
        return text
    return text[:CUT_AT] if len(text) < REPLACE_FROM else None


def encode_in_role(backend: Backend, text: str, role: str, specials: bool) -> TokenSpans:
    """Encode a text as a `key` or as a `value`."""
    if role not in ROLES:
        raise TokvizError(f"No role {role!r}. There are {', '.join(ROLES)}.")
    replacement = backend.find(REQUIRED[-1])
    if (missing := missing_tokens(backend)) or replacement is None:
        raise TokvizError(f"The long-value rule needs {', '.join(missing)} in the vocabulary.")
    size, part = len(text.encode()), encoded_part(text, role)
    if part is not None:
        kept = backend.encode_with_spans(part, specials)
        return kept if part == text else join_spans([(0, kept)], size, ByteStatus.TRUNCATED)
    piece = backend.piece_or_placeholder(replacement).as_special()
    spans = end_to_end([piece], index=np.array([0]), lengths=np.array([size]))
    spans.status[:] = ByteStatus.REWRITTEN
    return spans
