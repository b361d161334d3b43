"""How the rows are to be trained on: what the user, or a trainer, says of that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import listing

ALL, ASSISTANT, COMPLETION = LOSSES = ("all", "assistant", "completion")


@dataclass(frozen=True)
class Training:
    max_len: int | None = None
    loss: str | None = None
    """One of `LOSSES`. Without one, the assistant's turns or the completion are assumed."""
    template: str | None = None
    """The source of a chat template, in place of the tokenizer's."""
    variables: Mapping[str, Any] = field(default_factory=dict)
    is_of_trainer: bool = False
    """Whether the rows are a trainer's batches, so that nothing about them is assumed."""
    cut_at: int | None = None
    """The length to which a trainer has already cut its documents."""
    cuts_anywhere: bool = False
    """Whether a trainer's packing lets a document go on in another row."""

    def __post_init__(self) -> None:
        if self.max_len is not None and not 0 < self.max_len < 2**40:
            length = f"The maximum length is {self.max_len}"
            raise TokvizError(f"{length}. Give a positive number of tokens.")
        if self.loss not in (None, *LOSSES):
            raise TokvizError(f"{self.loss}: no such loss. There are {listing(LOSSES)}.")

    @property
    def spares_prompts(self) -> bool:
        return self.loss in (ASSISTANT, COMPLETION)
