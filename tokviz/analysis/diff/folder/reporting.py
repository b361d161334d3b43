"""Add the differences of two model folders to the `Diff` of their tokenizers.

The config keys are tried in the worker that has the tokenizers open. Templates run in workers of
their own, so the chats are compared afterwards, from outside both.
"""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from tokviz.analysis.chat.conversation import EXAMPLE, TEMPLATE_CHOICE, ChatFormat, Conversation
from tokviz.analysis.chat.source import read_source
from tokviz.analysis.chat.template import render_all
from tokviz.analysis.diff import report
from tokviz.analysis.diff.causes import CauseId, change_as_cause
from tokviz.analysis.diff.changes import sentences
from tokviz.analysis.diff.changes.change import ChatTemplateChange, ConfigChange, TokenTypeChange
from tokviz.analysis.diff.folder.chat_witness import ChatSearch, Folders
from tokviz.analysis.diff.folder.folders import are_comparable, unread_files
from tokviz.analysis.diff.folder.gguf_settings import is_conversion
from tokviz.analysis.diff.folder.text_witness import FolderPair
from tokviz.analysis.diff.result import Cause, Diff
from tokviz.analysis.diff.symptoms import Symptom
from tokviz.analysis.diff.tally import Tally
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.definition import Stage
from tokviz.model.readings import Speller
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice

_LONGEST_LINE = 120
_AFTER_A_TAG = re.compile(r"(?<=%\}|\}\})")
_MOST_DIFF_LINES = 400

_Found = dict[ConfigChange | ChatTemplateChange, Cause | None]
"""Each change, with its cause if it is one."""


class ConfigReport(NamedTuple):
    """What the worker found of the config files, and what the comparison of chats needs."""

    found: _Found
    chat_formats: tuple[ChatFormat, ChatFormat] | None
    """None if only the tokenizers are compared."""
    notices: list[Notice]
    only_new_tokens: bool
    repeated: set[str]
    """The summaries of the changes to the tokenizer's steps that only repeat what the keys do."""
    not_compared: list[str]
    is_complete: bool
    """Whether no file that may decide ids is among `not_compared`."""


def cause_id(change: ConfigChange) -> CauseId:
    """Return what a corpus's documents are counted under, for a changed key."""
    return Symptom(Stage.CONFIG, f"{change.file} {change.key}")


def compare_config(folders: FolderPair, tally: Tally | None = None) -> ConfigReport:
    """Find the changed keys and their witnesses: among probes, or in a corpus's `tally`."""
    old, new = folders.old, folders.new
    found: _Found = {}
    for change in folders.changes:
        texts = None if tally is None else tally.samples.get(cause_id(change), [])
        witness = folders.find_witness(change, texts)
        if witness is not None:
            cause = replace(change_as_cause(change, witness, Speller()), config=change)
            cause = report.with_outputs(cause, old.view_handle, new.view_handle)
            found[change] = tally.counted(cause, cause_id(change)) if tally else cause
        else:
            is_ignored = folders.ids_only and report.concerns_only_decoding(change)
            found[change] = _unwitnessed(change) if change.certain and not is_ignored else None
    notices, chat_formats = [], (old.chat_format, new.chat_format)
    if not (is_comparable := are_comparable(old, new)):
        if len(alone := [side.handle for side in (old, new) if not side.has_config]) == 1:
            why = "was asked only for ids" if alone[0].spec.is_engine else "has no config files"
            sentence = f"Only the tokenizers were compared: {alone[0].name} {why}."
            notices.append(Notice("no-config", sentence))
    elif (old.config_files is None) != (new.config_files is None) and not is_conversion(old, new):
        sentence = "Of the settings, only the chat templates compare across these formats."
        notices.append(Notice("settings-not-compared", sentence))
    only_new = all(_adds_new_tokens(folders, change) for change in folders.changes)
    shown = [cause.config for cause in found.values() if cause and cause.has_witness]
    by_keys = folders.changes_by(filter(None, shown)) if shown else []
    name = Speller.of(old.view, new.view).name if by_keys else Speller().name
    repeated = {sentences.describe(c, name) for c in by_keys if c.stage is not Stage.IDS}
    unread, may_matter = unread_files(old, new)
    formats = chat_formats if is_comparable else None
    return ConfigReport(found, formats, notices, only_new, repeated, unread, not may_matter)


def with_folders(
    diff: Diff,
    config: ConfigReport,
    folders: Folders,
    handles: Sequence[TokenizerHandle],
    only_texts: bool = False,
) -> Diff:
    """Compare the chats, and complete the result. With `only_texts`, a cause needs a text."""
    found, notices = dict(config.found), list(config.notices)
    if only_texts:
        found = {c: cause if cause and cause.has_witness else None for c, cause in found.items()}
    else:
        diff = _with_types_as_causes(diff)
    if config.chat_formats and config.chat_formats[0] != config.chat_formats[1]:
        search = ChatSearch(*config.chat_formats, folders, handles)
        found |= dict.fromkeys(_template_changes(*config.chat_formats))
        for change, cause in found.items():
            if only_texts or (cause and cause.has_witness):
                continue
            try:
                if chat := search.find_witness(change):
                    old, new = search.outputs(chat)
                    cause = _unwitnessed(change)
                    found[change] = replace(cause, old=old, new=new, conversation=chat)
            except TokvizError as error:
                sentence = f"The search for a conversation was given up. {error}"
                notices.append(Notice("search-given-up", sentence))

    changes = [
        report.reported_change(change, Speller(), cause is not None, diff.allowances)
        for change, cause in found.items()
    ]
    causes = report.in_pipeline_order([*diff.causes, *filter(None, found.values())])
    only_config = all(isinstance(change, ConfigChange) for change in found)
    is_identical = diff.verdict == "identical" and not changes and config.is_complete
    return replace(
        diff,
        verdict=report.verdict(bool(causes), is_identical),
        not_compared=config.not_compared,
        causes=causes,
        changes=[*diff.changes, *changes],
        notices=[*diff.notices, *notices],
        only_new_tokens=diff.only_new_tokens and config.only_new_tokens and only_config,
    )


def _with_types_as_causes(diff: Diff) -> Diff:
    """Make a cause of each changed token type that no text showed.

    llama.cpp overrules the type of a token such as `<|im_end|>`, but other readers do not.
    """
    unseen = [c for c in diff.unexercised if c.key == TokenTypeChange.key and not c.ignored]
    causes = [Cause(str(c.stage), c.summary, "", key=c.key, has_witness=False) for c in unseen]
    changes = [c._replace(exercised=True) if c in unseen else c for c in diff.changes]
    return replace(diff, causes=[*diff.causes, *causes], changes=changes)


def _template_changes(old: ChatFormat, new: ChatFormat) -> Iterator[ChatTemplateChange]:
    for name in dict.fromkeys([*old.templates, *new.templates]):
        before, after = old.templates.get(name), new.templates.get(name)
        if before == after:
            continue
        sources = [read_source(source) for source in (before, after) if source is not None]
        if len(sources) == 1 or sources[0].tree != sources[1].tree:
            marks = [source.has_generation_marks for source in sources]
            change = ChatTemplateChange(name, before, after)
            if marks == [True, True]:
                change = replace(change, moves_marks=_moves_marks(old, new, name))
            yield replace(change, generation_marks=marks[-1] if marks[0] != marks[-1] else None)


def _moves_marks(old: ChatFormat, new: ChatFormat, name: str) -> bool:
    chats, now = [Conversation(EXAMPLE, variables={TEMPLATE_CHOICE: name})], datetime.now()
    try:
        (before,), (after,) = (render_all(side, chats, now) for side in (old, new))
    except TokvizError:
        return False
    return before.text == after.text and before.marked != after.marked


def _unwitnessed(change: ConfigChange | ChatTemplateChange) -> Cause:
    cause = replace(change_as_cause(change, "", Speller()), has_witness=False)
    if change.key.startswith("chat_template"):
        cause = replace(cause, template_diff=_template_diff(change.old_value, change.new_value))
    return replace(cause, config=change) if isinstance(change, ConfigChange) else cause


def _template_diff(old: str | None, new: str | None) -> str:
    """Return a unified diff of two templates."""
    diff = list(difflib.unified_diff(_lines(old), _lines(new), "old", "new", n=2, lineterm=""))
    if len(diff) > _MOST_DIFF_LINES:
        diff[_MOST_DIFF_LINES:] = [f"… {len(diff) - _MOST_DIFF_LINES:,} more lines"]
    return "\n".join(diff)


def _lines(source: str | None) -> list[str]:
    """Split a template into lines, and a long line after each tag: many templates are one line."""
    parts: list[str] = []
    for line in source.split("\n") if source else []:
        parts += filter(None, _AFTER_A_TAG.split(line)) if len(line) > _LONGEST_LINE else [line]
    return parts


def _adds_new_tokens(folders: FolderPair, change: ConfigChange) -> bool:
    """Tell whether a change does nothing but give the config tokens that the old model lacks."""
    old = folders.old
    return (
        bool(change.tokens) and old.can_run and all(old.view.find(t) is None for t in change.tokens)
    )
