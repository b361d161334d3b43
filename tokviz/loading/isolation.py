"""Run tokenizers in worker processes, where a native library's crash or hang is only an error."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from tokviz.loading.handle import TokenizerHandle, open_cached, open_spec
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime.pools import QUICK, SLOW
from tokviz.runtime.workers import Pool

T = TypeVar("T")


def open_isolated(spec: TokenizerSpec, slow: bool = False) -> TokenizerHandle:
    """Open a spec in a worker, of the `slow` pool if so asked. The handle holds no backend.

    `bytes` and engines are opened in this process. A server is asked anew each time.
    """
    if spec.server:
        return open_spec(spec)
    job = partial(open_cached, spec, spec.file_stamps())
    if spec.path is None:
        return job()
    return (SLOW if slow else QUICK).run(job, str(spec.path), key=(spec,))


def run_isolated(
    job: Callable[[], T],
    handles: Sequence[TokenizerHandle],
    size: int = 0,
    slow: bool = False,
    spread: bool = False,
    pool: Pool | None = None,
) -> T:
    """Run a job that uses these tokenizers in a worker, and return its result.

    The job must be picklable. Its time limit grows with `size`, the bytes of text that it handles.
    It goes to the worker that has the tokenizers open, unless `spread` lets it take any.
    That is one of the `pool`, by default the quick or the `slow` one.
    """
    if must_run_here(handles):
        return job()
    origin = " or ".join(handle.origin for handle in handles)
    key = None if spread else tuple(handle.spec for handle in handles)
    return (pool or (SLOW if slow else QUICK)).run(job, origin, size, key)


def must_run_here(handles: Sequence[TokenizerHandle]) -> bool:
    """Tell whether a job on these tokenizers has to run in this process.

    An engine is a process already, and only this one may end it or keep connections to it. And
    tokenizers that Python code holds must be used as they are, whatever became of their files.
    """
    has_engine = any(handle.spec.is_engine for handle in handles)
    return has_engine or all(handle.is_open for handle in handles)
