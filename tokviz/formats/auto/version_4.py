"""What `AutoTokenizer` of transformers 4.57 makes of a folder, where that differs from 5.

Version 4.57 takes the class that the folder names, whatever the model's type. That class runs
`tokenizer.json` as it is, but for a few settings that it takes from the config or its defaults.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.auto import rebuilding, tables
from tokviz.formats.auto.added_tokens import added_tokens
from tokviz.formats.auto.choosing import (
    GENERIC,
    KEEPS_FILE_NAME,
    canonical,
    has_own_code,
    stated_class,
)
from tokviz.formats.auto.classes import CLASSES
from tokviz.formats.auto.model_view import model_view
from tokviz.formats.auto.pipeline import Arguments, Pipeline, TokenizerClass, step
from tokviz.formats.bare import esm
from tokviz.formats.flavor import Flavor
from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.opening import open_file
from tokviz.model.backend import Backend
from tokviz.model.config_files import (
    ADDED,
    CONFIG,
    ENCODER_TYPE,
    EXTRA_TOKENS,
    MODEL_CONFIG,
    NAMED_TOKENS,
    NUMBERED_TOKENS,
    ROLE_KEYS,
    ROLE_MAP,
    ConfigFiles,
)
from tokviz.model.definition import TEXT_SLOT, Stage, Step

_NEWER, _OLDER = EXTRA_TOKENS
_TOKENIZER_JSON = "tokenizer.json"
_LLAMA = ("LlamaTokenizer", "CodeLlamaTokenizer")
_ADDS_BOS = dict.fromkeys([*_LLAMA, "GemmaTokenizer", "CohereTokenizer"], True)
_ADDS_BOS["GPTNeoXTokenizer"] = False
"""The classes that replace the file's template, each with its default for `add_bos_token`."""
_TRANSLATORS = ("NllbTokenizer", "MBartTokenizer", "MBart50Tokenizer")
_UNSET = object()
_OTHER_DEFAULTS: dict[str, dict[str, object]] = {
    "GPT2Tokenizer": {"pad": _UNSET},
    "CodeGenTokenizer": {"pad": _UNSET},
    "GPTNeoXTokenizer": {"pad": None},
    "GemmaTokenizer": {"mask": _UNSET},
    "CohereTokenizer": dict.fromkeys(["pad", "sep", "cls", "mask"], _UNSET),
    "BloomTokenizer": {"bos": "<s>", "eos": "</s>", "unk": "<unk>", "pad": "<pad>"},
}
"""The roles whose defaults differ from version 5's. Only an unset one gives way to the file."""
_CONVERTED_ALIKE = (*_LLAMA, "GPT2Tokenizer", "RobertaTokenizer", "BertTokenizer")
"""The classes of which tokviz knows what they make of files other than `tokenizer.json`."""
_SET_ANY_PREFIX_SPACE = ("CohereTokenizer", "BloomTokenizer")
"""Other classes set `add_prefix_space` only in a pre-tokenizer that stands alone."""
_STRIPPING_MASKS = ("RobertaTokenizer", "XLMRobertaTokenizer", "AlbertTokenizer")
_SLOW_FILES = {"LlamaTokenizer": "tokenizer.model", "T5Tokenizer": "spiece.model"}
"""The classes that pass over `tokenizer.json` for this file if `add_prefix_space` is set."""


@dataclass(frozen=True)
class Version4:
    """A folder in the eyes of transformers 4.57. Nothing is computed twice."""

    path: Path
    """The tokenizer's own file."""
    backend: Backend
    """That file's tokenizer."""
    config_files: ConfigFiles

    @classmethod
    def of(cls, path: Path | None, backend: Backend) -> "Version4 | None":
        """Return None for a tokenizer without a config for transformers, or with its own code."""
        files = backend.config_files
        if not (path and files and files.describes_a_tokenizer) or files.errors:
            return None
        return None if has_own_code(files) else cls(path, backend, files)

    @cached_property
    def _picked(self) -> str | None:
        """The class that it picks, without `Fast`. None if it has none for the folder."""
        classes = tables.classes_in_4()
        if stated := stated_class(self.config_files).name.removesuffix("Fast"):
            return stated if stated in classes else None
        model = self.config_files.file(MODEL_CONFIG)
        model_type = model.get(ENCODER_TYPE, model.get("model_type"))
        return next((name for name in classes if model_type in classes[name]), None)

    @property
    def class_name(self) -> str | None:
        """That class, under the one name that tokviz has for it and its aliases."""
        return self._picked and canonical(self._picked)

    def refusals(self) -> Iterator[str]:
        """Yield each reason why it cannot load the folder, as a clause."""
        stated, config = stated_class(self.config_files), self.config_files.config
        if self.class_name is None and stated.name:
            yield f"{stated.file} names the class {stated.name}, which it lacks"
        elif self.class_name is None:
            yield f"no file names a tokenizer_class, and {MODEL_CONFIG} no model type that it knows"
        setting = self.config_files.settings.get(_NEWER)
        if setting and (setting.file == ROLE_MAP or not isinstance(setting.value, dict)):
            kind = "a list" if isinstance(setting.value, list) else "a value that it cannot read"
            yield f"{setting.file} has {kind} in {_NEWER}"
        if self._slow_file and not self.path.with_name(self._slow_file).is_file():
            value = str(config["add_prefix_space"]).lower()
            yield f"with add_prefix_space {value} it needs {self._slow_file}, which is missing"
        if self._picked == "CodeGenTokenizer" and config.get("add_bos_token"):
            yield f"its {self._picked} does not take add_bos_token"
        if self._json is None and self._picked == "GPTNeoXTokenizer":
            yield f"its {self._picked} needs a {_TOKENIZER_JSON}"
        elif self._json is None and self.config_files.versioned_file:
            yield f"it passes over {self.config_files.versioned_file}, by the version in its name"
        elif self._json is None and (self.class_name or GENERIC) == GENERIC and self._is_spm:
            yield f"it reads a SentencePiece model only with a model's class, not {KEEPS_FILE_NAME}"

    @cached_property
    def in_5(self) -> Backend:
        """The tokenizer that transformers 5 builds."""
        file = self._open(self.config_files.versioned_file or _TOKENIZER_JSON) or self._own
        is_rebuilt = file.info.tokenizer_class is not None
        return file if is_rebuilt else model_view(file, self.config_files)

    @cached_property
    def in_4(self) -> Backend | None:
        """The tokenizer that it builds, if it loads the folder. None if tokviz cannot tell."""
        name, source = self.class_name, self._source
        if source is None or name is None:
            return self.in_5 if name == esm.CLASS else None
        file, tokenizer_class = source.outline, self._class(name)
        config_files = self._with_its_tokens(tokenizer_class)
        tokenizer_class = rebuilding.padding_as_the_file(tokenizer_class, file)
        given = Arguments.of(tokenizer_class, config_files)
        in_file = file.added if self._json else {}
        if self._json is None and self._is_spm:
            in_file = {
                content: flags for content, flags in file.added.items() if content in file.ids
            }
        as_generic = replace(tokenizer_class, pipeline=None, adds_again=None)
        added = added_tokens(as_generic, given, config_files, in_file)
        pipeline = self._pipeline(source, tokenizer_class, given)
        given = given._replace(settings={})  # No class but those in `_ADDS_BOS` follows them.
        outline = rebuilding.with_pipeline(file, pipeline, given, added)
        if rebuilding.fixes_mistral_regex(self.config_files, len(file.ids)):
            outline = rebuilding.with_mistral_regex(outline)
        outline = rebuilding.with_common_settings(outline, config_files)
        newer = self.in_5
        if isinstance(newer, HuggingFace) and self._json is not None and self._reads_the_same_file:
            stages = set(Stage) - {Stage.DECODER}
            same = all([*outline.steps_of(s)] == [*newer.outline.steps_of(s)] for s in stages)
            if same and outline.added == newer.outline.added:
                return newer
        return source.with_outline(outline)

    @cached_property
    def stored_prefix_space(self) -> bool | None:
        """The file's `add_prefix_space`, if it has one that 4.57 replaces with the config's."""
        source = self._source
        words = source.outline.steps_of(Stage.PRE_TOKENIZER) if source else ()
        return words[0].get("add_prefix_space") if len(words) == 1 else None

    @property
    def _own(self) -> Backend:
        return self.backend.inner if isinstance(self.backend, Flavor) else self.backend

    @property
    def _is_spm(self) -> bool:
        return self._own.info.format == "sentencepiece"

    @property
    def _reads_the_same_file(self) -> bool:
        return self.config_files.versioned_file_before((4, 58)) == self.config_files.versioned_file

    @property
    def _slow_file(self) -> str | None:
        is_set = self.config_files.config.get("add_prefix_space") is not None
        return _SLOW_FILES.get(self.class_name or "") if is_set else None

    @cached_property
    def _json(self) -> Backend | None:
        return self._open(self.config_files.versioned_file_before((4, 58)) or _TOKENIZER_JSON)

    @cached_property
    def _source(self) -> HuggingFace | None:
        """The tokenizer whose vocabulary and steps it starts from, if tokviz knows those."""
        name, source = self.class_name, self._json or self.in_5
        if (self._slow_file or self._json is None) and name not in _CONVERTED_ALIKE:
            return None
        if source.info.format.startswith("vocab-") and names_only_for_5(self.config_files):
            return None  # Such a backend has those tokens among its pieces.
        is_known = name == GENERIC or (name in CLASSES and not CLASSES[name].keeps_file)
        return source if is_known and isinstance(source, HuggingFace) else None

    def _open(self, name: str) -> Backend | None:
        path = self.path.with_name(name)
        if path == self.path:
            return self._own
        return open_file(path, Assumptions()) if path.is_file() else None

    def _class(self, name: str) -> TokenizerClass:
        """Return the class of version 5, with the defaults that it had in 4.57."""
        newer = CLASSES.get(name, rebuilding.KEEPS_FILE)
        defaults = {**newer.defaults, "add_bos_token": _ADDS_BOS.get(name), "legacy": True}
        for role, token in _OTHER_DEFAULTS.get(self._picked or "", {}).items():
            defaults[f"{role}_token"] = token
        defaults = {key: value for key, value in defaults.items() if value is not _UNSET}
        mask_flags = {"lstrip": True} if name in _STRIPPING_MASKS else newer.mask_flags
        return replace(newer, defaults=defaults, mask_flags=mask_flags)

    def _with_its_tokens(self, tokenizer_class: TokenizerClass) -> ConfigFiles:
        """Return config files from which version 5 would add the tokens that 4.57 adds."""
        files, config = self.config_files, self.config_files.config
        read = [CONFIG] if NUMBERED_TOKENS in config else [CONFIG, ROLE_MAP]
        lists = [ConfigFiles({CONFIG: {_OLDER: files.file(file).get(_OLDER)}}) for file in read]
        listed = {token.content: token.flags for each in lists for token in each.extra_tokens}
        given = Arguments.of(tokenizer_class, files)
        contents = tokenizer_class.extra_tokens([*listed], given)
        lacked = names_only_for_5(files)
        contents += [
            token.content
            for name, token in files.named_tokens.items()
            if name not in ROLE_KEYS and name not in lacked
        ]
        kept = {k: v for k, v in config.items() if k not in (*lacked, _NEWER, NAMED_TOKENS)}
        kept[_OLDER] = [{"content": content, **listed.get(content, {})} for content in contents]
        if NUMBERED_TOKENS in kept:  # Version 5 makes only the named ones special.
            kept[NUMBERED_TOKENS] = {
                str(t.id): {"content": t.content, **t.flags}
                | ({"special": True} if t.content in contents else {})
                for t in files.numbered_tokens
            }
        return ConfigFiles({CONFIG: kept, ADDED: files.file(ADDED)})

    def _pipeline(
        self, source: HuggingFace, tokenizer_class: TokenizerClass, given: Arguments
    ) -> Pipeline:
        """Return the source's steps, with the settings that the class overrules."""
        name, file = self.class_name, source.outline
        stages = Stage.NORMALIZER, Stage.PRE_TOKENIZER, Stage.DECODER
        normalizer, words, decoder = map(file.steps_of, stages)
        pipeline = Pipeline(file.steps[Stage.MODEL][0], normalizer, words, decoder)
        built = tokenizer_class.pipeline(given) if tokenizer_class.pipeline else pipeline
        prefix_space = bool(self.config_files.config.get("add_prefix_space"))
        if name in _LLAMA and (self._slow_file or self._json is None):
            pipeline = _converted_llama(pipeline, given)
        elif (self.stored_prefix_space is (not prefix_space) and name not in _SLOW_FILES) or (
            prefix_space and self._picked in _SET_ANY_PREFIX_SPACE
        ):
            own = {"add_prefix_space": prefix_space}
            words = [s | own if s["type"] == "ByteLevel" else s for s in words]
            pipeline = replace(pipeline, pre_tokenizer=words)
        if built.model["type"] == "WordPiece" and _is_berts(pipeline) and _is_berts(built):
            own = {"clean_text": pipeline.normalizer[0]["clean_text"]}
            pipeline = replace(pipeline, normalizer=[built.normalizer[0] | own])
        before, after = given.ends()
        if name == "GPT2Tokenizer" and self._json is None:
            return replace(pipeline, template=[*before, TEXT_SLOT])
        if name in _ADDS_BOS:
            return replace(pipeline, template=[*before, TEXT_SLOT, *after])
        return replace(pipeline, template=built.template) if name in _TRANSLATORS else pipeline


def names_only_for_5(config_files: ConfigFiles) -> list[str]:
    """List the named tokens, such as `image_token`, that 4.57 neither adds nor gives a template."""
    stated = config_files.file(CONFIG).get(_NEWER)
    known = [*ROLE_KEYS, *(stated if isinstance(stated, dict) else ())]
    return [name for name in config_files.named_tokens if name not in known]


def mend(config: dict[str, Any]) -> None:
    """Reword a `tokenizer_config.json` so that 4.57 reads it. It means the same to version 5."""
    if config.get("tokenizer_class") == GENERIC:
        config["tokenizer_class"] = KEEPS_FILE_NAME
    if _NEWER in config and not isinstance(config[_NEWER], dict):
        config[_OLDER] = config.pop(_NEWER) or config.get(_OLDER) or []


def _is_berts(pipeline: Pipeline) -> bool:
    return [step["type"] for step in pipeline.normalizer] == ["BertNormalizer"]


def _converted_llama(pipeline: Pipeline, given: Arguments) -> Pipeline:
    """Mark the spaces as 4.57 does when it converts Llama's SentencePiece model."""
    has_prefix = given.settings["add_prefix_space"] is not False
    if given.settings["legacy"] is False:
        words = [steps.metaspace("first" if has_prefix else "never")]
        return replace(pipeline, normalizer=[], pre_tokenizer=words)
    prefix: list[Step] = [step("Prepend", prepend="▁")] if has_prefix else []
    return replace(pipeline, normalizer=[*prefix, steps.replace_text(" ", "▁")], pre_tokenizer=[])
