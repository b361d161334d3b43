"""Rebuild an open tokenizer as `AutoTokenizer` would with some config files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tokviz.formats.auto.added_tokens import added_tokens, numbered_after
from tokviz.formats.auto.choosing import GENERIC, ClassChoice, choose_class, has_own_code
from tokviz.formats.auto.classes import CLASSES
from tokviz.formats.auto.pipeline import Arguments, Pipeline, TokenizerClass, step
from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.model.backend import Backend
from tokviz.model.config_files import ConfigFiles
from tokviz.model.definition import SPLIT_SPECIALS, TEXT_SLOT, Definition, Stage, Step
from tokviz.runtime.notices import Notice

CLEAN_UPS = {" .": ".", " ?": "?", " !": "!", " ,": ",", " ' ": "'"} | {
    f" {ending}": ending for ending in ("n't", "'m", "'s", "'ve", "'re")
}
"""What `clean_up_tokenization_spaces` replaces in the decoded text, in order."""
CLEAN_UP_BPE = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"

KEEPS_FILE = TokenizerClass({}, pipeline=None)


class FolderClass(NamedTuple):
    """The class for a folder. If tokviz does not know it, one that changes nothing stands in."""

    choice: ClassChoice
    definition: TokenizerClass
    known: bool

    def notices(self, config_files: ConfigFiles) -> list[Notice]:
        """Say so if the ids need not be the model's, because the class is unknown."""
        reason = (
            "never runs the folder's own" if has_own_code(config_files) else "does not know the"
        )
        sentence = (
            f"tokviz {reason} class {self.choice.name}, so the model's ids may differ from these. "
            "Compare them with a transformers: or an exec: engine."
        )
        return [] if self.known else [Notice("unknown-class", sentence)]


def class_of(backend: Backend, config_files: ConfigFiles) -> FolderClass:
    """Choose the class that `AutoTokenizer` would load this tokenizer with."""
    info = backend.info
    choice = choose_class(config_files, info.byte_level and info.format == "huggingface")
    known = (choice.name in CLASSES or choice.name == GENERIC) and not has_own_code(config_files)
    return FolderClass(choice, CLASSES.get(choice.name, KEEPS_FILE), known)


def rebuild(backend: HuggingFace, config_files: ConfigFiles) -> HuggingFace:
    """Return what the folder's class makes of the tokenizer: itself, if it changes nothing."""
    outline, in_file = rebuilt_outline(backend, config_files), backend.outline
    same_steps = all([*outline.steps_of(stage)] == [*in_file.steps_of(stage)] for stage in Stage)
    is_unchanged = same_steps and outline.added == in_file.added
    return backend if is_unchanged else backend.with_outline(outline)


def rebuilt_outline(backend: HuggingFace, config_files: ConfigFiles) -> Definition:
    """Return the steps and added tokens that the folder's class gives the tokenizer."""
    outline = backend.outline
    # The other formats were built from their config files when they were opened.
    if backend.info.format == "huggingface":
        _, tokenizer_class, known = class_of(backend, config_files)
        if not known:
            tokenizer_class = replace(tokenizer_class, pipeline=None)
        outline = _from_tokenizer_json(outline, tokenizer_class, config_files)
    return with_common_settings(outline, config_files)


def named_tokens(
    backend: Backend, config_files: ConfigFiles, in_file: Mapping[str, str]
) -> Mapping[str, str]:
    """Return `bos_token` and the like as a chat template gets them.

    Where the config files name none, the class's default counts, or without a class `in_file`.
    """
    tokenizer_class = class_of(backend, config_files).definition
    if tokenizer_class is KEEPS_FILE:
        tokenizer_class = replace(tokenizer_class, defaults=in_file)
    return Arguments.of(tokenizer_class, config_files).named_tokens


def with_pipeline(
    definition: Definition, pipeline: Pipeline, given: Arguments, added: Mapping[str, Step]
) -> Definition:
    """Put a class's steps and added tokens around a definition's vocabulary."""
    ids = numbered_after(definition.ids, _next_id(definition), added)
    post_processor = definition.steps_of(Stage.POST_PROCESSOR)
    has_template = any(step["type"] == "Template" for step in post_processor)
    template = None if pipeline.template_yields and has_template else pipeline.template
    is_open = template is None or pipeline.template_yields
    if is_open and {"add_bos_token", "add_eos_token"} & given.settings.keys():
        before, after = given.ends()
        template = [*before, TEXT_SLOT, *after]
    if template is not None:
        present = {TEXT_SLOT, *ids}
        unknown = given.tokens("unk")
        parts = [[t] if t in present or t in definition.ids else unknown for t in template]
        tokens = [token for part in parts for token in part]
        post_processor = [step("Template", tokens=tokens)] if tokens != [TEXT_SLOT] else []
    return replace(
        definition,
        steps={
            Stage.NORMALIZER: pipeline.normalizer,
            Stage.PRE_TOKENIZER: pipeline.pre_tokenizer,
            Stage.MODEL: [pipeline.model],
            Stage.POST_PROCESSOR: post_processor,
            Stage.DECODER: pipeline.decoder,
        },
        added={content: flags | {"id": ids[content]} for content, flags in added.items()},
    )


def with_common_settings(definition: Definition, config_files: ConfigFiles) -> Definition:
    """Apply the settings that every class follows, and take truncation and padding off."""
    config = config_files.config
    changed = dict(definition.steps)
    post_processor = definition.steps_of(Stage.POST_PROCESSOR)
    changed[Stage.POST_PROCESSOR] = [s for s in post_processor if s["type"] == "Template"]
    changed[Stage.ADDED_TOKENS] = [SPLIT_SPECIALS] if config.get("split_special_tokens") else []
    is_bpe = definition.steps[Stage.MODEL][0]["type"] == "BPE"
    cleans_up = config.get("clean_up_tokenization_spaces") and (
        config.get(CLEAN_UP_BPE) or not is_bpe
    )
    changed[Stage.DECODER] = _decoder(definition.steps_of(Stage.DECODER), bool(cleans_up))
    return replace(definition, steps=changed)


def _from_tokenizer_json(
    definition: Definition, tokenizer_class: TokenizerClass, config_files: ConfigFiles
) -> Definition:
    normalizer = definition.steps_of(Stage.NORMALIZER)
    character_map = [s for s in normalizer if s["type"] == "Precompiled"][:1]
    # Beside a tokenizer.json, transformers 5 discards these two.
    given = Arguments.of(tokenizer_class, config_files, ("add_bos_token", "add_eos_token"))
    given = given._replace(character_map=character_map)
    (model,) = definition.steps[Stage.MODEL]
    pipeline = tokenizer_class.pipeline and tokenizer_class.pipeline(given)
    if not pipeline or pipeline.model["type"] != model["type"]:
        tokenizer_class = replace(tokenizer_class, pipeline=None)
        words, decoder = map(definition.steps_of, (Stage.PRE_TOKENIZER, Stage.DECODER))
        pipeline = Pipeline(model, normalizer, words, decoder)
    added = added_tokens(tokenizer_class, given, config_files, definition.added)
    return with_pipeline(definition, pipeline, given, added)


def _decoder(decoder: Sequence[Step], cleans_up: bool) -> list[Step]:
    """Return the decoder with or without the clean-up at its end, whichever it had before."""
    clean_up = [step("Fuse"), *(steps.replace_text(*pair) for pair in CLEAN_UPS.items())]
    plain = list(decoder)
    if plain[-len(clean_up) :] == clean_up:
        del plain[-len(clean_up) :]
    if not cleans_up:
        return plain
    # Without a decoder the library joins the pieces with spaces, and so does this one.
    return [*(plain or [step("WordPiece", prefix="\0\0", cleanup=False)]), *clean_up]


def _next_id(definition: Definition) -> int:
    """Return the model's size as the library counts it. Unigram can hold a piece twice."""
    return max(definition.ids.values()) + 1 if definition.scores else len(definition.ids)
