"""Compare the roles and the stop tokens of a GGUF file with another's, or with a folder's config.

Tokens are compared by their spelling, since other ids for the same pieces are another change.
"""

from collections.abc import Collection, Iterator, Sequence

from tokviz.analysis.chat.control_tokens import is_control
from tokviz.analysis.diff.changes.change import ConfigChange
from tokviz.analysis.diff.folder import keys
from tokviz.analysis.diff.folder.folders import ModelFolder
from tokviz.formats.gguf.token_types import CUSTOMARY_STOPS
from tokviz.model.config_files import CONFIG, GENERATION_CONFIG, MODEL_CONFIG, ConfigFiles, as_ids

_STOPS = "stop_tokens"
_STANDS_IN = {"bos_token": "cls_token", "eos_token": "sep_token", "pad_token": ""}
"""The roles that both have, each with the one that the converter takes for want of it."""


def is_conversion(old: ModelFolder, new: ModelFolder) -> bool:
    """Tell whether one of the two is a GGUF file, and the other a folder with config files."""
    sides = (old, new), (new, old)
    return any(a.config_files is not None and b.stop_tokens is not None for a, b in sides)


def between_files(old: ModelFolder, new: ModelFolder) -> Iterator[ConfigChange]:
    """Compare two tokenizers that keep their roles in their one file."""
    before, after = old.chat_format.named_tokens, new.chat_format.named_tokens
    for name in dict.fromkeys([*before, *after]):
        if before.get(name) != after.get(name):
            effect = keys.CERTAIN_EFFECTS.get(name, keys.STOP_EFFECT)
            yield ConfigChange(new.file_name, name, before.get(name), after.get(name), effect, True)
    was, now = old.stop_tokens, new.stop_tokens
    if was is not None and now is not None and {*was} != {*now}:
        yield ConfigChange(new.file_name, _STOPS, [*was], [*now], keys.STOPS_EFFECT, certain=True)


def across_conversion(old: ModelFolder, new: ModelFolder) -> Iterator[ConfigChange]:
    """Compare a folder's config files with a GGUF file, whichever of the two is the old one."""
    folder, gguf = (old, new) if new.config_files is None else (new, old)
    files = folder.config_files
    if not (files and files.files):
        return

    def change(name: str, ours: object, theirs: object, effect: str, certain: bool) -> ConfigChange:
        values = (ours, theirs) if folder is old else (theirs, ours)
        return ConfigChange(gguf.file_name, name, *values, effect, certain)

    for name in _STANDS_IN:
        ours, theirs = (side.chat_format.named_tokens.get(name) for side in (folder, gguf))
        if ours is None:
            differs = theirs is not None and theirs not in _substitutes(folder, files, name)
        else:  # The converter knows nothing of a class's defaults.
            differs = ours != theirs and bool(theirs or files.file(CONFIG).get(name))
        if differs:
            certain = bool(ours and (theirs or name == "eos_token"))
            yield change(name, ours, theirs, keys.CERTAIN_EFFECTS[name], certain)

    stops, in_file = _stop_tokens(folder, files), gguf.stop_tokens or []
    expected = {*stops, *CUSTOMARY_STOPS, *_substitutes(folder, files, "eos_token")}
    if not {*stops} <= {*in_file} <= expected:
        yield change(_STOPS, [*stops], [*in_file], keys.STOPS_EFFECT, certain=True)


def _stop_tokens(folder: ModelFolder, files: ConfigFiles) -> Sequence[str]:
    """Return the tokenizer's EOS, and the control tokens on which `generate` stops."""
    stated = files.generation.get("eos_token_id")
    ids = [id for id in as_ids(stated and stated.value) if is_control(folder.view, id)]
    tokens = [folder.chat_format.named_tokens.get("eos_token"), *_spellings(folder, ids)]
    return [*dict.fromkeys(filter(None, tokens))]


def _substitutes(folder: ModelFolder, files: ConfigFiles, name: str) -> list[str]:
    """Return the tokens that the converter can give a role which the tokenizer leaves empty."""
    model = files.file(MODEL_CONFIG)
    configs = [model, model.get("text_config"), files.file(GENERATION_CONFIG)]
    ids = [id for c in configs if isinstance(c, dict) for id in as_ids(c.get(f"{name}_id"))]
    stand_in = folder.chat_format.named_tokens.get(_STANDS_IN[name])
    return [*filter(None, [stand_in]), *_spellings(folder, ids)]


def _spellings(folder: ModelFolder, ids: Collection[int]) -> list[str]:
    return [piece.spelling for piece in map(folder.view.piece, ids) if piece]
