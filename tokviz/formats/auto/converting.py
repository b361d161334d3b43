"""Turn a SentencePiece model into the tokenizer that `AutoTokenizer` makes of its folder."""

import re
from collections.abc import Iterable
from dataclasses import replace

from tokviz.formats.auto import python_classes
from tokviz.formats.auto.added_tokens import added_tokens
from tokviz.formats.auto.pipeline import (
    DROP_PREFIX_SPACE,
    SINGLE_SPACES,
    Arguments,
    Pipeline,
    ScoredPieces,
    bpe,
    step,
)
from tokviz.formats.auto.rebuilding import KEEPS_FILE, class_of, with_common_settings, with_pipeline
from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.formats.sentencepiece.definitions import digest, merges_making
from tokviz.model.backend import Backend
from tokviz.model.config_files import ConfigFiles, ConfigToken
from tokviz.model.definition import Definition, Merge, Stage, Step
from tokviz.model.piece import PieceKind
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice


def as_its_class_reads(model: SentencePieceModel, config_files: ConfigFiles) -> Backend:
    """Return the tokenizer that its folder makes of a model: itself, if no class is named."""
    name = class_of(model, config_files).choice.name
    if python_classes.has_marians_files(model):
        name = python_classes.MARIAN
    if name in (python_classes.MARIAN, python_classes.M2M100):
        backend = python_classes.open_translator(model, name, config_files)
    elif config_files.describes_a_tokenizer:
        backend = convert(model, config_files)
    else:
        return model
    notices = [*backend.info.notices]
    if name == "CodeLlamaTokenizer":
        sentence = "transformers also rearranges a text around <FILL_ME>. tokviz does not."
        notices.append(Notice("no-infilling", sentence))
    backend.info = replace(backend.info, tokenizer_class=name, notices=notices)
    return backend


def convert(model: SentencePieceModel, config_files: ConfigFiles) -> Backend:
    """Build the class's pipeline around the model's pieces."""
    source, folder_class = model.definition, class_of(model, config_files)
    tokenizer_class = folder_class.definition
    (normalizer,), (settings,) = source.steps[Stage.NORMALIZER], source.steps[Stage.MODEL]
    if "vocab-txt" in tokenizer_class.formats:
        raise TokvizError(
            f"{model.path}: {folder_class.choice.file} asks for {folder_class.choice.name}, "
            "which cannot read a SentencePiece model. Correct that, or name the file itself."
        )
    if model.info.format not in tokenizer_class.formats:
        tokenizer_class = KEEPS_FILE
    if tokenizer_class.keeps_file:
        tokenizer_class = replace(tokenizer_class, defaults=model.info.named_tokens)
        if settings["type"] not in ("BPE", "Unigram") or normalizer["treat_whitespace_as_suffix"]:
            # The tokenizers library has no such model.
            return python_classes.with_config_tokens(model, tokenizer_class, config_files)

    given = Arguments.of(tokenizer_class, config_files)
    if table := normalizer["precompiled_charsmap"]:
        given = given._replace(character_map=[step("Precompiled", precompiled_charsmap=table)])
    pieces = list(source.scores.items())
    if tokenizer_class.pipeline:
        pipeline = tokenizer_class.pipeline(given)
        merges = merges_making(source.ids, source.ids) if pipeline.model["type"] == "BPE" else []
        pieces = tokenizer_class.numbered(pieces, given)
    else:
        pipeline, pieces, merges = _as_sentencepiece_does(model, given, config_files)

    reserved = _reserved(source, with_user_defined=bool(tokenizer_class.pipeline and merges))
    added = added_tokens(tokenizer_class, given, config_files, {}, reserved)
    if not tokenizer_class.pipeline and normalizer["add_dummy_prefix"]:
        for token in config_files.numbered_tokens:
            added[token.content]["normalized"] = False
    bare = HuggingFace(model.path, {"model": _model(pipeline.model, pieces, merges)})
    outline = with_pipeline(bare.outline, pipeline, given, added)
    outline = with_common_settings(outline, config_files)
    source_digest = digest([source.steps, source.scores, source.added])
    other_settings = {**outline.other_settings, "sentencepiece": source_digest}
    backend = bare.with_outline(replace(outline, other_settings=other_settings))

    notices = list(_moved_tokens(backend, config_files))
    if pipeline.model["type"] != settings["type"]:
        sentence = (
            f"{model.path.name} is a {settings['type']} model, but {folder_class.choice.name} "
            f"runs its pieces as {pipeline.model['type']}."
        )
        notices.append(Notice("class-changes-model", sentence))
    backend.info = replace(
        backend.info,
        format=model.info.format,
        named_tokens=given.named_tokens,
        notices=notices,
        config_conflicts=notices,
    )
    return backend


def _as_sentencepiece_does(
    model: SentencePieceModel, given: Arguments, config_files: ConfigFiles
) -> tuple[Pipeline, ScoredPieces, list[Merge]]:
    """Follow the model's own settings, as transformers does for a folder without a class."""
    source = model.definition
    (rules,), (settings,) = source.steps[Stage.NORMALIZER], source.steps[Stage.MODEL]
    spellings = list(source.scores)
    if settings["type"] == "BPE":
        spellings = _renamed(spellings, config_files)
    kinds = [piece.kind for piece in model.pieces]
    whole = [s for s, kind in zip(spellings, kinds, strict=True) if kind is PieceKind.ADDED]
    pieces = list(zip(spellings, source.scores.values(), strict=True))

    legacy, has_prefix = given.settings.get("legacy", True), rules["add_dummy_prefix"]
    normalizer = list(given.character_map)
    if rules["remove_extra_whitespaces"]:
        normalizer += [steps.replace(r"\A +| +\z", ""), SINGLE_SPACES]
    if rules["escape_whitespaces"]:
        normalizer.append(steps.replace_text(" ", "▁"))
    if has_prefix and legacy:  # Metaspace adds no marker before one that is there.
        normalizer.append(steps.replace(r"\A▁", "▁▁"))
    words = [steps.metaspace("always" if legacy else "first")] if has_prefix else []
    if whole:
        words.append(steps.split("|".join(map(re.escape, sorted(whole, key=len, reverse=True)))))
    fallback = settings["byte_fallback"]
    decoder = [steps.replace_text("▁", " "), *[step("ByteFallback")] * fallback]
    decoder += [step("Fuse"), DROP_PREFIX_SPACE] if has_prefix else [step("Fuse")] * fallback

    if settings["type"] == "Unigram":
        algorithm = step("Unigram", unk_token=settings["unk_token"], byte_fallback=fallback)
        return Pipeline(algorithm, normalizer, words, decoder), pieces, []
    unused = set(settings["unused"])
    normal = {
        piece: score
        for (piece, score), kind in zip(pieces, kinds, strict=True)
        if kind is PieceKind.NORMAL and piece not in unused
    }
    merges = merges_making(sorted(normal, key=normal.__getitem__, reverse=True), normal)
    algorithm = bpe(settings["unk_token"], True, fallback) | {"ignore_merges": bool(whole)}
    return Pipeline(algorithm, normalizer, words, decoder), pieces, merges


def _renamed(spellings: list[str], config_files: ConfigFiles) -> list[str]:
    """Give each piece the text that the config has for its id, unless another piece keeps that."""
    names = {token.id: token.content for token in config_files.numbered_tokens}
    kept = {spelling for id, spelling in enumerate(spellings) if id not in names}
    return [
        names[id] if id in names and names[id] not in kept else spelling
        for id, spelling in enumerate(spellings)
    ]


def _reserved(source: Definition, with_user_defined: bool) -> list[ConfigToken]:
    return [
        ConfigToken(piece, "", flags={"special": token["special"], "normalized": False})
        for piece, token in source.added.items()
        if token["special"] or with_user_defined
    ]


def _model(settings: Step, pieces: ScoredPieces, merges: list[Merge]) -> Step:
    spellings = [piece for piece, _ in pieces]
    if settings["type"] == "BPE":
        return settings | {"vocab": {s: id for id, s in enumerate(spellings)}, "merges": merges}
    unknown = spellings.index(settings["unk_token"]) if settings["unk_token"] in spellings else None
    fallback = settings["byte_fallback"]
    return step("Unigram", vocab=pieces, unk_id=unknown, byte_fallback=fallback)


def _moved_tokens(backend: Backend, config_files: ConfigFiles) -> Iterable[Notice]:
    moved = [t for t in config_files.numbered_tokens if backend.find(t.content) != t.id]
    for token in moved[:1]:
        others = f" The same holds for {len(moved) - 1:,} more." if moved[1:] else ""
        yield Notice(
            "token-renumbered",
            f"{token.file} gives {token.content} the id {token.id}, but transformers gives it "
            f"{backend.find(token.content)}, which counts here.{others}",
        )
