"""Read a data loader without changing the order of its next epoch, or any random state."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

_PARTS = ("base_dataloader", "batch_sampler", "sampler", "collate_fn", "data_collator", "dataset")
"""The attributes under which torch, accelerate and transformers keep what has a state."""


@contextmanager
def unchanged(data: T) -> Iterator[T]:
    """Afterwards, put back the global generators, and the attributes of a loader and its parts."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        if not isinstance(data, Iterator):  # It is used up, whatever is done here.
            for part in _parts(data, {}):
                for restore in _restorers(part):
                    undo.callback(restore)
        yield data


def _parts(value: Any, found: dict[int, Any]) -> list[Any]:
    if id(value) not in found and isinstance(getattr(value, "__dict__", None), dict):
        found[id(value)] = value
        for name in _PARTS:
            _parts(vars(value).get(name), found)
    return [*found.values()]


def _restorers(part: Any) -> Iterator[Callable[[], object]]:
    """Yield what restores one object. The last is called first."""
    attributes = vars(part)
    yield partial(_set_attributes, part, dict(attributes))
    for value in attributes.values():
        if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
            yield partial(value.setstate, value.getstate())
        elif isinstance(value, np.random.Generator):
            yield partial(setattr, value.bit_generator, "state", value.bit_generator.state)
        elif hasattr(type(value), "get_state") and hasattr(type(value), "set_state"):
            yield partial(value.set_state, value.get_state())  # torch's, or NumPy's older kind.
    if hasattr(type(part), "set_epoch") and hasattr(type(part), "epoch"):
        yield partial(part.set_epoch, part.epoch)  # datasets keeps it in shared memory.
    if "gradient_state" in attributes:
        yield partial(_leave, part)


def _set_attributes(part: Any, saved: dict[str, Any]) -> None:
    for name in vars(part).keys() - saved.keys():
        del vars(part)[name]
    vars(part).update(saved)


def _leave(loader: Any) -> None:
    """Tell accelerate that an epoch which was broken off is over."""
    if loader.gradient_state.active_dataloader is loader:
        loader.end()
