"""Read rows from what Python code holds: a data set, a data loader, a batch or a list.

No library is imported here. An object is taken by what it can do.

>>> [*rows_in({"input_ids": [[1, 2], [3]], "max_length_q": 2}, None)]
[{'input_ids': [1, 2]}, {'input_ids': [3]}]
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from tokviz.corpus import columnar
from tokviz.corpus.batch import CHARACTERS
from tokviz.corpus.lines import BadRowError
from tokviz.corpus.loader_state import unchanged
from tokviz.corpus.records import COMPLETIONS, ID_FIELDS, MESSAGE_LISTS, PROMPTS, TEXT
from tokviz.corpus.rows import RowBatch
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.json_files import TOO_DEEP
from tokviz.runtime.notices import Notice

_ROWS_AT_ONCE = 500
_ROWS_SHOWN = 8
_TELLING = (*ID_FIELDS, "prompt_ids", *MESSAGE_LISTS, "chosen", *PROMPTS, *COMPLETIONS, TEXT)
"""The first of these that a mapping has tells whether it is one row or a batch."""


class KeptRows(NamedTuple):
    """The few rows of a scan that a report shows, by their numbers."""

    name: str
    rows: dict[int, Any]

    def keep(self, batch: RowBatch, numbers: Iterable[int]) -> None:
        places = (number - batch.first for number in numbers)
        self.rows.update(
            {batch.first + n: batch.rows[n] for n in places if 0 <= n < len(batch.rows)}
        )

    def row(self, number: int, _: object) -> Any:
        if number not in self.rows:
            raise TokvizError(
                f"{self.name}: row {number:,} was not kept. Audit it with row={number}."
            )
        return self.rows[number]


@dataclass
class HeldRows:
    """Rows that are read once, from an object in the caller's process."""

    name: str
    open: Callable[[], AbstractContextManager[Any]]
    """Gives the object, and afterwards undoes what reading it has changed."""
    limit: int | None = None
    chosen_field: str | None = None
    only_columns: bool = False
    """Whether its ids are counted elsewhere, so that only its other columns are of interest."""
    left_out: int = 0
    """The rows that a trainer has removed."""
    notices: list[Notice] = field(default_factory=list)
    first_batch: int = 0
    """How many rows a report shows. It is set once the first have been read."""

    def batches(self) -> Generator[RowBatch]:
        with self.open() as data, closing(self._rows(data)) as rows:
            is_endless = self.limit is None and not _has_length(data)
            wanted = islice(rows, limits.STREAM_ROWS if is_endless else self.limit)
            first, pending, size = 1, list[Any](), 0
            for row in wanted:
                pending.append(row)
                size += _size(row)
                if len(pending) == _ROWS_AT_ONCE or size >= CHARACTERS:
                    yield self._batch(first, pending, size)
                    first, pending, size = first + len(pending), [], 0
            if any(True for _ in rows):
                if is_endless:
                    raise TokvizError(
                        f"{self.name}: it has no length, and did not end within "
                        f"{limits.STREAM_ROWS:,} rows. Give a limit, as in limit=10_000."
                    )
                checked = f"Only the first {self.limit:,} rows of {self.name} were checked."
                self.notices += [] if self.only_columns else [Notice("limit", checked)]
            yield from [self._batch(first, pending, size)] if pending else []

    def _batch(self, first: int, rows: list[Any], size: int) -> RowBatch:
        if first == 1:
            self.first_batch = min(self.first_batch or len(rows), len(rows), _ROWS_SHOWN)
        return RowBatch(first, rows, size)

    def _rows(self, data: Any) -> Generator[Any]:
        for number, item in enumerate(_items(data)):
            rows = [*rows_in(item, self.chosen_field)]
            if number == 0 and hasattr(data, "collate_fn"):
                self.first_batch = len(rows)
            yield from rows


def held_rows(data: Any, limit: int | None, chosen_field: str | None) -> list[HeldRows]:
    """Take one object, or each split of a `DatasetDict`."""
    if limit is not None and limit < 1:
        raise TokvizError(f"The limit is {limit}. Give a positive number of rows.")
    if isinstance(data, Mapping) and data and all(hasattr(v, "features") for v in data.values()):
        named = {f"the split {name}": split for name, split in data.items()}
    elif isinstance(data, Iterable) or hasattr(data, "__getitem__"):
        is_batch = isinstance(data, Mapping) or hasattr(data, "ndim")
        kind = "batch" if is_batch and not hasattr(data, "columns") else type(data).__name__
        named = {"the stream" if isinstance(data, Iterator) else f"the {kind}": data}
    else:
        raise TokvizError(
            f"A {type(data).__name__} is no training data. Give a path, a data set, a data loader, "
            "a batch or a list of rows."
        )
    return [
        HeldRows(name, partial(unchanged, value), limit, chosen_field)
        for name, value in named.items()
    ]


def rows_in(item: Any, chosen_field: str | None) -> Iterator[Any]:
    """Yield the rows of a batch, or the one row that an item is."""
    try:
        value = _plain(item, limits.JSON_DEPTH)
    except BadRowError as error:
        yield error
        return
    if isinstance(value, dict):
        telling: Any = next((value[key] for key in (chosen_field, *_TELLING) if key in value), None)
        if _is_column(telling):
            yield from _rows_of_batch(value, len(telling))
        else:
            yield value
    elif isinstance(value, np.ndarray):
        yield from ({ID_FIELDS[0]: ids} for ids in np.atleast_2d(value))
    elif isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        yield BadRowError("it is several tensors without names. Put them into a dictionary")
    elif isinstance(value, list) and value and _is_row(value[0]):
        yield from value
    else:
        yield value


def _rows_of_batch(batch: Mapping[str, Any], size: int) -> Iterator[Any]:
    """Leave out what describes the whole batch, and each row's matrices: attention, or images."""
    sequences = {name: value for name, value in batch.items() if _is_sequence(value)}
    for name in (name for name in sequences if name in (*_TELLING, "labels")):
        if len(sequences[name]) != size:
            raise TokvizError(f"A batch has {size:,} rows, but {len(sequences[name]):,} of {name}.")
    columns = {
        name: value
        for name, value in sequences.items()
        if len(value) == size and (getattr(value, "ndim", 1) < 3 or name in (*_TELLING, "labels"))
    }
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _items(data: Any) -> Iterator[Any]:
    """Yield an object's rows or batches."""
    if hasattr(data, "features") and hasattr(data, "with_format"):
        yield from _of_dataset(data)
    elif hasattr(data, "to_pylist"):
        yield from (row for batch in data.to_batches() for row in columnar.as_records(batch))
    elif hasattr(data, "columns") and hasattr(data, "iloc"):
        for start in range(0, len(data), _ROWS_AT_ONCE):
            part = data.iloc[start : start + _ROWS_AT_ONCE].astype(object)
            yield from part.where(part.notna(), None).to_dict("records")
    elif isinstance(data, Mapping) or hasattr(data, "ndim") or _is_one_row(data):
        yield data
    elif getattr(getattr(data, "collate_fn", None), "__name__", "") == "default_collate":
        yield from map(_with_rows_first, data)
    elif isinstance(data, Iterable):
        yield from data
    else:
        yield from map(data.__getitem__, range(len(data)))


def _of_dataset(data: Any) -> Iterator[Any]:
    """Yield the rows of a `Dataset` or an `IterableDataset` of the datasets library."""
    has_transform = getattr(data, "format", {}).get("type") == "custom"
    fields = data.features.arrow_schema if data.features and not has_transform else ()
    converters = {f.name: c for f in fields if (c := columnar.converter(f, parses_json=False))}
    for row in data if has_transform else data.with_format(None):
        yield {**row, **{name: convert(row.get(name)) for name, convert in converters.items()}}


def _with_rows_first(batch: Any) -> Any:
    """Undo how torch's default collator turns lists of ids into a tensor for each position."""
    if not isinstance(batch, Mapping):
        return batch
    return {
        key: np.stack([*map(_as_array, value)], 1)
        if isinstance(value, list) and value and hasattr(value[0], "detach")
        else value
        for key, value in batch.items()
    }


def _plain(value: Any, depth: int) -> Any:
    """Copy a value as JSON's types and arrays of numbers, which can be sent to another process."""
    if isinstance(value, str | int | float | None):
        return value
    if not depth:
        raise BadRowError(TOO_DEEP)
    if isinstance(value, Mapping):
        make = columnar.Struct if isinstance(value, columnar.Struct) else dict
        return make((str(key), _plain(entry, depth - 1)) for key, entry in value.items())
    if hasattr(value, "detach") or isinstance(value, np.ndarray | np.generic):
        array = _as_array(value)
        return array if array.ndim and array.dtype.kind in "iubf" else _plain(array.tolist(), depth)
    if isinstance(value, list | tuple):
        is_ids = bool(value) and type(value[0]) is int and type(value[-1]) is int
        return list(value) if is_ids else [_plain(entry, depth - 1) for entry in value]
    return None  # Such as an image.


def _as_array(value: Any) -> np.ndarray[Any, Any]:
    if not hasattr(value, "detach"):
        return np.array(value)
    tensor = value.detach().cpu()
    return np.array((tensor.float() if tensor.is_floating_point() else tensor).numpy())


def _is_sequence(value: object) -> bool:
    return isinstance(value, list | np.ndarray)


def _is_column(value: Any) -> bool:
    """Tell whether a field holds texts or lists, and so has an entry for each of several rows."""
    return (
        _is_sequence(value)
        and len(value) > 0
        and (isinstance(value[0], str) or _is_sequence(value[0]))
    )


def _is_row(value: object) -> bool:
    """Tell a row from a message and from an id."""
    if isinstance(value, Mapping):
        return not ({"role", "content"} <= value.keys() or {"from", "value"} <= value.keys())
    return not isinstance(value, int)


def _is_one_row(data: object) -> bool:
    """Tell whether a list is one conversation, or the ids of one text."""
    return isinstance(data, list) and bool(data) and not _is_row(data[0])


def _has_length(data: Any) -> bool:
    try:
        return len(data) >= 0
    except TypeError:
        return False


def _size(row: Any) -> int:
    """Estimate a row's bytes, as they would be in a file."""
    if isinstance(row, dict):
        return sum(map(_size, row.values()))
    if isinstance(row, list) and row and not isinstance(row[0], int):
        return sum(map(_size, row))
    return (
        len(row) * (1 if isinstance(row, str) else 2)
        if isinstance(row, Sequence | np.ndarray)
        else 0
    )
