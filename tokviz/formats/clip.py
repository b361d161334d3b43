"""CLIP's `bpe_simple_vocab_16e6.txt.gz`, packed or not: a header, and a merge on each line.

The ids follow from the merges: the 256 bytes, the same with `</w>`, the first 48,894 merges, and
two special tokens. CLIP cleans a text with the ftfy library, which no `tokenizer.json` can express.

>>> print(cleaned("It’s ＡＢＣ &amp; ﬁsh"))
it's abc & fish
"""

import re
from collections.abc import Sequence
from functools import cached_property, reduce
from io import BytesIO, StringIO
from itertools import chain, islice
from pathlib import Path

import numpy as np

from tokviz.formats.bare.word_merger import WordMerger
from tokviz.formats.file_format import FileFormat, TokenizerFile
from tokviz.model.backend import Backend, EncodedBatch, TokenizerInfo
from tokviz.model.byte_alphabet import spell_bytes, unspell_bytes
from tokviz.model.definition import TEXT_SLOT, Definition, Merge, PreTokenized, Stage, Step
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, index_pieces, spans_in_words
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
_REMEDY = "Copy or download it again."


class Clip(Backend):
    """Encodes as CLIP's `SimpleTokenizer` does. The template is that of `clip.tokenize`."""

    def __init__(self, path: Path, pieces: Sequence[str], merges: Sequence[Merge]) -> None:
        import regex

        self._path, self._merges = path, merges
        self._ids = {piece: id for id, piece in enumerate(pieces)}
        self._words = regex.compile(_WORDS)
        self._bos = Piece(len(pieces), _BOS, kind=PieceKind.SPECIAL)
        self._eos = Piece(len(pieces) + 1, _EOS, kind=PieceKind.SPECIAL)
        self._specials = {_BOS: self._bos.id, _EOS: self._eos.id}
        self._merger = WordMerger(path, self._ids, merges, self._specials, _WORD_END)
        self.info = TokenizerInfo(
            "clip",
            "BPE",
            len(pieces) + 2,
            [self._bos, self._eos],
            byte_level=True,
            bos=self._bos.id,
            eos=self._eos.id,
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
        return self._merger.encode_batch(words)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        """Lay each word's tokens end to end in the cleaned text, and map them back."""
        alignment = trace(text, _CLEANING)
        words = [(match[0], match.start()) for match in self._words.finditer(alignment.text)]
        ids_by_word = self._merger.merge(word for word, _ in words)
        ids = [ids_by_word[word] for word, _ in words]
        flat = np.fromiter(chain.from_iterable(ids), np.int64)
        pieces, index = index_pieces(flat, self.piece_or_placeholder)
        lengths = np.array([len(piece.surface) for piece in pieces], np.int64)[index]
        counts = np.array([*map(len, ids)], np.int64)
        offsets = byte_offsets(alignment.text)
        word_starts = offsets[np.array([start for _, start in words], np.int64)]
        spans = spans_in_words(pieces, index, lengths, counts, word_starts, int(offsets[-1]))
        is_blank = white_space_bytes(alignment.text) & (spans.status == ByteStatus.DROPPED)
        spans.status[is_blank] = ByteStatus.SEPARATOR
        return alignment.project(spans).surround([self._bos] * specials, [self._eos] * specials)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        spelled = "".join(self.piece_or_placeholder(id).spelling for id in ids)
        return unspell_bytes(spelled).decode(errors="replace").replace(_WORD_END, " ")

    def pre_tokenize(self, text: str) -> PreTokenized:
        normalized = cleaned(text)
        return PreTokenized(normalized, self._merger.pre_tokens(self._words.findall(normalized)))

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


def cleaned(text: str) -> str:
    """Clean a text as CLIP does, but leave its white space, which the split into words drops."""
    return reduce(lambda so_far, step: step(so_far), _CLEANING, text)


def _fixed(text: str) -> str:
    import ftfy  # Only this format needs it.

    return ftfy.fix_text(text)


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
    return bool(_HEADER.match(head))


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
