"""Make the edits in a draft: the fixes, the added tokens, the roles, and last the extension."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tokviz.analysis.lint.finding import ConfigFix, FileFix, Files
from tokviz.building import auto_config
from tokviz.building.draft import Draft
from tokviz.building.editing import roles
from tokviz.building.editing.json_file import JsonFile
from tokviz.building.editing.request import Changes
from tokviz.building.editing.result import NewToken
from tokviz.building.editing.sentencepiece_file import SentencePieceFile
from tokviz.building.older_transformers import keep_class_of_hub_name, load_in_both
from tokviz.formats.exporting import CannotHoldError, tokenizer_json
from tokviz.formats.flavor import META_FILE, Flavor
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.model.backend import Backend
from tokviz.model.config_files import CONFIG
from tokviz.model.readings import Speller
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice, Option
from tokviz.runtime.wording import listing

_File = JsonFile | SentencePieceFile


class Applied(NamedTuple):
    new_tokens: list[NewToken]
    notices: list[Notice]
    file: str = ""
    """The file to compare with the source, if the directory as a whole would mean another."""


def apply(
    draft: Draft,
    remedies: Sequence[ConfigFix | FileFix],
    changes: Changes,
    words: Counter[str],
    kept: Counter[str],
) -> Applied:
    """Change the draft's files. `words` are those of the corpus, and `kept` those to keep."""
    keep_class_of_hub_name(draft)
    applied = _apply(draft, remedies, changes, words, kept)
    return applied._replace(notices=[*applied.notices, *load_in_both(draft)])


def _apply(
    draft: Draft,
    remedies: Sequence[ConfigFix | FileFix],
    changes: Changes,
    words: Counter[str],
    kept: Counter[str],
) -> Applied:
    origin = draft.source.origin
    for remedy in remedies:
        if isinstance(remedy, ConfigFix):
            _fix_config(draft, remedy)
    in_file = [*dict.fromkeys(fix for fix in remedies if not isinstance(fix, ConfigFix))]
    if changes.is_empty and not in_file:
        return _with_the_same_file(draft)
    try:
        file = _open(draft)
        if isinstance(file, JsonFile):
            for fix in in_file:
                # transformers saves some of the file's settings in the config too.
                with draft.editing(CONFIG) as config:
                    fix(Files(file.content, config, file.find, draft.config_files().roles))
        if changes.is_empty:
            file.save()
            return Applied([], file.notices)
        return _change(file, changes, words, kept)
    except CannotHoldError as reason:
        raise TokvizError(f"{origin}: it cannot hold this edit: {reason}.") from reason


def _fix_config(draft: Draft, fix: ConfigFix) -> None:
    for name in fix.files:
        with draft.editing(name) as config:
            for part in roles.stating(config, fix.key):
                part[fix.key] = fix.value


def _with_the_same_file(draft: Draft) -> Applied:
    """Return the result of an edit that leaves the tokenizer's own file as it is."""
    source = draft.source
    if source.spec.known or not (source.file and draft.has(source.file.name)):
        raise TokvizError(f"{source.name}: it has no config files or tokenizer.json to fix.")
    return Applied([], [], source.file.name if source.spec.path == source.file else "")


def _open(draft: Draft) -> _File:
    backend = draft.source.backend
    inner = backend.inner if isinstance(backend, Flavor) else backend
    if isinstance(inner, SentencePieceModel):
        return SentencePieceFile(draft)
    if isinstance(inner, HuggingFace):
        return JsonFile(draft)
    refusal = (
        f"{draft.source.origin}: tokviz adds tokens only to a tokenizer.json, a bare vocabulary "
        "or a SentencePiece model."
    )
    try:
        tokenizer_json(backend)
    except CannotHoldError as reason:
        raise TokvizError(f"{refusal} It cannot be converted either: {reason}.") from reason
    raise TokvizError(refusal, Option.CONVERT)


def _change(file: _File, changes: Changes, words: Counter[str], kept: Counter[str]) -> Applied:
    draft, source = file.draft, file.draft.source.backend
    if changes.roles and isinstance(source, Flavor):
        raise CannotHoldError("in a flavor directory, BOS, EOS and padding are always ids 1 to 3")
    pad = changes.roles.get("pad")
    moves_padding = pad and file.find(pad) != source.info.pad
    if moves_padding and draft.config_files().counts_positions_from_padding:
        raise CannotHoldError(
            "this model numbers its positions from the padding id on, so another would break it"
        )
    if isinstance(file, JsonFile) and not draft.config_files().describes_a_tokenizer:
        auto_config.write_first_config(draft, source)
    file.prepare_vocabulary()

    notices = []
    named = dict.fromkeys([*changes.tokens, *changes.specials, *changes.roles.values()])
    present = [token for token in named if file.find(token) is not None]
    if known := [token for token in present if token in (*changes.tokens, *changes.specials)]:
        sentence = f"In the vocabulary already, and so with no new id: {listing(known)}."
        notices.append(Notice("token-exists", sentence))
    ids = {token: file.add(token, special=token not in changes.tokens) for token in named}
    new = [NewToken(ids[t], t, _ids_of_text(source, t)) for t in named if t not in present]
    for role, token in changes.roles.items():
        id = file.set_role(role, token)
        roles.put_in_configs(draft, role, token, id, former=getattr(source.info, role))
        former = source.info.named_tokens.get(f"{role}_token")
        if former and former != token and former in (source.info.chat_template or ""):
            sentence = f"The chat template spells out {former}, and so still writes that."
            notices.append(Notice("template-keeps-token", sentence))
    for token in changes.specials:
        file.list_as_special(token)

    if changes.learns:
        if source.info.algorithm.split(",")[0] not in ("BPE", "Unigram", "WordPiece"):
            raise CannotHoldError("only BPE, Unigram and WordPiece have pieces to go on from")
        with native_errors(f"{draft.source.origin}: it fails on the corpus"):
            extension = file.extend(changes, words, kept)
        read = Speller(source.info.byte_level).reading
        new += [NewToken(id, p.spelling, old, read(p.spelling)) for id, p, old in extension.pieces]
        notices += extension.notices
    file.save()
    notices += [*file.notices, *file.configure([token.piece for token in new])]
    if isinstance(source, Flavor):
        with draft.editing(META_FILE) as meta:
            if "vocab_size" in meta:
                meta["vocab_size"] = source.info.vocab_size + len(new)
        return Applied(new, notices)
    return Applied(new, notices, file.name if isinstance(file, SentencePieceFile) else "")


def _ids_of_text(source: Backend, text: str) -> list[int]:
    """Return the source's ids for a text, or none if it cannot encode that."""
    try:
        with native_errors(""):
            return [*source.unlimited.encode(text, specials=False).tolist()]
    except TokvizError:
        return []
