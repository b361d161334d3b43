"""What the config files beside a tokenizer say, with transformers' precedence among them.

`special_tokens_map.json` wins over `tokenizer_config.json`:

>>> files = {CONFIG: {"eos_token": "</s>"}, ROLE_MAP: {"eos_token": "<end>"}}
>>> ConfigFiles(files).settings["eos_token"]
Setting(file='special_tokens_map.json', value='<end>')

But it is not read at all once that file lists the added tokens:

>>> files[CONFIG]["added_tokens_decoder"] = {}
>>> ConfigFiles(files).settings["eos_token"]
Setting(file='tokenizer_config.json', value='</s>')
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from tokviz.model.text import replace_surrogates

CONFIG = "tokenizer_config.json"
ROLE_MAP = "special_tokens_map.json"
ADDED = "added_tokens.json"
MODEL_CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
TEMPLATE = "chat_template.jinja"
PROCESSOR_TEMPLATE = "chat_template.json"
NAMED_TEMPLATES = "additional_chat_templates"
"""A folder of `NAME.jinja` files."""
FILES = (CONFIG, ROLE_MAP, ADDED, MODEL_CONFIG, GENERATION_CONFIG, TEMPLATE, PROCESSOR_TEMPLATE)

ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
ROLE_KEYS = [f"{role}_token" for role in ROLES]
FLAGS = ("special", "lstrip", "rstrip", "single_word", "normalized")
NUMBERED_TOKENS = "added_tokens_decoder"
EXTRA_TOKENS = ("extra_special_tokens", "additional_special_tokens")
"""Two names for one list. The first wins, unless it is empty or an object of named tokens."""
NAMED_TOKENS = "model_specific_special_tokens"
"""An object of named tokens. It counts only if the config names none besides the roles."""
MISTRAL_FIX = "fix_mistral_regex"
VERSIONED_FILES = "fast_tokenizer_files"
"""The key that lists files for transformers to read in place of `tokenizer.json`."""
_VERSIONED_NAME = re.compile(r"tokenizer\.([0-9]{1,9}(?:\.[0-9]{1,9})*)\.json")

# `ConfigFiles` holds these among the keys of `config.json`, and each only where it has an effect.
HUB_NAME = "hub_name"
"""The name on the Hub by which the model was loaded."""
ENCODER_TYPE = "encoder.model_type"
SAVED_BY_5 = "saved_by_transformers_5"

DEFAULT_TEMPLATE = "default"
CONTINUE = "continue_final_message"
"""The option of `apply_chat_template` that leaves the last message open."""

GENERATION_KEYS = (
    *("eos_token_id", "bos_token_id", "pad_token_id", "decoder_start_token_id"),
    *("forced_bos_token_id", "forced_eos_token_id", "forced_decoder_ids", "stop_strings"),
    *("suppress_tokens", "begin_suppress_tokens", "bad_words_ids"),
    *("max_length", "max_new_tokens", "min_length", "min_new_tokens"),
)
"""The settings of `generate` that name tokens or end the output. Sampling is not among them."""

_POSITIONS_FROM_PADDING = re.compile(
    "roberta|camembert|longformer|luke|ibert|data2vec-text|mpnet|^esm|xmod|markuplm|layoutlmv3|lilt"
    "|m2m_100|nllb|seamless|xglm|fsmt|trocr|speech_to_text|prophetnet|kosmos|altclip|bridgetower"
)
_MARKER = re.compile(r"<[|｜][\w▁.-]{1,60}[|｜]>")


class Setting(NamedTuple):
    """A key's JSON value, and the file that it comes from."""

    file: str
    value: Any


@dataclass(frozen=True)
class ConfigToken:
    """A token as a config file gives it."""

    content: str
    file: str
    id: int | None = None
    flags: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ConfigFiles:
    """The config files of one directory."""

    files: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each file's JSON object, by its path in the directory. That of a `.jinja` file has the one
    key `chat_template`."""
    errors: Mapping[str, str] = field(default_factory=dict)
    """Why a file could not be read, by its path. Such a file counts as absent."""

    @cached_property
    def settings(self) -> dict[str, Setting]:
        """The tokenizer's settings, each from the file that wins."""
        files = {CONFIG: self.file(CONFIG), ROLE_MAP: self._role_map}
        return {key: Setting(name, value) for name in files for key, value in files[name].items()}

    @cached_property
    def config(self) -> dict[str, Any]:
        """The values of the `settings`."""
        return {key: setting.value for key, setting in self.settings.items()}

    @cached_property
    def generation(self) -> dict[str, Setting]:
        """What `generate` goes by: its own config, or where there is none, the model's."""
        name = GENERATION_CONFIG if GENERATION_CONFIG in self.files else MODEL_CONFIG
        values = {key: self.file(name).get(key) for key in GENERATION_KEYS}
        return {key: Setting(name, value) for key, value in values.items() if value is not None}

    @cached_property
    def named_tokens(self) -> dict[str, ConfigToken]:
        """The tokens that have a name, such as `eos_token` or `image_token`, the roles first."""
        named = {name: self.settings.get(name) for name in ROLE_KEYS}
        config, in_config = self.file(CONFIG), {}
        for file, settings in ((CONFIG, config), (ROLE_MAP, self._role_map)):
            for key, value in settings.items():
                if not key.endswith("_token") or key in ROLE_KEYS:
                    continue
                if file == CONFIG and isinstance(value, str):  # These come last, and so win.
                    in_config[key] = Setting(file, value)
                elif file == ROLE_MAP or (isinstance(value, dict) and "__type" in value):
                    named[key] = Setting(file, value)
        in_config |= _entries(CONFIG, config.get(self._extra_key))
        named |= in_config or _entries(CONFIG, config.get(NAMED_TOKENS))
        named |= _entries(ROLE_MAP, self._role_map.get(EXTRA_TOKENS[0]))
        tokens = {name: setting and config_token(*setting) for name, setting in named.items()}
        return {name: token for name, token in tokens.items() if token}

    @property
    def roles(self) -> dict[str, ConfigToken]:
        """The token for each of the `ROLES` that has one."""
        named = self.named_tokens
        return {role: named[f"{role}_token"] for role in ROLES if f"{role}_token" in named}

    @property
    def versioned_file(self) -> str | None:
        """The file that transformers 5 reads in place of `tokenizer.json`, if one is listed."""
        return self.versioned_file_before((6,))

    def versioned_file_before(self, version: tuple[int, ...]) -> str | None:
        """Return the listed file that the last transformers before this version reads."""
        listed, chosen = self.file(CONFIG).get(VERSIONED_FILES), None
        names = map(str, listed) if isinstance(listed, list) else ()
        # transformers sorts the versions as text, and stops at the first that is too high.
        for match in sorted(filter(None, map(_VERSIONED_NAME.fullmatch, names)), key=itemgetter(1)):
            if tuple(map(int, match[1].split("."))) >= version:
                break
            chosen = match[0]
        return chosen

    @property
    def describes_a_tokenizer(self) -> bool:
        """Whether they name a class or tokens, and not only a template or how to generate."""
        return bool(self.settings or ADDED in self.files or self.model_type()[0])

    @property
    def counts_positions_from_padding(self) -> bool:
        """Whether the model numbers its positions from `pad_token_id` on, as fairseq's do."""
        return bool(_POSITIONS_FROM_PADDING.search(str(self.file(MODEL_CONFIG).get("model_type"))))

    def leaves_empty(self, role: str) -> bool:
        """Tell whether a role is set to null, which is more than not being mentioned."""
        return self.config.get(f"{role}_token", "") is None

    @cached_property
    def numbered_tokens(self) -> list[ConfigToken]:
        """The added tokens that the files give an id."""
        tokens: list[ConfigToken | None] = []
        listed = self.file(CONFIG).get(NUMBERED_TOKENS)
        if isinstance(listed, dict):
            ids = [id for id in listed if re.fullmatch("[0-9]{1,18}", id)]
            tokens += [config_token(CONFIG, listed[id], int(id)) for id in ids]
        else:
            for content, id in self.file(ADDED).items():
                if type(id) is int and id >= 0:
                    tokens.append(config_token(ADDED, content, id))
        return sorted(filter(None, tokens), key=lambda token: token.id or 0)

    @cached_property
    def replacing_tokens(self) -> list[ConfigToken] | None:
        """The special tokens without a role, if the files list them in place of the class's own."""
        config, in_map = self.file(CONFIG), self._role_map.get(EXTRA_TOKENS[0], {})
        in_config = config.get(self._extra_key, {})
        if isinstance(in_map, list):
            return [*_listed(CONFIG, in_config), *_listed(ROLE_MAP, in_map)]
        if EXTRA_TOKENS[0] in self._role_map:
            return None if isinstance(in_map, dict) else []
        return None if isinstance(in_config, dict) else _listed(CONFIG, in_config)

    @cached_property
    def extra_tokens(self) -> list[ConfigToken]:
        """The special tokens that have no name."""
        if self.replacing_tokens is not None:
            return self.replacing_tokens
        older = self.settings.get(EXTRA_TOKENS[1])
        is_used_up = older and older.file == CONFIG and self._extra_key == EXTRA_TOKENS[1]
        return _listed(*older) if older and not is_used_up else []

    @property
    def added(self) -> list[ConfigToken]:
        """The numbered tokens, then the named ones that have no role, and then the extra ones."""
        named = [token for name, token in self.named_tokens.items() if name not in ROLE_KEYS]
        special = [replace(token, flags=token.flags | {"special": True}) for token in named]
        return [*self.numbered_tokens, *special, *self.extra_tokens]

    @property
    def _extra_key(self) -> str:
        """Which of the `EXTRA_TOKENS` transformers reads first in `tokenizer_config.json`."""
        config, (newer, older) = self.file(CONFIG), EXTRA_TOKENS
        return older if older in config and not config.get(newer) else newer

    @property
    def _role_map(self) -> Mapping[str, Any]:
        """The keys of `special_tokens_map.json`, if transformers reads that file."""
        return {} if NUMBERED_TOKENS in self.file(CONFIG) else self.file(ROLE_MAP)

    @cached_property
    def templates(self) -> dict[str, Setting]:
        """The tokenizer's chat templates by name. Any in files replace all in the config."""
        in_files = {}
        for path in self.files:
            if path.endswith(".jinja"):
                name = path.removeprefix(f"{NAMED_TEMPLATES}/").removesuffix(".jinja")
                template = Setting(path, self.files[path].get("chat_template"))
                in_files[DEFAULT_TEMPLATE if path == TEMPLATE else name] = template
        found = in_files or dict(_templates_in(CONFIG, self.file(CONFIG).get("chat_template")))
        return {name: found[name] for name in found if isinstance(found[name].value, str)}

    @property
    def templates_in_config(self) -> dict[str, str]:
        """The source of each template in `tokenizer_config.json`, even if files replace those."""
        return ConfigFiles({CONFIG: self.file(CONFIG)}).chat_templates

    @property
    def processor_template(self) -> str | None:
        """The template in `chat_template.json`, which only a processor reads."""
        template = self.file(PROCESSOR_TEMPLATE).get("chat_template")
        default = dict(_templates_in(PROCESSOR_TEMPLATE, template)).get(DEFAULT_TEMPLATE)
        return default.value if default and isinstance(default.value, str) else None

    @property
    def chat_templates(self) -> dict[str, str]:
        """The source of each template: the tokenizer's, or if it has none, the processor's."""
        if not self.templates and self.processor_template:
            return {DEFAULT_TEMPLATE: self.processor_template}
        return {name: template.value for name, template in self.templates.items()}

    def file(self, name: str) -> Mapping[str, Any]:
        """Return a file's keys, or none if it is absent."""
        return self.files.get(name, {})

    def model_type(self) -> tuple[str, str]:
        """Return the tokenizer's class or the model's type, as `gpt2` or `bert`, and its file."""
        name, file = self.config.get("tokenizer_class"), CONFIG
        if not name:
            model, file = self.file(MODEL_CONFIG), MODEL_CONFIG
            keys = ("tokenizer_class", ENCODER_TYPE, "model_type")
            name = next(filter(None, map(model.get, keys)), "")
        return re.sub(r"tokenizer(fast)?$|[-_]", "", str(name).lower()), file

    def setting(self, key: str, default: bool, reason: str) -> tuple[bool, str]:
        """Return a yes-or-no setting and where it came from, or else the default and `reason`."""
        value = self.config.get(key)
        return (value, f"from {CONFIG}") if isinstance(value, bool) else (default, reason)

    def chat_markers(self) -> list[str]:
        """List what the chat template writes that looks like a control token."""
        return [*dict.fromkeys(_MARKER.findall(self.chat_templates.get(DEFAULT_TEMPLATE, "")))]


def as_ids(value: object) -> tuple[int, ...]:
    """Read a key that holds an id or a list of them."""
    return tuple(id for id in (value if isinstance(value, list) else [value]) if type(id) is int)


def config_token(
    file: str, entry: object, id: int | None = None, **flags: bool
) -> ConfigToken | None:
    """Read a token, which a config gives as a string or as an object with flags."""
    settings: dict[str, Any] = entry if isinstance(entry, dict) else {"content": entry}
    content = settings.get("content")
    if not isinstance(content, str) or not content:
        return None
    stated = {flag: settings[flag] for flag in FLAGS if isinstance(settings.get(flag), bool)}
    return ConfigToken(replace_surrogates(content)[0], file, id, stated | flags)


def _listed(file: str, value: object) -> list[ConfigToken]:
    """Read a list of special tokens. Any other value holds none."""
    entries = value if isinstance(value, list) else []
    return [*filter(None, (config_token(file, entry, special=True) for entry in entries))]


def _entries(file: str, value: object) -> dict[str, Setting]:
    """Read an object of named tokens. Any other value holds none."""
    named = value if isinstance(value, dict) else {}
    return {name: Setting(file, entry) for name, entry in named.items()}


def _templates_in(file: str, value: object) -> Iterator[tuple[str, Setting]]:
    """Read a `chat_template` key: one template, a list of named ones, or an object of them."""
    if isinstance(value, list):
        value = {str(e.get("name")): e.get("template") for e in value if isinstance(e, dict)}
    named = value if isinstance(value, dict) else {DEFAULT_TEMPLATE: value}
    yield from ((name, Setting(file, template)) for name, template in named.items())
