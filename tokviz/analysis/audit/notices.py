"""Say what an audit assumed, and what it did not check."""

from collections.abc import Iterator, Sequence

import numpy as np

from tokviz.analysis.audit.layouts import STORED, RowFormat
from tokviz.analysis.audit.row_view import ScannedFile
from tokviz.analysis.audit.shard_scan import Splitting
from tokviz.analysis.audit.tally import EMPTY, Seen, Tally
from tokviz.analysis.audit.training import ASSISTANT, COMPLETION, Training
from tokviz.analysis.chat.chat_tokens import INFERRED, unread_variables
from tokviz.analysis.chat.conversation import EXAMPLE, ChatFormat, Conversation
from tokviz.corpus.shards import DTYPES, Shard
from tokviz.loading.handle import TokenizerHandle
from tokviz.runtime.notices import Notice, Option
from tokviz.runtime.wording import counted, listing


def of_loss(training: Training, seen: Seen) -> Iterator[Notice]:
    if training.loss is None and seen & (Seen.CHATS | Seen.COMPLETIONS):
        part = "the assistant's turns are" if Seen.CHATS in seen else "the completion is"
        yield Notice("loss-assumed", f"It is assumed that only {part} trained.", Option.LOSS)
    if training.loss == COMPLETION and Seen.CHATS in seen:
        taken = "A conversation's completion was taken to start at the assistant's last message"
        yield Notice("completion", f"{taken}. TRL would train on every token of such a row.")
    if training.spares_prompts and Seen.TEXTS in seen:
        yield Notice("no-prompt", "A plain text has no prompt, so all of it is trained.")
    if Seen.INFERRED_MASKS in seen and training.loss in (None, ASSISTANT):
        yield INFERRED


def of_rows(handle: TokenizerHandle, training: Training, tally: Tally) -> Iterator[Notice]:
    chat_format = ChatFormat.of(handle.info, training.template)
    like = Conversation(EXAMPLE, variables=training.variables)
    if unread := unread_variables(chat_format, like):
        yield unread
    if tally.mapped:
        read = f"TRL would not read {listing(sorted(tally.mapped), 6)} as tokviz did"
        yield Notice("not-as-trl", f"{read}. Convert the rows first, or audit the trainer.")
    if empty := tally.counts[EMPTY]:
        name, row = tally.places[EMPTY][0]
        skipped = f"Skipped {counted(empty, 'row')} with an empty text"
        yield Notice("empty-rows", f"{skipped}, from row {row:,} of {name}.")
    if tally.unused:
        unused = f"The rows also have {listing(sorted(tally.unused), 6)}, which was not applied"
        yield Notice("mask-unused", f"{unused}. Only their labels or their usual masks count.")
    if training.is_of_trainer and Seen.IDS_WITHOUT_MASK in tally.seen:
        none = "The trainer's batches have no labels, so every token was counted as trained."
        yield Notice("no-labels", none)
    if tally.unplaced_masks:
        why = "they hold no turns of the chat template"
        why = why if chat_format.templates else f"{handle.name} has no chat template"
        which = f"{tally.unplaced_masks:,} of the documents"
        yield Notice("no-turns", f"The markup and the mask of {which} were not checked: {why}.")
    if Seen.IDS_NOT_ENCODED_AGAIN in tally.seen:
        why = f"{handle.name} does not get its own ids back from their text"
        yield Notice("no-round-trip", f"{why}, so single rows were not checked for that.")


def of_files(
    handle: TokenizerHandle, files: Sequence[ScannedFile], dtype: str | None
) -> Iterator[Notice]:
    """Several files can give the same notice."""
    for file in files:
        if handle.info.eos is None and (file.shard or file.layout in STORED):
            lack = f"{handle.name} names no EOS token"
            yield Notice("no-eos", f"{lack}, so endings may not have been checked.")
        if isinstance(file.how, RowFormat):
            yield from _of_layout(file.name, file.how, file.training)
        elif file.shard:
            yield from _of_shard(handle, file.shard, file.how, file.rows, dtype)
    if any(file.is_foreign for file in files):
        yield Notice("foreign-ids", "In foreign ids, only the masks and the lengths were checked.")


def is_too_narrow(handle: TokenizerHandle, shard: Shard) -> bool:
    return handle.info.vocab_size > np.iinfo(shard.dtype).max + 1


def _of_layout(name: str, how: RowFormat, training: Training) -> Iterator[Notice]:
    if how.lacks_field:
        lack = f"its first rows have nothing in the field {how.named_field!r}"
        yield Notice("no-field", f"{name} was read by its usual fields, as {how.layout}: {lack}.")
    if how.layout == "alpaca":
        prompt = "the instruction and its input, without Alpaca's wording"
        yield Notice("alpaca", f"The prompt is {prompt}.")
    if how.layout == "sharegpt":
        renamed = "ShareGPT's speakers were read as roles, and their calls as tool calls"
        yield Notice("speakers", f"{renamed}. TRL would pass on human and gpt as they are.")
    if how.joins_texts:
        yield Notice("texts-joined", "A prompt and its answer were joined as text.")
    if how.joins_texts or how.layout == "text":
        unchecked = "Endings were not checked, nor is an EOS counted that a trainer adds."
        yield Notice("plain-text", unchecked)
    if how.ids.are_chunks and not training.cuts_anywhere:
        yield Notice("chunks", "The rows seem to be equal cuts from a stream, and need not end.")
    if how.ids.labels_are_targets:
        yield Notice("targets", "The labels seem to be targets, as for T5, and were only counted.")


def _of_shard(
    handle: TokenizerHandle, shard: Shard, how: Splitting, rows: int, dtype: str | None
) -> Iterator[Notice]:
    stated, info = np.dtype(shard.dtype), handle.info
    if dtype and np.dtype(DTYPES[dtype]).itemsize != stated.itemsize:
        subject = f"A file that states its type, {stated.name},"
        yield Notice("stated-type", f"{subject} was not read as {dtype}.")
    if is_too_narrow(handle, shard):
        ids = f"all {info.vocab_size:,} ids of {handle.name}"
        yield Notice("narrow-type", f"{stated.name} cannot hold {ids}.")
    if rows > 1 and how.delimiter is not None and (how.comes_first or how.delimiter != info.eos):
        boundary = f"{'starts' if how.comes_first else 'ends'} at the id {how.delimiter}"
        yield Notice("delimiter", f"A document of a shard without an index {boundary}.")
