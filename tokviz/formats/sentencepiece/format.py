"""Recognise and open a SentencePiece model."""

from tokviz.formats.file_format import FileFormat
from tokviz.formats.sentencepiece.backend import SentencePieceModel

# Protobuf's tags for field 1 with a length, field 2 with a float, and field 3 with a number.
_PIECE_TAG, _SCORE_TAG, _TYPE_TAG = b"\x0a", b"\x15", b"\x18"


def _recognizes(head: bytes) -> bool:
    """Look for the first piece, with which a model opens: a spelling, then a score or a type."""
    if len(head) < 4 or head[0:1] != _PIECE_TAG or head[2:3] != _PIECE_TAG:
        return False
    entry_length, spelling_length = head[1], head[3]
    next_tag = head[4 + spelling_length : 5 + spelling_length]
    return spelling_length < entry_length and next_tag in (_SCORE_TAG, _TYPE_TAG)


FORMAT = FileFormat(
    name="SentencePiece",
    recognizes=_recognizes,
    open=lambda file: SentencePieceModel(file.path, file.data),
    file_names=(
        "tokenizer.model",
        "sp.model",
        "spiece.model",
        "sentencepiece.bpe.model",
        "sentencepiece.model",
        "spm.model",
        "spm_char.model",
        "source.spm",
    ),
    records_roles=True,
)
