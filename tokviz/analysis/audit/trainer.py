"""Read what a trainer of transformers or TRL trains on, and how, without importing either."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from tokviz.analysis.audit.id_rows import MASK_FIELDS, is_ids
from tokviz.analysis.audit.layouts import STORED, layout_of
from tokviz.analysis.audit.training import ALL, ASSISTANT, COMPLETION, Training
from tokviz.analysis.chat.strings import is_bookkeeping
from tokviz.corpus.held import HeldRows
from tokviz.corpus.loader_state import unchanged
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice

_SPLITTING = ("wrapped", "bfd_split")
"""TRL's kinds of packing that let a document go on in another row."""


def is_trainer(value: object) -> bool:
    return hasattr(value, "get_train_dataloader")


def tokenizer_of(trainer: Any) -> Any:
    """Return its tokenizer, or that of its processor or of its collator."""
    given = getattr(trainer, "processing_class", None)
    if given is None:
        given = getattr(getattr(trainer, "data_collator", None), "tokenizer", None)
    if given is None:
        raise TokvizError("The trainer has no tokenizer. Give one: audit(tokenizer, trainer).")
    return getattr(given, "tokenizer", given)


def training_of(trainer: Any, stated: Training) -> Training:
    """Add the trainer's settings to those that the user stated, which win."""
    setting = partial(_setting, trainer)
    loss = None
    if hasattr(trainer, "completion_only_loss"):  # It is TRL's SFTTrainer.
        loss = COMPLETION if trainer.completion_only_loss else ALL
        loss = ASSISTANT if setting("assistant_only_loss") else loss
    # TRL can train with a patched template, and a processor has one of its own.
    processor = getattr(trainer, "processing_class", None)
    owners = trainer, processor if hasattr(processor, "tokenizer") else None
    templates = (getattr(owner, "chat_template", None) for owner in owners)
    template = next((source for source in templates if isinstance(source, str)), None)
    cuts_anywhere = bool(setting("packing")) and setting("packing_strategy") in _SPLITTING
    return replace(
        stated,
        loss=stated.loss or loss,
        template=stated.template or template,
        is_of_trainer=True,
        cut_at=None if cuts_anywhere else setting("max_length"),
        cuts_anywhere=cuts_anywhere,
    )


def rows_of(trainer: Any, limit: int | None) -> list[HeldRows]:
    """Return its batches, and its data set if that still has the texts that the ids came from."""
    dataset: Any = getattr(trainer, "train_dataset", None)
    setting = partial(_setting, trainer)
    batches = HeldRows("the trainer's batches", partial(_loader, trainer), limit)
    if (processes := setting("world_size") or 1) > 1:
        share = f"Only this process's share of the data was checked, as one of {processes}."
        batches.notices.append(Notice("one-process", share))
    is_trls = any(base.__module__.startswith("trl.") for base in type(trainer).__mro__)
    is_prepared = is_trls and not getattr(trainer, "_skip_prepare_dataset", False)
    if is_prepared and (length := setting("max_length")) and not setting("packing"):
        # TRL hides the rows that truncation leaves with no trained token.
        if hasattr(dataset, "data"):
            batches.left_out = dataset.data.num_rows - len(dataset)
        else:
            unseen = "TRL removes the rows that its cut leaves untrained, and a stream hides that."
            advice = f"To count them, audit the stream with max_len={length}."
            batches.notices.append(Notice("rows-removed", f"{unseen} {advice}"))

    if _has_more_than_ids(dataset):
        opened = partial(unchanged, dataset)
        return [batches, HeldRows("the trainer's data set", opened, limit, only_columns=True)]
    unchecked = "The trainer holds no texts beside its ids, so text that was dropped"
    unchecked += ", or cut off between two turns," * bool(setting("max_length"))
    advice = "To check that, audit the data set that they were made from."
    batches.notices.append(Notice("no-texts", f"{unchecked} was not looked for. {advice}"))
    return [batches]


def _has_more_than_ids(dataset: Any) -> bool:
    """Tell whether its first row has ids, and also a text or a mask that batches would lack."""
    if not hasattr(dataset, "__getitem__") or not (
        hasattr(dataset, "features") or hasattr(dataset, "__len__")
    ):
        return False  # Looking at it could use up a row.
    with closing(
        HeldRows("the trainer's data set", partial(unchanged, dataset), 1).batches()
    ) as rows:
        row = next((batch.rows[0] for batch in rows), None)
    if not isinstance(row, dict) or layout_of(row, None) not in STORED:
        return False
    others = [name for name in row if name in MASK_FIELDS or isinstance(row[name], str | list)]
    return any(
        name in MASK_FIELDS or not (is_bookkeeping(name) or is_ids(row[name])) for name in others
    )


def _setting(trainer: Any, name: str) -> Any:
    return getattr(getattr(trainer, "args", None), name, None)


@contextmanager
def _loader(trainer: Any) -> Iterator[Any]:
    """Make a data loader of its own, of which the trainer's accelerator keeps no trace."""
    known = getattr(getattr(trainer, "accelerator", None), "_dataloaders", [])
    count = len(known)
    with unchanged(trainer):
        try:
            with unchanged(trainer.get_train_dataloader()) as loader:
                yield loader
        finally:
            del known[count:]
