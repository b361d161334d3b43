"""minbpe's `.model`: a pattern, the special tokens, and a merge of two ids on each line.

    minbpe v1
    \\S+|\\s        the pattern; the line is empty for a `BasicTokenizer`
    1             the number of special tokens
    <|end|> 258
    97 98         makes id 256, `ab`
    256 99        makes id 257, `abc`

minbpe splits with Python's `regex`, whose syntax and Unicode tables are neither tiktoken's nor the
tokenizers library's. So the text is split here, and only the merging is left to a library.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tokviz.formats.bare.builder import lines
from tokviz.formats.bare.word_merger import WordMerger
from tokviz.formats.file_format import FileFormat, TokenizerFile
from tokviz.formats.ranks.backend import Ranks, RankTable
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.byte_alphabet import spell_bytes, unspell_bytes
from tokviz.model.definition import Definition, Merge, PreTokenized, Stage, Step
from tokviz.model.piece import Piece
from tokviz.model.text import Ints
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice

_VERSION = "minbpe v1"
_WHOLE_TEXT = r"[\s\S]+"
_DEFAULT_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*"
    r"|\s*[\r\n]|\s+(?!\S)|\s+"
)
_REMEDY = "Correct it or, if the file was cut, copy it again."

_Rows = Iterator[tuple[int, str]]
"""The lines that are not blank, each with its number."""


class Minbpe(Ranks):
    """Keeps its pieces as a table of ranks, but splits and merges as minbpe does."""

    def __init__(self, path: Path, table: RankTable, merges: Sequence[Merge]) -> None:
        import regex

        super().__init__(path, "minbpe", replace(table, pattern=_WHOLE_TEXT))
        self.table, self._merges = table, merges
        self.info = replace(self.info, vocab_size=len(table.ranks) + len(table.specials))
        with native_errors(f"{path}, line 2: the pattern is not valid", _REMEDY):
            self._pattern = regex.compile(table.pattern)
        if self._pattern.groups > 1:
            raise TokvizError(
                f"{path}, line 2: the pattern has several groups, on which minbpe fails. "
                "Write each as (?:…)."
            )
        matched = table.specials if table.specials_match else {}
        # Where two special tokens fit, the one that is stored first wins.
        self._special = re.compile(f"({'|'.join(map(re.escape, matched)) or '(?!)'})")
        self._ids = {spell_bytes(data): id for data, id in table.ranks.items()}
        self._merger = WordMerger(path, self._ids, merges, matched)

    @cached_property
    def pieces(self) -> list[Piece]:
        ids = [*self.table.ranks.values(), *self.table.specials.values()]
        return [self.piece_or_placeholder(id) for id in sorted(ids)]

    def encode(self, text: str, specials: bool) -> Ints:
        return self.encode_batch([text], specials).ids

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        return self._merger.encode_batch([*map(self._words, texts)])

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        return super().decode(ids, keep_specials=True)

    def pre_tokenize(self, text: str) -> PreTokenized:
        return PreTokenized(text, self._merger.pre_tokens(self._words(text)))

    @cached_property
    def definition(self) -> Definition:
        table = self.table
        steps: dict[Stage, list[Step]] = {
            Stage.PRE_TOKENIZER: [{"type": "Split", "pattern": table.pattern}],
            Stage.MODEL: [{"type": "BPE"}],
        }
        if overlapping := _overlapping(list(table.specials)):
            steps[Stage.ADDED_TOKENS] = [{"type": "Specials", "order": overlapping}]
        flags = {"matches_in_text": table.specials_match}
        added = {spelling: {"id": id} | flags for spelling, id in table.specials.items()}
        return Definition(
            "minbpe", steps, self._ids, merges=self._merges, added=added, build=self._build
        )

    def with_matching_specials(self) -> Backend:
        return Minbpe(self._path, replace(self.table, specials_match=True), self._merges)

    def _build(self, definition: Definition) -> Backend:
        pieces = dict.fromkeys([*definition.ids, *map("".join, definition.merges)])
        merges = [pair for pair in definition.merges if all(part in pieces for part in pair)]
        first = [name for step in definition.steps_of(Stage.ADDED_TOKENS) for name in step["order"]]
        names = dict.fromkeys([*first, *definition.added])
        table = RankTable(
            {unspell_bytes(piece): id for id, piece in enumerate(pieces)},
            {name: id for id, name in enumerate(names, len(pieces)) if name in definition.added},
            definition.steps[Stage.PRE_TOKENIZER][0]["pattern"],
            all(token["matches_in_text"] for token in definition.added.values()),
        )
        return Minbpe(self._path, table, merges)

    def _words(self, text: str) -> list[str]:
        """Split a text into its special tokens, and the pattern's matches between those."""
        words = []
        for place, part in enumerate(self._special.split(text)):
            words += [part] if place % 2 else [*filter(None, self._pattern.findall(part))]
        return words


def _overlapping(specials: list[str]) -> list[str]:
    """Return the special tokens if one starts with another, since their order counts only then."""
    ordered = sorted(specials)
    return specials if any(map(str.startswith, ordered[1:], ordered)) else []


def _open(file: TokenizerFile) -> Backend:
    path, stored = file.path, lines(file.text.lstrip())
    if stored[0].strip() != _VERSION:
        raise TokvizError(f"{path}: it starts with {stored[0][:40]!r}. tokviz reads {_VERSION}.")
    skipped = len(lines(file.text)) - len(stored)
    rows = ((n, line.strip()) for n, line in enumerate(stored[2:], 3 + skipped) if line.strip())
    specials = _read_specials(path, rows)
    pieces, merges = _read_merges(path, rows)
    for name, id in specials.items():
        if id < len(pieces):
            raise TokvizError(
                f"{path}: the special token {name} has the id {id}, which a piece has too. "
                f"Give it an id from {len(pieces)} up."
            )
    # A pattern of the user's own can start or end with a space.
    pattern = stored[1].strip() if stored[1].strip() in ("", _DEFAULT_PATTERN) else stored[1]
    ranks = {piece: id for id, piece in enumerate(pieces)}
    backend = Minbpe(
        path, RankTable(ranks, specials, pattern or _WHOLE_TEXT, bool(pattern)), merges
    )

    notices = []
    if pattern not in ("", _DEFAULT_PATTERN):
        sentence = (
            "tokviz splits with the file's pattern. minbpe's load() does not compile that, so "
            "pass it to RegexTokenizer too."
        )
        notices.append(Notice("own-pattern", sentence))
    if pattern != pattern.rstrip():
        sentence = "The pattern ends in white space, which counts as a part of it."
        notices.append(Notice("pattern-ends-in-space", sentence))
    if specials and not pattern:
        sentence = (
            "The pattern is empty, as for a BasicTokenizer, which matches no special token "
            "in a text."
        )
        notices.append(Notice("specials-not-matched", sentence))
    if stored[-1].strip():
        sentence = f"{path.name} lacks its last line end, so it may have been cut."
        notices.append(Notice("file-cut", sentence))
    backend.info = replace(backend.info, notices=notices)
    return backend


def _read_specials(path: Path, rows: _Rows) -> dict[str, int]:
    """Read the number of special tokens, and then each with its id."""
    (count,) = _next_fields(path, rows, r"([0-9]{1,9})", "the number of special tokens")
    specials: dict[str, int] = {}
    for _ in range(int(count)):
        name, id = _next_fields(path, rows, r"(.*\S)\s+([0-9]{1,18})", "a special token and its id")
        specials[name] = int(id)
    if len(set(specials.values())) < int(count):
        raise TokvizError(f"{path}: two special tokens have the same text or id. Correct that.")
    return specials


def _next_fields(path: Path, rows: _Rows, pattern: str, what: str) -> tuple[str, ...]:
    number, line = next(rows, (0, ""))
    if not line:
        raise TokvizError(f"{path}: it ends before {what}. Copy it again.")
    if not (match := re.fullmatch(pattern, line)):
        raise TokvizError(f"{path}, line {number}: {line[:40]!r} is not {what}. {_REMEDY}")
    return match.groups()


def _read_merges(path: Path, rows: _Rows) -> tuple[list[bytes], list[Merge]]:
    """Return the pieces by id, and the merges as pairs of spellings."""
    pieces = [bytes([byte]) for byte in range(256)]
    made: set[bytes] = set()
    merges: list[Merge] = []
    for number, line in rows:
        where = f"{path}, line {number}"
        if not (match := re.fullmatch(r"([0-9]{1,18})\s+([0-9]{1,18})", line)):
            raise TokvizError(f"{where}: {line[:40]!r} is not a merge of two ids. {_REMEDY}")
        ids = [*map(int, match.groups())]
        if max(ids) >= len(pieces):
            raise TokvizError(f"{where}: no earlier line makes the id {max(ids)}. {_REMEDY}")
        left, right = (pieces[id] for id in ids)
        limits.check_vocabulary(str(path), len(pieces), len(left) + len(right))
        if left + right in made:
            raise TokvizError(f"{where}: an earlier line makes the same piece. {_REMEDY}")
        made.add(left + right)
        pieces.append(left + right)
        merges.append((spell_bytes(left), spell_bytes(right)))
    return pieces, merges


def _recognizes(head: bytes) -> bool:
    return bool(re.match(rb"\s*minbpe v[0-9]+[ \t]*(?:[\r\n]|\Z)", head))


FORMAT = FileFormat(name="minbpe model", recognizes=_recognizes, open=_open)
