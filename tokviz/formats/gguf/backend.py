"""Recognise a GGUF file, and open its tokenizer."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.file_format import FileFormat, TokenizerFile
from tokviz.formats.gguf import definitions
from tokviz.formats.gguf.header import Header, read_header, readable
from tokviz.formats.gguf.pre_tokenizers import ALWAYS_ADD_BOS, PRE_TOKENIZERS
from tokviz.formats.gguf.roles import Roles, read_roles
from tokviz.formats.gguf.sentencepiece_backend import GgufSentencePiece
from tokviz.formats.gguf.vocabulary import MARKER, PREFIX, Vocabulary, read_vocabulary
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.model.backend import Backend
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.model.definition import Definition, Step
from tokviz.model.piece import Piece
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice

RECONSTRUCTION = Notice(
    "reconstructed",
    "This is a reconstruction of llama.cpp's tokenizer from the GGUF file, not llama.cpp itself.",
)
_MODELS = ("gpt2", "gemma4", "whitespace", "llama", "t5", "bert")
_TEMPLATE = "tokenizer.chat_template"
_NOT_FOLLOWED: dict[str, Any] = {
    f"{PREFIX}metaspace.prepend_scheme": "never",
    f"{PREFIX}normalizer.nfc": False,
}


def open_gguf(path: Path, assume: Assumptions) -> Backend:
    header = read_header(path)
    model = _model_name(header)
    vocabulary = read_vocabulary(header)
    size = len(vocabulary.tokens)
    notices = [RECONSTRUCTION]
    backend: Backend
    if model in ("llama", "t5"):
        roles = read_roles(header, size, model)
        backend = GgufSentencePiece(header, vocabulary, roles, unigram=model == "t5")
        if model == "llama" and not backend.info.byte_fallback:
            sentence = (
                "Byte tokens are missing, so llama.cpp can fail on text that is shown as unknown."
            )
            notices.append(Notice("missing-byte-tokens", sentence))
    elif model == "bert":
        roles = read_roles(header, size, model)
        definition = definitions.wordpiece(header, vocabulary, roles)
        backend = GgufPipeline(path, definition, vocabulary, Spelling(marker=MARKER), prefixed=True)
    else:
        name = "gemma4" if model == "gemma4" else _pre_tokenizer(header, assume, notices)
        backend, roles = _open_bpe(header, vocabulary, name, notices)
    for key, usual in _NOT_FOLLOWED.items():
        if header.get(key, usual) != usual:
            sentence = f"The file sets {key}, which is not followed, so ids can differ."
            notices.append(Notice("setting-not-followed", sentence))
    if unreachable := size - len(vocabulary.ids):
        sentence = (
            f"No text gives {unreachable:,} of the tokens: they are empty, repeated later in "
            "the vocabulary or not UTF-8 text."
        )
        notices.append(Notice("unreachable-tokens", sentence))
    # No text's ids depend on the other roles, so one that is out of range is only left out.
    ids = {"bos": roles.bos, "eos": roles.eos, "pad": header.get(f"{PREFIX}padding_token_id", -1)}
    ids |= {role: header.get(f"{PREFIX}{role}_token_id", -1) for role in ("eot", "eom")}
    named = {role: id for role, id in ids.items() if id is not None and 0 <= id < size}
    backend.info = replace(
        backend.info,
        format="gguf",
        vocab_size=size,
        bos=roles.bos,
        eos=roles.eos,
        pad=named.get("pad"),
        chat_templates=_chat_templates(header),
        named_tokens={f"{r}_token": backend.piece_or_placeholder(named[r]).spelling for r in named},
        notices=notices,
    )
    return backend


def _model_name(header: Header) -> str:
    """Return the name of the tokenizer's algorithm, or raise if tokviz knows no such one."""
    model = header.get(f"{PREFIX}model", "")
    if model in _MODELS:
        return model
    if model not in ("", "none", "no_vocab"):
        raise TokvizError(
            f"{header.path}: its tokenizer is of the kind {readable(model[:80])!r}, and tokviz "
            f"reconstructs only {', '.join(_MODELS)}. Run llama.cpp itself as an exec: engine."
        )
    if shard := header.get("split.no", 0):
        raise TokvizError(
            f"{header.path}: part {shard + 1} of a split model, and only the first part holds "
            "the vocabulary. Open the file whose name has -00001-of-."
        )
    raise TokvizError(
        f"{header.path}: this GGUF file holds no vocabulary. If it is an adapter or a projector, "
        "open the model that it belongs to."
    )


def _chat_templates(header: Header) -> dict[str, str]:
    """Return the default template, and those under `tokenizer.chat_template.NAME`."""
    prefix = f"{_TEMPLATE}."
    names = {key: key.removeprefix(prefix) for key in header.values if key.startswith(prefix)}
    names[_TEMPLATE] = DEFAULT_TEMPLATE
    return {
        name: readable(header.get(key, "")) for key, name in names.items() if header.get(key, "")
    }


class GgufPipeline(HuggingFace):
    """Also knows the tokens that a `tokenizer.json` cannot hold, and decodes like llama.cpp."""

    def __init__(
        self,
        path: Path,
        definition: Step,
        vocabulary: Vocabulary,
        spelling: Spelling,
        prefixed: bool,
    ) -> None:
        self.vocabulary = vocabulary
        self._stored_spelling = spelling
        self._prefixed = prefixed
        super().__init__(path, definition, json.dumps(definition, ensure_ascii=False))

    def piece(self, id: int) -> Piece | None:
        return super().piece(id) or self.vocabulary.piece(id, self._stored_spelling)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        return self.vocabulary.decode(ids, self._stored_spelling, keep_specials, self._prefixed)

    @cached_property
    def definition(self) -> Definition:
        inherited = super().definition
        # Its WordPiece spells every piece in another way than a `tokenizer.json`.
        family = "gguf-wordpiece" if self.info.algorithm == "WordPiece" else inherited.family
        return replace(
            inherited, family=family, other_settings={**inherited.other_settings, "llama_cpp": True}
        )


def _open_bpe(
    header: Header, vocabulary: Vocabulary, name: str, notices: list[Notice]
) -> tuple[Backend, Roles]:
    pre = PRE_TOKENIZERS[name]
    if name in ALWAYS_ADD_BOS:
        header = replace(header, values={**header.values, f"{PREFIX}add_bos_token": True})
    if f"{PREFIX}merges" not in header.values and name != "kimi-k2":
        raise header.damaged(f"{PREFIX}merges is missing")
    roles = read_roles(header, len(vocabulary.tokens), "gpt2", pre.add_bos)
    spelling = Spelling(pre.byte_level, not pre.byte_level, MARKER * pre.marks_spaces)

    def build(merges: definitions.Merges) -> Backend:
        definition = definitions.bpe(header, vocabulary, roles, pre, merges)
        return GgufPipeline(header.path, definition, vocabulary, spelling, pre.prepends_marker)

    stored = definitions.read_merges(header)
    if definitions.can_try_unchecked(stored, vocabulary.ids):
        with suppress(TokvizError):
            return build(stored), roles
    merges = definitions.usable_merges(stored, vocabulary.ids)
    if left_out := len(stored) - len(merges):
        sentence = (
            f"Left out {left_out:,} of the merges, for a part or a result that is not in the "
            "vocabulary. Where llama.cpp applies such a merge, its ids differ."
        )
        notices.append(Notice("merges-left-out", sentence))
    return build(merges), roles


def _pre_tokenizer(header: Header, assume: Assumptions, notices: list[Notice]) -> str:
    stored = header.get(f"{PREFIX}pre", "")
    if stored in PRE_TOKENIZERS:
        return stored
    shown = repr(readable(stored[:80]))
    reason = f"since the file's {shown} is unknown" if stored else "since the file names none"
    name = assume.choose("pre-tokenizer", "default", reason, sorted(PRE_TOKENIZERS))
    if stored:
        sentence = (
            f"UNKNOWN PRE-TOKENIZER {shown}: the ids may be WRONG. The text is cut as for "
            f"{name!r} instead. If another known name fits the model, choose it as the "
            "pre-tokenizer."
        )
        notices.insert(0, Notice("unknown-pre-tokenizer", sentence))
    else:
        sentence = (
            f"MISSING PRE-TOKENIZER: the file names none, so the text is cut as for {name!r}. "
            "llama.cpp uses 'default', and those ids may be WRONG for the model."
        )
        notices.insert(0, Notice("missing-pre-tokenizer", sentence))
    return name


def _open(file: TokenizerFile) -> Backend:
    """Read the header alone, from the path: the weights behind it can have any size."""
    if not file.path.is_file():
        raise TokvizError(f"{file.path}: GGUF cannot be read from a pipe. Name the file itself.")
    return open_gguf(file.path, file.assume)


FORMAT = FileFormat(
    name="GGUF",
    recognizes=lambda head: head.startswith(b"GGUF"),
    open=_open,
    suffixes=(".gguf",),
    reads_config_files=False,
)
