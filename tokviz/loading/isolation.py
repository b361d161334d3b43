"""Use tokenizers from worker processes, as the app and the command line do."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from tokviz.loading.handle import Source, open_cached
from tokviz.loading.names import Address
from tokviz.runtime.pools import QUICK, SLOW

T = TypeVar("T")


def open_isolated(address: Address, slow: bool = False) -> Source:
    job = partial(open_cached, address, address.fingerprint())
    if address.command is not None or address.path is None:
        return job()
    return (SLOW if slow else QUICK).run(job, str(address.path), key=(address,))


def run_isolated(
    job: Callable[[], T],
    sources: Sequence[Source],
    size: int = 0,
    slow: bool = False,
    spread: bool = False,
) -> T:
    """`job` can be pickled, and uses the sources on `size` bytes of text. With `spread`, it
    does not wait for the worker that has them open."""
    if stay_here(sources):
        return job()
    origin = " or ".join(source.origin for source in sources)
    key = None if spread else tuple(source.address for source in sources)
    return (SLOW if slow else QUICK).run(job, origin, size, key)


def stay_here(sources: Sequence[Source]) -> bool:
    """A command is a process of its own already, which only this one may end. And tokenizers
    that Python code holds must be used as they are, whatever became of their files."""
    commands = any(source.address.command is not None for source in sources)
    return commands or all(source.is_open for source in sources)
