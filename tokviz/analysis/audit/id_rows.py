"""Read rows of stored ids, with their labels and masks."""

from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np

from tokviz.analysis.audit.fields import Fields
from tokviz.analysis.audit.sequences import StoredRow
from tokviz.analysis.audit.training import ALL
from tokviz.analysis.chat import parsing
from tokviz.analysis.chat.conversation import UNTRAINED_KEYS, is_untrained
from tokviz.corpus.records import (
    COMPLETIONS,
    ID_FIELDS,
    MESSAGE_LISTS,
    PROMPTS,
    decoded,
    messages_in,
)
from tokviz.loading.ids import MASKED
from tokviz.model.text import Ints, Mask
from tokviz.runtime.errors import TokvizError

MASK_FIELDS = ("assistant_masks", "assistant_mask", "completion_mask", "loss_mask")
PROMPT_IDS = ("prompt_ids", "prompt_token_ids")
SAMPLED_IDS = ("completion_ids", "response_ids", "completion_token_ids", "response_token_ids")
PREFERRED_IDS = ("chosen_ids", "rejected_ids")
_ANSWER_MASKS = ("response_mask", "action_mask")
"""As verl and OpenRLHF store them, for the last ids only."""
_ROLLOUT_MASKS = (*MASK_FIELDS, *_ANSWER_MASKS, "env_mask", "tool_mask")
_SAMPLED_TEXTS = ("completion", "response")


class IdFormat(NamedTuple):
    """How to read the ids of one file."""

    loss: str | None = None
    labels_count_alone: bool = False
    """Whether the masks beside labels are passed over, as a trainer does."""
    is_cut: bool = False
    """Whether a trainer has cut the ids and the labels, and perhaps not the other columns."""
    are_chunks: bool = False
    """Whether the rows are cuts from a stream of documents."""
    labels_are_targets: bool = False


def read_ids(fields: Fields, how: IdFormat) -> list[StoredRow]:
    ids = _integers(fields.take_chosen(ID_FIELDS), "ids")
    if not len(ids):
        raise TokvizError("it has no ids")

    def per_token(name: str) -> Ints | None:
        values = _optional(fields, name)
        if values is not None and how.is_cut:
            values = values[: len(ids)]
        if values is not None and len(values) != len(ids):
            raise TokvizError(f"it has {len(ids):,} ids, but its {name} has {len(values):,}")
        return values

    row = StoredRow(ids, should_end=not how.are_chunks, is_chunk=how.are_chunks)
    masks = {name: mask != 0 for name in MASK_FIELDS if (mask := per_token(name)) is not None}
    for name in _ANSWER_MASKS:
        if (mask := _optional(fields, name)) is not None:
            if len(mask) > len(ids):
                raise TokvizError(f"it has {len(ids):,} ids, but its {name} has {len(mask):,}")
            masks[name] = np.append(np.zeros(len(ids) - len(mask), bool), mask != 0)
    stated = {*masks}
    if how.loss == ALL:  # As in TRL, where the assistant's mask always counts.
        masks.pop("completion_mask", None)
    if is_ids(fields.values.get("labels")):  # A single label is a class.
        labels = _integers(fields.take("labels"), "labels")
        masks = {} if how.labels_count_alone or how.labels_are_targets else masks
        if how.labels_are_targets:
            row.target_tokens = int((labels != MASKED).sum())
        else:
            row.labels = labels
            masks["labels"] = np.zeros(len(ids), bool)  # There can be too few labels, or too many.
            masks["labels"][: len(labels)] = labels[: len(ids)] != MASKED
    row.trained = reduce(np.logical_and, masks.values()) if masks else None
    # A mask that the labels overrule is worth a word only if it says something else.
    passed_over = (name for name in stated - masks.keys() if row.labels is not None)
    row.unused = {name for name in passed_over if not _agrees(fields.values[name], row.trained)}
    attention, positions = per_token("attention_mask"), per_token("position_ids")
    row.attended = None if attention is None else attention != 0
    if (lengths := _optional(fields, "seq_lengths")) is not None:
        ends = np.cumsum(lengths)
        if not len(ends) or ends[-1] > len(ids) or (lengths < 0).any():
            raise TokvizError(f"its seq_lengths do not fit its {len(ids):,} ids")
        first = 0 if row.attended is None else int(np.argmax(row.attended))
        row.starts = first + ends[:-1]
    elif positions is not None:
        row.starts = np.flatnonzero(positions == 0)
    elif attention is not None and attention.max() > 1:  # It numbers the documents.
        row.starts = np.flatnonzero(np.diff(attention)) + 1
    if not how.labels_are_targets:
        _keep_sources(row, fields)
    return [row]


def _agrees(mask: object, trained: Mask | None) -> bool:
    """Compare a mask with the labels, which a trainer may have cut since."""
    return trained is not None and np.array_equal(_integers(mask, "mask")[: len(trained)], trained)


def masks_beyond_trl(fields: Fields, how: IdFormat) -> set[str]:
    """Name the masks of a row that were applied, and that TRL would not apply."""
    if "labels" in fields.used:
        return set() if how.labels_count_alone else fields.used & {*MASK_FIELDS, *_ANSWER_MASKS}
    in_trl = {"assistant_masks", *["completion_mask"] * how.labels_count_alone}
    return fields.used & {*MASK_FIELDS, *_ANSWER_MASKS} - in_trl


def read_rollout(fields: Fields, how: IdFormat) -> list[StoredRow]:
    """Join a prompt's ids with those of its completion, or of each of two rated answers."""
    given = _integers(fields.take(*PROMPT_IDS), "prompt's ids")
    # Zeros throughout are a loss mask. Otherwise this mask marks the padding.
    kept = _optional(fields, "prompt_mask")
    is_padded = kept is not None and len(kept) == len(given) and kept.any()
    prompt = given[kept != 0] if is_padded else given
    if (sampled := fields.take(*SAMPLED_IDS)) is not None:
        answers = {"": sampled}
    else:
        answers = {name.removesuffix("_ids"): fields.take(name) for name in PREFERRED_IDS}
    rows = []
    for title, value in answers.items():
        answer = _integers(value, f"{title or 'completion'}'s ids")
        ids = np.concatenate([prompt, answer])
        if not len(ids):
            raise TokvizError("it has no ids")
        masks = [_rollout_mask(fields, n, len(given), len(prompt), answer) for n in _ROLLOUT_MASKS]
        stated = [mask for mask in masks if mask is not None and how.loss != ALL]
        implied = np.arange(len(ids)) >= (0 if how.loss == ALL else len(prompt))
        trained = reduce(np.logical_and, stated) if stated else implied
        row = StoredRow(ids, trained, starts=ids[:0], title=title, trains_padding=bool(stated))
        row.prompt_length = len(prompt)
        rows.append(row)
    # Any other column holds what a reward is worked out from.
    unread = fields.unread()
    for row in rows:
        sources = PROMPTS[0], *([row.title] if row.title else _SAMPLED_TEXTS)
        row.columns = [(name, text) for name, text in unread if name in sources]
    return rows


def _rollout_mask(fields: Fields, name: str, given: int, kept: int, answer: Ints) -> Mask | None:
    """Read a mask of the completion, or of the prompt and the completion together."""
    if (mask := _optional(fields, name)) is None:
        return None
    if len(mask) == len(answer):
        mask = np.concatenate([np.zeros(given, np.int64), mask])
    if len(mask) != given + len(answer):
        lengths = f"{given:,} and {len(answer):,} ids"
        raise TokvizError(f"it has {lengths}, but its {name} has {len(mask):,}")
    trained: Mask = mask[given - kept :] != 0
    return trained


def _keep_sources(row: StoredRow, fields: Fields) -> None:
    """Keep the conversation and the texts that stand beside the ids, to compare with theirs."""
    if len(fields.used) == len(fields.values) or fields.chosen:
        return
    groups = [MESSAGE_LISTS], [PROMPTS, COMPLETIONS]
    for group in groups:
        names = [next((n for n in names if n in fields.values), "") for names in group]
        parts = [messages_in(fields.values.get(name)) for name in names]
        if row.conversation is None and all(parts):
            with suppress(TokvizError):  # Then its strings are compared one by one.
                messages = [message for part in parts for message in part or ()]
                row.conversation = parsing.from_record({"tools": fields.take("tools")}, messages)
                row.has_filled_keys = parsing.has_filled_keys(messages)
                fields.used.update(names)
                untrained = filter(is_untrained, row.conversation.messages)
                row.unused |= {
                    key for message in untrained for key in UNTRAINED_KEYS if key in message
                }
    fields.take("chat_template_kwargs")
    row.columns = fields.unread()
    row.unused |= {name for name in fields.values.keys() - fields.used if _is_loss_mask(name)}


def _is_loss_mask(name: str) -> bool:
    return name.endswith(("mask", "masks")) and not any(
        w in name for w in ("attention", "special", "pixel")
    )


def is_ids(value: object) -> bool:
    values = decoded(value)
    return (isinstance(values, np.ndarray) and values.ndim > 0) or (
        isinstance(values, list) and not any(isinstance(entry, str | dict) for entry in values[:1])
    )


def _optional(fields: Fields, name: str) -> Ints | None:
    value = fields.take(name)
    is_blank = value is None or (isinstance(value, str) and not value.strip())
    return None if is_blank else _integers(value, name)


def _integers(value: object, name: str) -> Ints:
    """Read a list of integers. A tokenizer's batch of one, as in `[[1, 2]]`, counts as its row."""
    values = decoded(value)
    try:
        array = np.asarray(values if isinstance(values, list | tuple | np.ndarray) else None)
    except ValueError:  # Lists of unequal lengths.
        array = np.asarray(None)
    array = array[0] if array.ndim == 2 and len(array) == 1 else array
    is_mask = array.dtype.kind == "f" and "mask" in name and np.isin(array, (0, 1)).all()
    if array.ndim != 1 or (len(array) and array.dtype.kind not in "iub" and not is_mask):
        raise TokvizError(f"its {name} are not a list of whole numbers")
    return array.astype(np.int64, copy=False)
