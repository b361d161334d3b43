"""Use tokenizers from worker processes, as the app and the command line do."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from tokviz.loading.handle import TokenizerHandle, open_cached
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime.pools import QUICK, SLOW

T = TypeVar("T")


def open_isolated(spec: TokenizerSpec, slow: bool = False) -> TokenizerHandle:
    job = partial(open_cached, spec, spec.file_stamps())
    if spec.command is not None or spec.path is None:
        return job()
    return (SLOW if slow else QUICK).run(job, str(spec.path), key=(spec,))


def run_isolated(
    job: Callable[[], T],
    handles: Sequence[TokenizerHandle],
    size: int = 0,
    slow: bool = False,
    spread: bool = False,
) -> T:
    """`job` can be pickled, and uses the sources on `size` bytes of text. With `spread`, it
    does not wait for the worker that has them open."""
    if must_run_here(handles):
        return job()
    origin = " or ".join(handle.origin for handle in handles)
    key = None if spread else tuple(handle.spec for handle in handles)
    return (SLOW if slow else QUICK).run(job, origin, size, key)


def must_run_here(handles: Sequence[TokenizerHandle]) -> bool:
    """A command is a process of its own already, which only this one may end. And tokenizers
    that Python code holds must be used as they are, whatever became of their files."""
    commands = any(handle.spec.command is not None for handle in handles)
    return commands or all(handle.is_open for handle in handles)
