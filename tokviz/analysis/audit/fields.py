"""The fields of one row, with a record of which were read, so that none is passed over unseen.

>>> fields = Fields({"Question": "Why?", "context": "It rained.", "id": "a1"})
>>> fields.take("prompt", "question"), fields.unread()
('Why?', [('context', 'It rained.')])
"""

from collections.abc import Iterable, Sequence
from typing import Any

from tokviz.analysis.chat.conservation import Dropped
from tokviz.analysis.chat.strings import contents_in, is_bookkeeping
from tokviz.corpus.records import Record, decoded, field_value, fold_keys
from tokviz.model.text import replace_surrogates
from tokviz.runtime.errors import TokvizError


class Fields:
    def __init__(self, record: Record, chosen: str | None = None) -> None:
        self.values, self.chosen = fold_keys(record), chosen
        """`chosen` is a field that the user named."""
        self.used = set[str]()

    def take(self, *names: str) -> Any:
        """Return the value of the first of these fields that has one, or None."""
        for name in names:
            if (value := self.values.get(name)) is not None:
                self.used.add(name)
                return value
        return None

    def take_chosen(self, usual: Sequence[str]) -> Any:
        """Return the field that the user named, or else the first of the usual ones."""
        if self.chosen is None:
            return self.take(*usual)
        if (value := named_value(self.values, self.chosen)) is None:
            raise TokvizError(f"it has nothing in the field {self.chosen!r}")
        return value

    def unread(self) -> list[tuple[str, str]]:
        """List the strings for a model in the other fields. To name a field is to leave those."""
        if self.chosen or len(self.used) == len(self.values):
            return []
        others = (name for name in self.values if not (name in self.used or is_bookkeeping(name)))
        return [
            (name, replace_surrogates(string)[0])
            for name in others
            for string in contents_in(name, decoded(self.values[name]))
        ]


def named_value(record: Record, field: str) -> Any:
    """Return what a record has in a field that the user named, or None."""
    try:
        return field_value(record, field.lower() if field.lower() in record else field)
    except TokvizError:
        return None


def ignored_columns(unread: Iterable[tuple[str, str]], read: Sequence[str]) -> list[Dropped]:
    """Keep the strings that are not among those that were read, nor all of them in one text."""
    whole, cores = "\n".join(read), [string.strip() for string in read]
    return [
        Dropped(f"the column {name}", string, [(0, len(string))])
        for name, string in unread
        if string.strip() not in whole and not all(core in string for core in cores)
    ]
