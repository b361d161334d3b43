"""CLIP's `bpe_simple_vocab_16e6.txt.gz`, packed or not: a header, and a merge on each line.

The ids follow from the merges: the 256 bytes, the same with `</w>`, the first 48,894 merges, and
two special tokens. CLIP cleans a text with the ftfy library, which no `tokenizer.json` can express.
All of that is followed here, except for ftfy's guesses at text that was decoded wrongly.

>>> print(cleaned("It’s ＡＢＣ &amp; ﬁsh"))
it's abc & fish
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, reduce
from io import BytesIO, StringIO
from itertools import chain, islice
from pathlib import Path

import numpy as np

from tokviz.formats.bare.word_merger import WordMerger
from tokviz.formats.file_format import BOM, FileFormat, TokenizerFile
from tokviz.model.backend import Backend, EncodedBatch, TokenizerInfo
from tokviz.model.byte_alphabet import spell_bytes, unspell_bytes
from tokviz.model.definition import (
    TEXT_SLOT,
    Definition,
    Merge,
    PreToken,
    PreTokenized,
    Stage,
    Step,
)
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, covered, index_pieces
from tokviz.model.text import Ints, byte_offsets, white_space_bytes
from tokviz.offsets.tracing import trace
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text

_MERGES = 48_894
_HEADER = re.compile(rb'\s*"?bpe_simple_vocab_16e6\.txt#version')
_GZIP = b"\x1f\x8b"
_WORD_END = "</w>"
_BOS, _EOS = "<|startoftext|>", "<|endoftext|>"
_WORDS = (
    rf"(?i){re.escape(_BOS)}|{re.escape(_EOS)}|'s|'t|'re|'ve|'m|'ll|'d|\p{{L}}+|\p{{N}}"
    r"|[^\s\p{L}\p{N}]+"
)
_MOJIBAKE = (
    "CLIP repairs text that looks wrongly decoded, such as Ã© for é, and tokviz does not. "
    "Such text has other ids in CLIP."
)
_REMEDY = "Copy or download it again."


class Clip(Backend):
    """Encodes as CLIP's `SimpleTokenizer` does. The template is that of `clip.tokenize`."""

    def __init__(self, path: Path, pieces: Sequence[str], merges: Sequence[Merge]) -> None:
        import regex

        self._path, self._merges = path, merges
        self._ids = {piece: id for id, piece in enumerate(pieces)}
        self._merger = WordMerger(path, self._ids, merges, _WORD_END)
        self._words = regex.compile(_WORDS)
        self._bos = Piece(len(pieces), _BOS, kind=PieceKind.SPECIAL)
        self._eos = Piece(len(pieces) + 1, _EOS, kind=PieceKind.SPECIAL)
        self._specials = {_BOS: self._bos.id, _EOS: self._eos.id}
        self.info = TokenizerInfo(
            "clip",
            "BPE",
            len(pieces) + 2,
            [self._bos, self._eos],
            byte_level=True,
            bos=self._bos.id,
            eos=self._eos.id,
            notices=[_MOJIBAKE],
        )

    def piece(self, id: int) -> Piece | None:
        if id in (self._bos.id, self._eos.id):
            return self._bos if id == self._bos.id else self._eos
        return self._merger.backend.piece(id)

    def find(self, spelling: str) -> int | None:
        return self._specials.get(spelling, self._ids.get(spelling))

    def content_key(self, piece: Piece) -> bytes:
        return self._merger.backend.content_key(piece)

    def encode(self, text: str, specials: bool) -> Ints:
        return self.encode_batch([text], specials).ids

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        before, after = [_BOS] * specials, [_EOS] * specials
        words = [[*before, *self._words.findall(cleaned(text)), *after] for text in texts]
        ids = self._ids_by_word(chain.from_iterable(words))
        return EncodedBatch.of([[id for word in row for id in ids[word]] for row in words])

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        """Lay each word's tokens end to end in the cleaned text, and map them back."""
        alignment = trace(text, _CLEANING)
        words = [(match[0], match.start()) for match in self._words.finditer(alignment.text)]
        ids = self._merged([word for word, _ in words])
        flat = np.fromiter(chain.from_iterable(ids), np.int64)
        pieces, index = index_pieces(flat, self.piece_or_placeholder)
        lengths = np.array([len(piece.surface) for piece in pieces], np.int64)[index]
        counts = np.array([*map(len, ids)], np.int64)
        offsets = byte_offsets(alignment.text)
        word_starts = offsets[np.array([start for _, start in words], np.int64)]
        start = np.cumsum(lengths) - lengths
        start += np.repeat(word_starts - start[np.cumsum(counts) - counts], counts)
        is_blank = white_space_bytes(alignment.text)
        status = np.where(is_blank, ByteStatus.SEPARATOR, ByteStatus.DROPPED).astype(np.uint8)
        status[covered(start, start + lengths, len(status))] = ByteStatus.KEPT
        spans = alignment.project(TokenSpans(pieces, index, start, start + lengths, status))
        return spans.surround([self._bos] * specials, [self._eos] * specials)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        spelled = "".join(self.piece_or_placeholder(id).spelling for id in ids)
        return unspell_bytes(spelled).decode(errors="replace").replace(_WORD_END, " ")

    def pre_tokenize(self, text: str) -> PreTokenized:
        words = self._words.findall(normalized := cleaned(text))
        pre_tokens = [
            PreToken(word.encode(), word in self._specials, spell_bytes(word.encode()), ids)
            for word, ids in zip(words, self._merged(words), strict=True)
        ]
        return PreTokenized(normalized, pre_tokens)

    @cached_property
    def definition(self) -> Definition:
        model = {"type": "BPE", "continuing_subword_prefix": "", "end_of_word_suffix": _WORD_END}
        steps: dict[Stage, list[Step]] = {
            Stage.NORMALIZER: [{"type": "ClipCleaning"}, {"type": "Lowercase"}],
            Stage.PRE_TOKENIZER: [{"type": "Split", "pattern": _WORDS}],
            Stage.MODEL: [model],
            Stage.POST_PROCESSOR: [{"type": "Template", "tokens": [_BOS, TEXT_SLOT, _EOS]}],
        }
        added = {name: {"id": id, "special": True} for name, id in self._specials.items()}
        return Definition(
            "clip", steps, self._ids, merges=self._merges, added=added, build=self._build
        )

    def _build(self, definition: Definition) -> Backend:
        pieces = dict.fromkeys([*definition.ids, *map("".join, definition.merges)])
        merges = [pair for pair in definition.merges if all(part in pieces for part in pair)]
        return Clip(self._path, [*pieces], merges)

    def _merged(self, words: list[str]) -> list[list[int]]:
        return [*map(self._ids_by_word(words).__getitem__, words)]

    def _ids_by_word(self, words: Iterable[str]) -> dict[str, list[int]]:
        return self._merger.merge(words) | {name: [id] for name, id in self._specials.items()}


def cleaned(text: str) -> str:
    """Clean a text as CLIP does, but leave its white space, which the split into words drops."""
    return reduce(lambda so_far, step: step(so_far), _CLEANING, text)


def _fixed(text: str) -> str:
    """Fix each line until it stays as it is. From the first line with a `<`, entities are kept."""
    fixed, reads_entities = [], True
    for line in re.split(r"(?<=\n)", text):
        reads_entities = reads_entities and "<" not in line
        previous = None
        while line != previous:
            previous = line
            if reads_entities:
                line = re.sub(r"&#?[0-9A-Za-z]{1,24};", _entity, line)
            line = re.sub(r"\x1b\[[\d;]*[a-zA-Z]", "", line.translate(_plain_forms()))
            line = re.sub("[\0-\x08\x0b\x0e-\x1f\x7f\u206a-\u206f\ufeff\ufff9-\ufffc]", "", line)
            line = unicodedata.normalize("NFC", line)
        fixed.append(line)
    return "".join(fixed)


def _entity(match: re.Match[str]) -> str:
    """Read an HTML entity as ftfy does, which also takes `&EACUTE;` for a capital."""
    from html import entities, unescape

    entity, name = match[0], match[0][1:]
    if name.startswith("#"):
        return entity if ";" in unescape(entity) else unescape(entity)
    if name in entities.html5:
        return entities.html5[name]
    if name.isupper() and name.lower() in entities.html5 and unescape(entity) == entity:
        return entities.html5[name.lower()].upper()
    return entity


@cache
def _plain_forms() -> dict[int, str]:
    """Map curly quotes, ligatures, wide and narrow forms, and C1 controls to what ftfy writes."""
    table = dict.fromkeys([0x2BC, *range(0x2018, 0x201C)], "'")
    table |= dict.fromkeys(range(0x201C, 0x2020), '"')
    for code in (0x132, 0x133, 0x149, *range(0x1C4, 0x1CD), 0x1F1, 0x1F2, 0x1F3):
        table[code] = _one_step_apart(code).translate(table)
    table |= {code: _one_step_apart(code) for code in range(0xFB00, 0xFB07)}
    for code in (0x3000, *range(0xFF01, 0xFFF0)):
        table[code] = unicodedata.normalize("NFKC", chr(code))
    for code in range(0x80, 0xA0):
        table[code] = bytes([code]).decode("cp1252", "ignore").translate(table) or chr(code)
    return table


def _one_step_apart(ligature: int) -> str:
    return "".join(
        chr(int(code, 16)) for code in unicodedata.decomposition(chr(ligature)).split()[1:]
    )


def _unescaped(text: str) -> str:
    from html import unescape

    try:
        return unescape(unescape(text))
    except ValueError as error:
        raise TokvizError("CLIP fails on this text: an HTML entity is too long.") from error


_CLEANING = (_fixed, _unescaped, str.lower)


def _recognizes(head: bytes) -> bool:
    if head.startswith(_GZIP):
        import zlib

        try:
            head = zlib.decompressobj(wbits=31).decompress(head, 100)
        except zlib.error:
            return False
    return bool(_HEADER.match(head.removeprefix(BOM)))


def _unpacked(file: TokenizerFile) -> bytes:
    if not file.data.startswith(_GZIP):
        return file.data
    import gzip
    import zlib

    try:
        data = gzip.GzipFile(fileobj=BytesIO(file.data)).read(limits.TOKENIZER_FILE_BYTES + 1)
    except (EOFError, OSError, zlib.error) as error:
        raise TokvizError(f"{file.path}: a damaged or cut gzip file. {_REMEDY}") from error
    limits.check_size(f"{file.path}, unpacked,", len(data), limits.TOKENIZER_FILE_BYTES)
    return data


def _open(file: TokenizerFile) -> Backend:
    path = file.path
    text = decode_text(_unpacked(file), str(path))
    stored = enumerate(map(str.split, StringIO(text, newline=None)), 1)
    rows = [*islice(((number, pair) for number, pair in stored if pair), _MERGES + 1)]
    if not rows or "#version" not in rows[0][1][0]:
        raise TokvizError(f"{path}: it does not start with CLIP's #version line. {_REMEDY}")
    if len(rows) <= _MERGES:
        raise TokvizError(
            f"{path}: it has only {len(rows) - 1:,} of the {_MERGES:,} merges that CLIP uses. "
            f"{_REMEDY}"
        )
    alphabet = sorted(spell_bytes(bytes(range(256))))
    pieces = dict.fromkeys([*alphabet, *(byte + _WORD_END for byte in alphabet)])
    for number, pair in rows[1:]:
        piece = "".join(pair)
        limits.check_vocabulary(str(path), len(pieces), len(piece))
        if len(pair) != 2 or not all(part in pieces for part in pair) or piece in pieces:
            raise TokvizError(
                f"{path}, line {number}: {' '.join(pair)[:40]!r} does not merge two earlier "
                f"pieces into a new one. {_REMEDY}"
            )
        pieces[piece] = None
    return Clip(path, [*pieces], [tuple(pair) for _, pair in rows[1:]])


FORMAT = FileFormat(
    name="CLIP merges",
    recognizes=_recognizes,
    open=_open,
    file_names=("bpe_simple_vocab_16e6.txt.gz", "bpe_simple_vocab_16e6.txt"),
    has_signature=False,
)
