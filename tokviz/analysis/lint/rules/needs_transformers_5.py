"""transformers 4.57 refuses the folder, or gives a text other ids than version 5."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tokviz.analysis.diff.shrinking import shrink
from tokviz.analysis.diff.spot_check import with_other_ids
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Files, Finding
from tokviz.analysis.lint.rule import UNDECIDED, Rule
from tokviz.formats.auto.choosing import stated_class
from tokviz.formats.auto.rebuilding import class_of
from tokviz.formats.auto.version_4 import Version4, mend, names_only_for_5
from tokviz.formats.control_tokens import with_control_tokens
from tokviz.model.backend import Backend
from tokviz.model.config_files import MODEL_CONFIG
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.files import confined
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import ids_in_words, listing, quoted

RULE = Rule(
    "needs-transformers-5",
    "warning",
    "A trainer or a server that still has transformers 4 gives the model other ids, unnoticed.",
    "Use the version that the model was trained with, or make the config agree with the file.",
    UNDECIDED,
)
_REFUSED = RULE._replace(
    consequence="A trainer or a server that still has transformers 4 stops with an error.",
    remedy="Have tokviz fix or convert the folder, which writes it for both versions.",
    why_not_fixed="No other config is known to keep the ids that version 5 gives.",
)


def check(context: Context) -> Iterator[Finding | Notice]:
    handle = context.file
    if (older := Version4.of(handle.file, context.backend)) is None:
        return
    try:
        with confined(handle.spec.roots), native_errors(handle.origin):
            yield from [*_compare(older)]
    except TokvizError as error:
        yield Notice("check-skipped", f"The check {RULE.code} was skipped: {error}")


def fix(files: Files) -> None:
    """Reword the config. Every edit ends with the steps that need the whole folder."""
    mend(files.config)


def _compare(older: Version4) -> Iterator[Finding | Notice]:
    config_files = older.config_files
    is_known = class_of(older.backend, config_files).known
    if reasons := [*older.refusals()]:
        message = f"transformers 4.57 cannot load the folder: {'; '.join(reasons)}."
        finding = _REFUSED.finding(message, fix=fix if is_known else None)
        # The config.json of the model that it is meant for can still give it a class.
        is_partial = not stated_class(config_files).name and MODEL_CONFIG not in config_files.files
        yield replace(finding, severity="info") if is_partial and not reasons[1:] else finding
        return
    words = set(re.findall(r"\w+", " ".join(config_files.chat_templates.values())))
    if lacked := [name for name in names_only_for_5(config_files) if name in words]:
        message = (
            f"The chat template writes {listing(lacked)}, which transformers 4.57 leaves empty."
        )
        yield RULE.finding(message, remedy="Name it in an object under extra_special_tokens.")
    if not is_known:
        return  # The notice about the class says that no ids are certain.
    if older.in_4 is None:
        sentence = f"The check {RULE.code} could not tell which ids transformers 4.57 gives."
        yield Notice("check-skipped", sentence)
    elif texts := with_other_ids(older.in_4, older.in_5):
        yield _other_ids(older, older.in_4, texts)


def _other_ids(older: Version4, in_4: Backend, texts: list[str]) -> Finding:
    def ids(text: str) -> list[list[int]]:
        return [side.encode(text, specials=True).tolist() for side in (in_4, older.in_5)]

    text = shrink(texts[0], lambda text: ids(text)[0] != ids(text)[1])
    old, new = map(ids_in_words, ids(text))
    message = f"{quoted(text)} gives {old} in transformers 4.57, and {new} in version 5."
    file = older.backend
    if file.info.format != "huggingface" or with_other_ids(in_4, with_control_tokens(file)):
        return RULE.finding(message, text or None)
    # It is version 5 that departs from the file, and other rules say where.
    message += " Version 4.57 agrees with tokenizer.json."
    return RULE.finding(message, text or None, severity="info")
