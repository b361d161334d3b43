"""`vocab.txt`: a WordPiece piece per line."""

import re

from tokviz.formats.bare.builder import TokenizerJsonBuilder, lines
from tokviz.formats.bare.whole_words import choose_word_pattern, open_whole_words
from tokviz.formats.file_format import FileFormat, TokenizerFile, first_lines
from tokviz.model.backend import Backend
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted

_UNKNOWN_LINE = re.compile(rb"(?:\A|[\r\n])(?:\[UNK\]|<unk>)[ \t]*(?:[\r\n]|\Z)")


def _recognizes(head: bytes) -> bool:
    """Look for a line that is the unknown token, among lines that are mostly one word."""
    prose = [line for line in first_lines(head) if len(line.split()) > 1]
    return len(prose) < 3 and bool(_UNKNOWN_LINE.search(head.lstrip()))


def _open(file: TokenizerFile) -> Backend:
    """Build BERT's pipeline, or a pattern's, around the pieces. An id is a line's number from 0."""
    path, text, config_files, assume = file.path, file.text, file.config_files, file.assume
    pieces = [line.rstrip(" \t") for line in lines(text.rstrip("\r\n \t"))]
    ids = {piece: id for id, piece in enumerate(pieces)}
    builder = TokenizerJsonBuilder(path, ids, config_files)
    if (unknown := builder.role("unk")) not in ids:
        raise TokvizError(
            f"{path}: no line holds the unknown token {unknown or '[UNK]'}, which WordPiece needs. "
            "If the file was cut, copy it again."
        )
    if "" in ids:
        sentence = (
            f"{path.name} has {counted(pieces.count(''), 'empty line')}, the first at line "
            f"{pieces.index('') + 1}. Each takes an id, as in other loaders."
        )
        builder.notices.append(Notice("empty-lines", sentence))

    first, last = builder.role("bos"), builder.role("eos")
    template = ([first], [last]) if first and last else ([], [])
    if (pattern := choose_word_pattern(assume, ids)) is not None:
        return open_whole_words(builder, pattern, template)

    # An uncased vocabulary holds capitals only in its special tokens.
    uncased = not any(piece.isalpha() and piece != piece.lower() and piece[1:] for piece in pieces)
    lower = assume.flag(
        "lowercase", *config_files.setting("do_lower_case", uncased, "by its pieces")
    )
    accents = config_files.setting("strip_accents", lower, "as in BERT")
    chinese = config_files.setting("tokenize_chinese_chars", True, "as in BERT")
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "lowercase": lower,
        "strip_accents": assume.flag("strip-accents", *accents),
        "handle_chinese_chars": assume.flag("split-chinese", *chinese),
    }
    model = {"type": "WordPiece", "unk_token": unknown, "continuing_subword_prefix": "##"}
    return builder.open(
        "vocab-txt",
        model | {"max_input_chars_per_word": 100},
        template,
        normalizer=normalizer,
        pre_tokenizer={"type": "BertPreTokenizer"},
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
    )


FORMAT = FileFormat(
    name="vocab.txt",
    recognizes=_recognizes,
    open=_open,
    file_names=("vocab.txt",),
    has_signature=False,
)
