"""Finds arguments that Arrow gave the keys of other rows' calls, as nulls.

Example: `{"city": "Lisbon"}` and `{"n": 2}`, saved as Parquet, come back as
`{"city": "Lisbon", "n": null}` and `{"city": null, "n": 2}`.
"""

from collections.abc import Iterator, Mapping

from tokviz.analysis.audit.id_table import IdTable
from tokviz.analysis.audit.rule import Fault, Rule, tokens_of
from tokviz.analysis.audit.sequences import RowSequence
from tokviz.analysis.chat.strings import calls_in
from tokviz.corpus.columnar import Struct
from tokviz.runtime.wording import listing


def added_keys(row: RowSequence) -> Iterator[str]:
    """Yield the null keys of arguments that went through Arrow. Elsewhere, a null is meant."""
    for call in calls_in(row.conversation):
        if row.has_filled_keys or isinstance(call.get("arguments"), Struct):
            yield from _null_keys(call.get("arguments"))


def _null_keys(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, entry in value.items():
            yield from [str(key)] if entry is None else _null_keys(entry)
    elif isinstance(value, list):
        yield from (key for entry in value for key in _null_keys(entry))


def nulls(row: RowSequence, table: IdTable) -> Iterator[int]:
    for key in dict.fromkeys(added_keys(row)):
        yield from tokens_of(f'"{key}": null', row, table) or tokens_of(key, row, table) or [0]


def detail(fault: Fault) -> str:
    assert isinstance(fault.sequence, RowSequence)
    return f"a call has null for {listing([*dict.fromkeys(added_keys(fault.sequence))])}"


RULE = Rule(
    "null-keys-added",
    "warning",
    rank=80,
    having="a call whose arguments gained other rows' keys",
    consequence="The model learns to pass arguments that the tool does not have.",
    remedy="Give the column the Json feature of datasets, or store it as JSON text and parse that "
    "before the template runs.",
    check=lambda documents: documents.in_each(RowSequence, nulls),
    detail=detail,
    reads_columns=True,
)
