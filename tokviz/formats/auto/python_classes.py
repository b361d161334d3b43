"""The classes that run the sentencepiece library themselves, such as Marian's and M2M100's."""

from dataclasses import replace
from pathlib import Path

from tokviz.formats.auto.added_tokens import added_tokens, numbered_after
from tokviz.formats.auto.classes import CLASSES
from tokviz.formats.auto.pipeline import Arguments, TokenizerClass
from tokviz.formats.auto.rebuilding import CLEAN_UPS
from tokviz.formats.auto.tables import language_codes
from tokviz.formats.bare.builder import checked_ids
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.formats.sentencepiece.definitions import digest
from tokviz.formats.sentencepiece.wrapped import WrappedSentencePiece, Wrapping
from tokviz.model.backend import Backend
from tokviz.model.config_files import ConfigFiles
from tokviz.model.definition import Stage
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import read_file
from tokviz.runtime.json_files import read_object
from tokviz.runtime.notices import Notice

MARIAN, M2M100 = "MarianTokenizer", "M2M100Tokenizer"
VOCABULARY = "vocab.json"
TARGET_FILES = ("target.spm", "target_vocab.json")


def has_marians_files(model: SentencePieceModel) -> bool:
    return model.path.name == "source.spm" and model.path.with_name(VOCABULARY).is_file()


def open_translator(model: SentencePieceModel, name: str, config_files: ConfigFiles) -> Backend:
    """Open a folder of Marian or M2M100, whose pieces are numbered by a `vocab.json`."""
    file = model.path.with_name(VOCABULARY)
    if not file.is_file():
        raise TokvizError(
            f"{file}: missing, though {name} numbers its pieces by it. Add it, or name "
            f"{model.path.name} itself for SentencePiece's own ids."
        )
    ids = checked_ids(file, read_object(file))
    given = Arguments.of(CLASSES[name], config_files)
    if not (given.tokens("unk") and given.tokens("unk")[0] in ids):
        raise TokvizError(f"{file}: it lacks the unknown token, which {name} needs.")
    wrapping = _wrapping(ids, CLASSES[name], given, config_files)
    before = []
    if name == M2M100:
        codes = language_codes(str(given.settings["language_codes"]))
        ids = ids | numbered_after({}, len(ids), [f"__{code}__" for code in codes])
        before = [f"__{given.settings['src_lang'] or 'en'}__"]
    targets = [path for path in map(file.with_name, TARGET_FILES) if path.is_file()]
    wrapping = replace(
        wrapping,
        ids=ids,
        skipped={*given.named_tokens.values(), *(t.content for t in config_files.extra_tokens)},
        before=before,
        after=given.tokens("eos"),
        marian=name == MARIAN,
        target=digest([*map(_content, targets)]),
    )
    backend = WrappedSentencePiece(model, wrapping)
    notices = []
    if given.settings.get("separate_vocabs"):
        sentence = "The target language has a vocabulary of its own. This is the source's."
        notices.append(Notice("source-vocabulary", sentence))
    parts = [path.name for path in (file, *targets)]
    backend.info = replace(backend.info, notices=notices, other_files=parts)
    return backend


def with_config_tokens(
    model: SentencePieceModel, tokenizer_class: TokenizerClass, config_files: ConfigFiles
) -> Backend:
    """Give a model the config's tokens, BOS and EOS, and leave its own ids as they are."""
    given = Arguments.of(tokenizer_class, config_files)
    wrapping = _wrapping(dict(model.definition.ids), tokenizer_class, given, config_files)
    before, after = given.ends()
    unknown = model.definition.steps[Stage.MODEL][0]["unk_token"]
    wrapping = replace(wrapping, unknown=unknown, before=before, after=after)
    return WrappedSentencePiece(model, wrapping)


def _wrapping(
    ids: dict[str, int], tokenizer_class: TokenizerClass, given: Arguments, files: ConfigFiles
) -> Wrapping:
    """Unlike the tokenizers library, these classes give an added token the id that is stated."""
    flags = added_tokens(tokenizer_class, given, files, {})
    known = ids | {t.content: t.id for t in files.numbered_tokens if t.id is not None}
    token_ids = numbered_after(known, len(known), flags)
    cleans_up = given.settings.get("clean_up_tokenization_spaces")
    return Wrapping(
        ids,
        added={token: flags[token] | {"id": token_ids[token]} for token in flags},
        unknown="".join(given.tokens("unk")),
        skipped={token for token in flags if flags[token]["special"]},
        matches_added=not given.settings.get("split_special_tokens"),
        replacements=[*CLEAN_UPS.items()] if cleans_up else [],
    )


def _content(path: Path) -> object:
    return read_object(path) if path.suffix == ".json" else read_file(path).hex()
