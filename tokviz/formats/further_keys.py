"""Collect the keys of a folder's files that `ConfigFiles` gives no meaning to.

Only a key that is known not to touch tokens is left out. So one that nobody has invented yet stays:

>>> dict(_of_the_model({"hidden_size": 8, "top_k": 5, "image_token_id": 7, "a": {"b": 1}}))
{'image_token_id': 7, 'a.b': 1}
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokviz.formats.config_files import LANGUAGE_MODEL_KEYS
from tokviz.formats.credentials import without_credentials
from tokviz.formats.folder_files import loader_configs
from tokviz.model.config_files import (
    ADDED,
    CONFIG,
    EXTRA_TOKENS,
    FLAGS,
    GENERATION_CONFIG,
    GENERATION_KEYS,
    MODEL_CONFIG,
    NUMBERED_TOKENS,
    PROCESSOR_TEMPLATE,
    ROLE_MAP,
    ROLES,
    ConfigFiles,
)
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.json_files import read_object

UNREADABLE = "unreadable"
"""The one key of a file that is no JSON object."""

POSITIONS = "max_position_embeddings"
"""Architecture, unless sentence-transformers takes it for its length limit."""

_VERSIONS = r"\w*_version_*|_(from_model_config|commit_hash|name_or_path|original_object_hash)"
_SAMPLING = re.compile(
    rf"{_VERSIONS}|do_sample|temperature|seed|(top|min|typical)_[kph]|\w+_(penalty|cutoff)"
    r"|penalty_alpha|\w*no_repeat_ngram_size|num_beam(s|_groups)|early_stopping|guidance_scale"
    r"|num_return_sequences|renormalize_logits|remove_invalid_values|low_memory|dola_layers"
    r"|use_cache|cache_\w+|\w*compile\w*|output_\w+|return_dict\w*|\w*assistant_(tokens|conf|look)\w*"
    r"|target_lookbehind|alignment_heads"
)
_ARCHITECTURE = re.compile(
    r"^(num|n|d)_|(^|_)(architectures|model_type|hidden|intermediate|layers?|heads?|dims?|size|depth"
    r"|embed|embeddings?|embds|positions?|rope|rotary|alibi|window|attention|attn|mlp|ffn?|conv|proj"
    r"|projector|projection|norm|layernorm|eps|epsilon|bias|act|activation|initializer|init|scale"
    r"|dropout|pdrop|layerdrop|prob|logits?|softcapping|multiplier|experts?|moe|router|routed|topk|mamba"
    r"|ssm|lora|residual|encoder|decoder|vision|audio|classifier|summary|pooler|problem|loss|tie|dtype"
    r"|bfloat16|quantization|checkpointing|tp|torchscript|js|unsloth|is_llama|dense|swiglu"
    r"|backbone|channels|depths|kernel|strides?|dilation|drop|layerscale)(_|$)"
)
"""Words that mark a key of `config.json` as architecture, unless it has one of `_TOKENS` too."""
_TOKENS = re.compile(
    r"(^|_)(tokens?|tokenizer|bos|eos|eod|pad|unk|sep|special|prompt|prefix|chat|template|stop|lower)"
    r"(_|$)"
)
_LABELS = ("id2label", "label2id")
_PIXELS_AND_POOLING = re.compile(
    rf"{_VERSIONS}|image_(mean|std)|(do_)?rescale\w*|do_normalize|do_convert_rgb|resample"
    r"|mel_filters|dither|data_format|similarity_fn_name|model_type|module_output_name"
)
"""The keys of other loaders' config files that change no token."""
_CLASS_AND_SIZE = ("model_name", "tokenizer_class", "vocab_size")


def further_keys(file: Path, config_files: ConfigFiles) -> dict[str, Any]:
    """Return the further keys of a config file, with their values. Null counts as absent."""
    is_held_whole = file.name in config_files.files.keys() - {MODEL_CONFIG, GENERATION_CONFIG}
    try:
        content = (
            config_files.file(file.name)
            if is_held_whole
            else without_credentials(read_object(file))
        )
    except TokvizError:
        return {UNREADABLE: True}
    if file.name == MODEL_CONFIG:
        found = dict(_of_the_model(_without_read_keys(content)))
        found |= {POSITIONS: content.get(POSITIONS)} if _lacks_a_length(file.parent) else {}
    else:
        found = {k: v for k, v in content.items() if not _is_accounted_for(file.name, k, v)}
    if found.get(NUMBERED_TOKENS, "") is None:  # transformers fails on this null.
        found[NUMBERED_TOKENS] = "null"
    return {key: value for key, value in found.items() if value is not None}


def _lacks_a_length(folder: Path) -> bool:
    """Tell whether the folder is sentence-transformers', and states no `max_seq_length`."""
    configs = [file for file in loader_configs(folder) if "sentence_" in file.name]
    with suppress(TokvizError):
        return bool(configs) and not any(read_object(c).get("max_seq_length") for c in configs)
    return False


def _is_accounted_for(file: str, key: str, value: Any) -> bool:
    if file == GENERATION_CONFIG:
        return key in GENERATION_KEYS or bool(_SAMPLING.fullmatch(key))
    if file == ADDED:
        return type(value) is int and value >= 0
    if file == PROCESSOR_TEMPLATE:
        return key == "chat_template" and isinstance(value, str)
    if file not in (CONFIG, ROLE_MAP):
        return bool(_PIXELS_AND_POOLING.fullmatch(key))
    # A value in a shape that tokviz passes over can make transformers fail.
    if key == NUMBERED_TOKENS:
        return isinstance(value, dict) and all(
            id.isdecimal() and isinstance(token, dict) and _is_token(token)
            for id, token in value.items()
        )
    if key in EXTRA_TOKENS:
        tokens = [*value.values()] if isinstance(value, dict) else value
        return isinstance(tokens, list) and all(map(_is_token, tokens))
    if key == "chat_template":
        return _is_template(value)
    if key.removesuffix("_token") in ROLES or (key.endswith("_token") and isinstance(value, dict)):
        lacks_type = file == CONFIG and isinstance(value, dict) and "__type" not in value
        return _is_token(value) and not lacks_type
    # Any other setting is compared, but the map of roles is not always read.
    return file == CONFIG or (key.endswith("_token") and isinstance(value, str))


def _is_token(value: object) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, str) and bool(value)
    flags = {key: flag for key, flag in value.items() if key not in ("content", "__type")}
    has_flags = all(key in FLAGS and isinstance(flag, bool) for key, flag in flags.items())
    is_typed = value.get("__type", "AddedToken") == "AddedToken"
    return (
        has_flags and is_typed and isinstance(value.get("content"), str) and value["content"] != ""
    )


def _is_template(value: object) -> bool:
    if isinstance(value, list):
        entries = [e for e in value if isinstance(e, dict) and e.keys() == {"name", "template"}]
        return entries == value and all(isinstance(entry["template"], str) for entry in entries)
    sources = value.values() if isinstance(value, dict) else [value]
    return all(isinstance(source, str) for source in sources)


def _without_read_keys(config: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the keys that `read_config_files` keeps, at the top or in the language model."""
    rest = {k: v for k, v in config.items() if k not in (*_CLASS_AND_SIZE, *GENERATION_KEYS)}
    if part := next((k for k in LANGUAGE_MODEL_KEYS if isinstance(config.get(k), dict)), None):
        lifted = [key for key in GENERATION_KEYS if config.get(key) is None]
        rest[part] = {key: value for key, value in config[part].items() if key not in lifted}
    return rest


def _of_the_model(
    config: Mapping[str, Any], path: str = "", in_architecture: bool = False
) -> Iterator[tuple[str, Any]]:
    """Yield each key of a model's config that is not architecture or sampling, by its path."""
    for key, value in config.items():
        is_architecture = in_architecture or bool(_ARCHITECTURE.search(key))
        if key in _LABELS or _SAMPLING.fullmatch(key):
            continue
        if isinstance(value, dict) and not _TOKENS.search(key):
            is_part = key in LANGUAGE_MODEL_KEYS
            yield from _of_the_model(value, f"{path}{key}.", is_architecture and not is_part)
        elif _TOKENS.search(key) or not is_architecture:
            yield path + key, value
