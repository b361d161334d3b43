"""Read what a trainer of transformers or TRL trains on, and how, without importing either."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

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
    # After truncation, TRL hides the rows that are left with no trained token.
    is_prepared = not getattr(trainer, "_skip_prepare_dataset", True)
    if (
        is_prepared
        and setting("max_length")
        and not setting("packing")
        and hasattr(dataset, "data")
    ):
        batches.left_out = dataset.data.num_rows - len(dataset)

    features = getattr(dataset, "features", None) or {}
    texts = [n for n, f in features.items() if not is_bookkeeping(n) and _holds_text(f)]
    if "input_ids" in features and texts:
        opened = partial(unchanged, dataset)
        return [batches, HeldRows("the trainer's data set", opened, limit, only_columns=True)]
    unchecked = "The trainer no longer has the rows' texts, so none was looked for in the tokens."
    batches.notices.append(Notice("no-texts", f"{unchecked} To check that, audit the data set."))
    return [batches]


def _setting(trainer: Any, name: str) -> Any:
    return getattr(getattr(trainer, "args", None), name, None)


def _holds_text(feature: Any) -> bool:
    kind = str(feature)
    return "string" in kind or "Json" in kind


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
