"""Encode a YAML document as its models do: each key and each value alone, in its role."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

import numpy as np
import yaml

from tokviz.loading.rules import long_values
from tokviz.model.spans import ByteStatus, TokenSpans, join_spans
from tokviz.model.text import byte_offsets, describe_position, replace_surrogates
from tokviz.model.tokenization import Tokenization
from tokviz.offsets.alignment import Alignment
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

# Matching a scalar to its escaped or folded spelling is quadratic; past this it is one rewrite.
_LONGEST_MATCHED = 2000


class Scalar(NamedTuple):
    """A key or a value, with the path that leads to it."""

    path: str
    role: str
    text: str
    start: int
    end: int
    """Its span in the document's characters, with any quotes."""


class Field(NamedTuple):
    """What became of a scalar. Its `outcome` is `whole`, `cut` or `replaced`."""

    path: str
    role: str
    characters: int
    tokens: int
    outcome: str
    text: str


def inspect_yaml(
    document: str, inspect: Callable[..., Tokenization]
) -> tuple[Tokenization, list[Field]]:
    """Return the document's tokens, with its syntax counted as separators, and a field per scalar.

    `inspect` is a tokenizer's method, with any options bound.
    """
    document, notices = replace_surrogates(document)
    limits.check_size("The YAML", len(document.encode()), limits.YAML_BYTES)
    inspect = cache(inspect)
    empty = inspect("", role="key")
    offsets = byte_offsets(document)
    parts, fields, decoded, cursor = [], [], [], 0
    for scalar in _scalars(document):
        result = inspect(scalar.text, role=scalar.role)
        written = document[scalar.start : scalar.end]
        parts.append((int(offsets[scalar.start]), _spans_in_written_form(written, result)))
        decoded += [
            document[cursor : scalar.start],
            written if result.round_trip else result.decoded,
        ]
        cursor = scalar.end
        outcome = _outcome(result.spans) if scalar.role == "value" else "whole"
        size = len(scalar.text)
        fields.append(
            Field(scalar.path, scalar.role, size, len(result.spans), outcome, result.text)
        )
    whole = replace(
        empty,
        text=document,
        spans=join_spans(parts, int(offsets[-1]), ByteStatus.SEPARATOR),
        decoded="".join([*decoded, document[cursor:]]),
        notices=[*empty.notices, *notices],
    )
    return whole, fields


def _outcome(spans: TokenSpans) -> str:
    if len(spans) == 1 and spans.pieces[spans.index[0]].spelling == long_values.REQUIRED[-1]:
        return "replaced" if ByteStatus.REWRITTEN in spans.status else "whole"
    return "cut" if ByteStatus.TRUNCATED in spans.status else "whole"


def _spans_in_written_form(written: str, result: Tokenization) -> TokenSpans:
    """Move a scalar's spans onto its form in the document: quoted, escaped or folded."""
    value = result.text
    if (at := written.rfind(value)) >= 0:
        offset = len(written[:at].encode())
        return join_spans([(offset, result.spans)], len(written.encode()), ByteStatus.SEPARATOR)
    edits = [(0, len(written), len(value))]
    if len(value) < long_values.REPLACE_FROM and len(written) <= _LONGEST_MATCHED:
        changes = SequenceMatcher(None, written, value, autojunk=False).get_opcodes()
        edits = [(a, b, d - c) for change, a, b, c, d in changes if change != "equal"]
    alignment = Alignment.from_edits(written, value, edits)
    spans = alignment.project(result.spans)
    # What the parser removed is syntax, not text that the tokenizer dropped.
    untouched = replace(result.spans, status=np.zeros_like(result.spans.status))
    spans.status[alignment.project(untouched).status == ByteStatus.DROPPED] = ByteStatus.SEPARATOR
    return spans


@dataclass
class _Collection:
    """A mapping or a sequence that the parser is inside, and how many nodes of it were seen."""

    path: str
    is_mapping: bool
    seen: int = 0
    key: str = ""

    @property
    def expects_key(self) -> bool:
        return self.is_mapping and self.seen % 2 == 0

    @property
    def next_path(self) -> str:
        if not self.is_mapping:
            return f"{self.path}[{self.seen}]"
        return f"{self.path}.{self.key}" if self.path else self.key


def _scalars(document: str) -> Iterator[Scalar]:
    """Yield the scalars from the parser's events, which construct no tag and expand no alias."""
    open_collections: list[_Collection] = []
    for event in _events(document):
        parent = open_collections[-1] if open_collections else None
        is_key = parent is not None and parent.expects_key
        if parent and is_key and isinstance(event, yaml.NodeEvent):
            parent.key = event.value[:60] if isinstance(event, yaml.ScalarEvent) else "?"
        path = parent.next_path if parent else ""
        if isinstance(event, yaml.ScalarEvent) and event.value:
            assert event.start_mark
            assert event.end_mark
            span = event.start_mark.index, event.end_mark.index
            yield Scalar(path, "key" if is_key else "value", event.value, *span)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append(_Collection(path, isinstance(event, yaml.MappingStartEvent)))
            if len(open_collections) > limits.YAML_DEPTH:
                raise TokvizError(f"The YAML is nested more than {limits.YAML_DEPTH} levels deep.")
        elif isinstance(event, yaml.CollectionEndEvent):
            open_collections.pop()
        if parent and isinstance(event, yaml.NodeEvent):
            parent.seen += 1


def _events(document: str) -> Iterator[yaml.Event]:
    try:
        yield from yaml.parse(document, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        place = describe_position(document, error.problem_mark.index if error.problem_mark else 0)
        raise TokvizError(f"Not valid YAML at {place}: {error.problem}.") from error
    except yaml.reader.ReaderError as error:
        place = describe_position(document, error.position)
        raise TokvizError(f"Not valid YAML at {place}: a control character.") from error
