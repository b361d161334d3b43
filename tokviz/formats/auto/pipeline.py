"""The description of a tokenizer class, and the steps that several classes share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeVar

from tokviz.formats.huggingface import steps
from tokviz.model.config_files import ConfigFiles
from tokviz.model.definition import Step

ScoredPieces = list[tuple[str, float]]
"""A vocabulary in the order of its ids."""
_Entries = TypeVar("_Entries")


class Arguments(NamedTuple):
    """What a class builds its pipeline from."""

    settings: Mapping[str, Any]
    """The folder's, over the class's defaults. A named token is here as its text."""
    named_tokens: Mapping[str, str]
    """The settings that name a token, such as `eos_token`."""
    character_map: Sequence[Step] = ()
    """The file's precompiled normalizer, if it has one: no step or one."""
    stated: Mapping[str, Any] = MappingProxyType({})
    """The folder's settings alone."""

    @classmethod
    def of(
        cls,
        tokenizer_class: "TokenizerClass",
        config_files: ConfigFiles,
        ignored: Sequence[str] = (),
    ) -> "Arguments":
        """Lay the folder's settings, but for the `ignored` keys, over the class's defaults."""
        stated = {
            key: value.get("content") if isinstance(value, dict) else value
            for key, value in config_files.config.items()
            if key not in ignored and not isinstance(value, list)
        }
        stated |= {name: token.content for name, token in config_files.named_tokens.items()}
        settings = {**tokenizer_class.defaults, **stated}
        names = [key for key in tokenizer_class.defaults if key.endswith("_token")]
        names += config_files.named_tokens
        tokens = {n: settings[n] for n in names if settings[n] and isinstance(settings[n], str)}
        return cls(settings, tokens, stated=stated)

    def ends(self) -> tuple[list[str], list[str]]:
        """Return the tokens that `add_bos_token` and `add_eos_token` put around a text."""
        before = self.tokens("bos") if self.settings.get("add_bos_token") else []
        return before, self.tokens("eos") if self.settings.get("add_eos_token") else []

    def tokens(self, *roles: str) -> list[str]:
        """Return the token of each of these roles, leaving out a role that has none."""
        return [*filter(None, (self.named_tokens.get(f"{role}_token") for role in roles))]


@dataclass(frozen=True)
class Pipeline:
    """What a class puts around the file's vocabulary."""

    model: Step
    normalizer: Sequence[Step] = ()
    pre_tokenizer: Sequence[Step] = ()
    decoder: Sequence[Step] = ()
    template: Sequence[str] | None = None
    """The tokens around `TEXT_SLOT`. None keeps the file's template."""
    template_yields: bool = False
    """Whether the file's template, `add_bos_token` and `add_eos_token` replace that."""


def _as_they_are(entries: _Entries, _: Arguments) -> _Entries:
    return entries


@dataclass(frozen=True)
class TokenizerClass:
    """One of transformers' tokenizer classes, as far as it decides ids and decoding."""

    defaults: Mapping[str, Any]
    """Its value for each setting that it reads. The default of a role is a token."""
    pipeline: Callable[[Arguments], Pipeline] | None
    """None for a class that runs the file's own pipeline."""
    numbered: Callable[[ScoredPieces, Arguments], ScoredPieces] = _as_they_are
    """Makes its vocabulary from a SentencePiece model's."""
    extra_tokens: Callable[[list[str], Arguments], list[str]] = _as_they_are
    """Completes the special tokens that have no role, unless the config lists its own."""
    mask_flags: Mapping[str, bool] = field(default_factory=dict)
    """The flags of a mask token that the config gives as plain text."""
    adds_again: Literal["with flags", "without flags"] | None = None
    """Whether it adds its special tokens once more at the end, which overwrites their flags."""
    formats: Collection[str] = ("huggingface", "sentencepiece")
    """The formats of which tokviz makes what this class does."""

    @property
    def keeps_file(self) -> bool:
        return self.pipeline is None


def bpe(unknown: str | None = None, fuse: bool = False, fallback: bool = False) -> Step:
    affixes = {"continuing_subword_prefix": None, "end_of_word_suffix": None}
    flags = {"fuse_unk": fuse, "byte_fallback": fallback, "ignore_merges": False}
    return {"type": "BPE", "unk_token": unknown, **affixes, **flags}


def unigram(given: Arguments) -> Step:
    return step("Unigram", unk_token=given.settings.get("unk_token"), byte_fallback=False)


def step(type: str, **settings: object) -> Step:
    return {"type": type, **settings}


def metaspace(prefix_space: object = True) -> Step:
    return steps.metaspace("always" if prefix_space else "never", split=True)


def byte_level(prefix_space: object, use_regex: bool = True) -> Step:
    return step("ByteLevel", add_prefix_space=bool(prefix_space), use_regex=use_regex)


STRIP_END = step("Strip", strip_left=False, strip_right=True)
SINGLE_SPACES = steps.replace(" {2,}", " ")
FROM_BYTE_PIECES = (steps.replace_text("▁", " "), step("ByteFallback"), step("Fuse"))
DROP_PREFIX_SPACE = step("Strip", content=" ", start=1, stop=0)
CLIP_SPACES = (steps.replace_text("</w>", " "), steps.replace(r"\A\s+|\s+\z", ""))
