"""Recognise a GGUF file, and open its tokenizer."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.gguf import keys, tokenizer_json
from tokviz.formats.gguf.bpe import GgufBpe
from tokviz.formats.gguf.header import PREFIX, Header, read_header, readable
from tokviz.formats.gguf.pre_tokenizers import ALWAYS_ADD_BOS, PRE_TOKENIZERS
from tokviz.formats.gguf.reconstruction import Reconstruction
from tokviz.formats.gguf.roles import Ends, ends, stated_ids
from tokviz.formats.gguf.sentencepiece import GgufSentencePiece, Settings
from tokviz.formats.gguf.unigram import GgufUnigram
from tokviz.formats.gguf.vocabulary import Vocabulary, read_vocabulary
from tokviz.formats.gguf.wordpiece import GgufWordPiece
from tokviz.formats.sentencepiece.proto import ModelType
from tokviz.model.backend import Backend
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice

RECONSTRUCTION = Notice(
    "reconstructed",
    "This is a reconstruction of llama.cpp's tokenizer from the GGUF file, not llama.cpp itself.",
)
_ADDS = ("add_bos_token", "add_eos_token")
_NORMALIZER = ("add_space_prefix", "remove_extra_whitespaces", "precompiled_charsmap")
_MODELS = {
    "gpt2": ("merges", *_ADDS),
    "gemma4": ("merges", *_ADDS),
    "whitespace": ("merges", "normalizer.lowercase", *_ADDS),
    "llama": ("pre", "scores", "add_space_prefix", *_ADDS),
    "t5": ("pre", "scores", *_NORMALIZER, *_ADDS),
    "bert": ("pre",),
}
"""Each tokenizer model, with the keys that its definition holds or that mean nothing to it."""
_OF_LATER_BUILDS: dict[str, str | bool] = {
    "metaspace.prepend_scheme": "never",
    "normalizer.nfc": False,
    "normalizer.lowercase": True,
    "normalizer.strip_accents": True,
}
"""Keys that build 9222 passes over, each with the value that changes nothing in later builds."""


def open_gguf(path: Path, assume: Assumptions) -> Backend:
    return open_header(read_header(path), assume)


def open_header(header: Header, assume: Assumptions) -> Backend:
    path, model = header.path, _model_name(header)
    vocabulary = read_vocabulary(header, model)
    notices, chosen = [RECONSTRUCTION], {}
    backend: Reconstruction
    if model in ("llama", "t5"):
        backend = _open_sentencepiece(header, vocabulary, is_unigram=model == "t5")
    elif model == "bert":
        around = ends(header, vocabulary.roles, "bos", "sep")
        backend = GgufWordPiece(path, vocabulary, around, _unknown(header, vocabulary))
    else:
        name = "gemma4" if model == "gemma4" else _pre_tokenizer(header, assume, notices)
        backend = _open_bpe(header, vocabulary, name)
        # Names that cut alike can still differ, as in how llama.cpp decodes.
        stored = name if model == "gemma4" else readable(header.get(f"{PREFIX}pre", ""))
        chosen = {f"{PREFIX}pre": stored or "default"}
    named = _named_ids(header, backend, model)
    backend.info = replace(
        backend.info,
        bos=named.get("bos"),
        eos=named.get("eos"),
        pad=named.get("pad"),
        stop_ids=vocabulary.stops,
        embedding_rows=_embedding_rows(header),
        chat_templates=keys.chat_templates(header),
        named_tokens={f"{r}_token": readable(vocabulary.tokens[id]) for r, id in named.items()},
        unread_keys=keys.unread(header, vocabulary, _MODELS[model], named) | chosen,
        notices=[*notices, *_oddities(header, backend, model)],
    )
    return backend


def _embedding_rows(header: Header) -> int | None:
    """Return `TokenizerInfo.embedding_rows`."""
    if header.shapes == {} and "split.count" not in header.values:
        return None
    shape = (header.shapes or {}).get("token_embd.weight", ())
    return shape[1] if len(shape) > 1 else 0


def _named_ids(header: Header, backend: Reconstruction, model: str) -> dict[str, int]:
    """Return the roles that a chat template or a trainer knows by name."""
    ids = backend.vocabulary.roles
    if isinstance(backend, GgufBpe):  # Its default id suits Falcon alone, so only if it is added.
        ids = stated_ids(header, backend.info.vocab_size)
        ids |= {
            role: id for role, end in zip(("bos", "eos"), backend.ends, strict=True) for id in end
        }
    elif model == "bert":
        ids = {**ids, "eos": ids["sep"]}
    return {role: ids[role] for role in ("bos", "eos", "pad", "eot", "eom") if role in ids}


def _oddities(header: Header, backend: Reconstruction, model: str) -> Iterator[Notice]:
    """Say where llama.cpp fails on the file, or where its builds differ."""
    if model == "llama" and not backend.info.byte_fallback:
        sentence = "Byte tokens are missing, so llama.cpp fails on text that is shown as unknown."
        yield Notice("missing-byte-tokens", sentence)
    for name, usual in _OF_LATER_BUILDS.items():
        is_read = model == "bert" or usual is not True
        if is_read and header.get(PREFIX + name, usual) != usual:  # type: ignore[type-var]
            sentence = (
                f"The file sets {PREFIX}{name}. llama.cpp's build 9222 passes over that, and so "
                "does tokviz. Later builds can give other ids."
            )
            yield Notice("setting-not-followed", sentence)
    for key, kind in keys.mistyped(header).items():
        sentence = f"llama.cpp refuses this file: {key} is of the type {kind}, and not uint32."
        yield Notice("mistyped-key", sentence)
    if unreachable := backend.info.vocab_size - len(backend.vocabulary.ids):
        sentence = (
            f"{unreachable:,} of the tokens are not UTF-8 text, or are repeated later in the "
            "vocabulary. llama.cpp fails on a file with a repeated token."
        )
        yield Notice("unreachable-tokens", sentence)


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


def _open_sentencepiece(header: Header, vocabulary: Vocabulary, is_unigram: bool) -> Reconstruction:
    adds_prefix = header.get(f"{PREFIX}add_space_prefix", not is_unigram)
    unknown = vocabulary.roles.get("unk")
    around = _ends(header, vocabulary, add_bos=not is_unigram, add_eos=is_unigram)
    if not is_unigram:
        settings = Settings(ModelType.BPE, unknown, adds_prefix)
        return GgufSentencePiece(header.path, vocabulary, around, settings)
    merges_spaces = header.get(f"{PREFIX}remove_extra_whitespaces", False)
    character_map = header.numbers(f"{PREFIX}precompiled_charsmap", whole=True)
    table = b"" if character_map is None else character_map.tobytes()
    settings = Settings(ModelType.UNIGRAM, unknown, adds_prefix, merges_spaces, table)
    return GgufUnigram(header.path, vocabulary, around, settings)


def _open_bpe(header: Header, vocabulary: Vocabulary, name: str) -> GgufBpe:
    pre = PRE_TOKENIZERS[name]
    if f"{PREFIX}merges" not in header.values and name != "kimi-k2":
        raise header.damaged(f"{PREFIX}merges is missing")
    if header.get(f"{PREFIX}model", "") == "whitespace":
        lower = [{"type": "Lowercase"}] * header.get(f"{PREFIX}normalizer.lowercase", False)
        cuts = [{"type": "WhitespaceSplit"}]
        pre = replace(pre, normalizers=[*pre.normalizers, *lower], first_cuts=cuts)
    around = _ends(header, vocabulary, pre.add_bos, add_eos=False)
    if name in ALWAYS_ADD_BOS:
        around = around._replace(before=ends(header, vocabulary.roles, "bos", None).before)
    unknown = _unknown(header, vocabulary) if pre.has_unknown else None
    pipeline = tokenizer_json.bpe(pre, vocabulary.ids, unknown)
    outline = tokenizer_json.outline(header.path, pipeline, vocabulary, around)
    merges = header.strings(f"{PREFIX}merges")
    return GgufBpe(header.path, vocabulary, around, outline, pre.whole_line_ends, merges)


def _ends(header: Header, vocabulary: Vocabulary, add_bos: bool, add_eos: bool) -> Ends:
    """Return what goes around a text. The two flags are for a file that does not say."""
    first = "bos" if header.get(f"{PREFIX}add_bos_token", add_bos) else None
    last = "eos" if header.get(f"{PREFIX}add_eos_token", add_eos) else None
    return ends(header, vocabulary.roles, first, last)


def _unknown(header: Header, vocabulary: Vocabulary) -> str:
    id = vocabulary.roles.get("unk")
    if id is None or vocabulary.ids.get(vocabulary.tokens[id]) != id:
        raise header.damaged(f"{PREFIX}unknown_token_id names no usable token")
    return vocabulary.tokens[id]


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
