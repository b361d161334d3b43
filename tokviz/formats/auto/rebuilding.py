"""Rebuild an open tokenizer as `AutoTokenizer` would with some config files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tokviz.formats.auto.added_tokens import added_tokens, numbered_after
from tokviz.formats.auto.choosing import GENERIC, ClassChoice, choose_class, has_own_code, own_class
from tokviz.formats.auto.classes import CLASSES
from tokviz.formats.auto.pipeline import Arguments, Pipeline, TokenizerClass, byte_level, step
from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.patterns import TEKKEN
from tokviz.model.backend import Backend
from tokviz.model.config_files import MISTRAL_FIX, MODEL_CONFIG, SAVED_BY_5, ConfigFiles
from tokviz.model.definition import SPLIT_SPECIALS, TEXT_SLOT, Definition, Stage, Step
from tokviz.runtime.notices import Notice

CLEAN_UPS = {" .": ".", " ?": "?", " !": "!", " ,": ",", " ' ": "'"} | {
    f" {ending}": ending for ending in ("n't", "'m", "'s", "'ve", "'re")
}
"""What `clean_up_tokenization_spaces` replaces in the decoded text, in order."""
CLEAN_UP_BPE = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"

KEEPS_FILE = TokenizerClass({}, pipeline=None)
_SMALLEST_FIXED = 100_001
_FIXED_TYPES = (None, "mistral", "mistral3", "voxtral", "ministral", "pixtral")


class FolderClass(NamedTuple):
    """The class for a folder. If tokviz does not know it, one that changes nothing stands in."""

    choice: ClassChoice
    definition: TokenizerClass
    known: bool
    """Whether tokviz knows the ids that the class makes of the folder's kind of file."""

    @classmethod
    def of(cls, config_files: ConfigFiles, format: str, byte_level: bool = False) -> "FolderClass":
        """Choose the class for a folder whose tokenizer has this `TokenizerInfo.format`."""
        choice = choose_class(config_files, byte_level and format == "huggingface")
        definition = CLASSES.get(choice.name, KEEPS_FILE)
        known = choice.name == GENERIC or (choice.name in CLASSES and format in definition.formats)
        return cls(choice, definition, known and not has_own_code(config_files))

    def notices(self, config_files: ConfigFiles) -> list[Notice]:
        """Say so if the ids need not be the model's, because the class is unknown."""
        reason = f"does not know the class {self.choice.name}"
        if name := own_class(config_files):
            reason = f"never runs the folder's own class {name}"
        elif self.choice.name in CLASSES:
            reason = f"does not know what {self.choice.name} makes of this kind of file"
        sentence = (
            f"tokviz {reason}, so the model's ids may differ from these. "
            "Compare them with a transformers: or an exec: engine."
        )
        return [] if self.known else [Notice("unknown-class", sentence)]


def class_of(backend: Backend, config_files: ConfigFiles) -> FolderClass:
    """Choose the class that `AutoTokenizer` would load this tokenizer with."""
    info = backend.info
    format = "huggingface" if config_files.versioned_file else info.format
    found = FolderClass.of(config_files, format, info.byte_level)
    if info.format == "transformers":  # That engine runs the class itself, on any file.
        is_listed = found.choice.name in (GENERIC, *CLASSES)
        return found._replace(known=is_listed and not has_own_code(config_files))
    if info.format == "huggingface" and (build := found.definition.pipeline):
        model = build(Arguments.of(found.definition, config_files)).model
        return found._replace(known=found.known and model["type"] == info.algorithm)
    return found


def fixes_mistral_regex(config_files: ConfigFiles, vocab_size: int) -> bool:
    """Tell whether transformers follows the config's `fix_mistral_regex`."""
    model = config_files.file(MODEL_CONFIG)
    is_older_mistral = model.get("model_type") in _FIXED_TYPES and SAVED_BY_5 not in model
    is_asked = bool(config_files.config.get(MISTRAL_FIX)) and MODEL_CONFIG in config_files.files
    return is_asked and is_older_mistral and vocab_size >= _SMALLEST_FIXED


def with_mistral_regex(definition: Definition) -> Definition:
    """Let Tekken's regex replace the first of several pre-tokenizers, or precede a lone one."""
    words = [*definition.steps_of(Stage.PRE_TOKENIZER)]
    if not words:
        return definition
    rest = words[1:] or ([byte_level(False, False)] if words[0]["type"] == "Metaspace" else words)
    changed = {**definition.steps, Stage.PRE_TOKENIZER: [steps.split(TEKKEN), *rest]}
    return replace(definition, steps=changed)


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
        new_tokens = sum(token not in outline.ids for token in outline.added)
        if fixes_mistral_regex(config_files, len(outline.ids) + new_tokens):
            outline = with_mistral_regex(outline)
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
    if isinstance(file := backend.in_file or backend, HuggingFace) and file.info.limits_length:
        tokenizer_class = padding_as_the_file(tokenizer_class, file.outline)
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
    tokenizer_class = padding_as_the_file(tokenizer_class, definition)
    # Beside a tokenizer.json, transformers 5 discards these two.
    given = Arguments.of(tokenizer_class, config_files, ("add_bos_token", "add_eos_token"))
    given = given._replace(character_map=character_map)
    if tokenizer_class.pipeline:
        pipeline = tokenizer_class.pipeline(given)
    else:
        words, decoder = map(definition.steps_of, (Stage.PRE_TOKENIZER, Stage.DECODER))
        pipeline = Pipeline(definition.steps[Stage.MODEL][0], normalizer, words, decoder)
    added = added_tokens(tokenizer_class, given, config_files, definition.added)
    return with_pipeline(definition, pipeline, given, added)


def padding_as_the_file(tokenizer_class: TokenizerClass, file: Definition) -> TokenizerClass:
    """Give a class without a default for `pad_token` the token that the file pads with."""
    stored = [token for place, token, _ in file.declared_ids if place == "padding"]
    defaults = {"pad_token": stored[0]} if stored else {}
    return replace(tokenizer_class, defaults={**defaults, **tokenizer_class.defaults})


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
