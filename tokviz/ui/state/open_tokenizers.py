"""Open a visitor's tokenizers in the background, name them, and notice when their files change."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tokviz.loading.chosen import ChosenTokenizer
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import open_isolated
from tokviz.loading.loader import load_tokenizers, with_unique_names
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime.errors import SHOWN_ERRORS, TokvizError, TransientError
from tokviz.ui.state.jobs import Job
from tokviz.ui.state.state import State
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.state.uploads import Uploads

_KEPT_HANDLES = 64
_PAGES_WITH_VERDICTS = ("regressions", "lint", "data", "verify", "edit")


@dataclass
class Opened:
    """How far some tokenizers have got. Each is in one of the three, by its name in the list."""

    ready: dict[str, ChosenTokenizer] = field(default_factory=dict)
    failed: dict[str, TokvizError | TransientError] = field(default_factory=dict)
    loading: dict[str, Job[Any]] = field(default_factory=dict)

    @property
    def handles(self) -> dict[str, TokenizerHandle]:
        return {name: choice.handle for name, choice in self.ready.items()}


class _Attempt(NamedTuple):
    job: Job[TokenizerHandle]
    file_stamps: tuple[object, ...]


class OpenTokenizers:
    def __init__(
        self, tokenizer_list: TokenizerList, uploads: Uploads, on_done: Callable[[], None]
    ) -> None:
        self._list = tokenizer_list
        self._uploads = uploads
        self._on_done = on_done
        self._attempts: dict[tuple[str, TokenizerSpec | None], _Attempt] = {}
        self._hub_checks: dict[str, Job[None]] = {}
        self._by_title: dict[str, dict[str, TokenizerHandle]] = {}
        """Each tokenizer that this visitor has opened, by its handle's name and then its own."""
        self._lock = threading.RLock()

    def get(self, state: State, names: Iterable[str]) -> Opened:
        """Return these tokenizers with the state's options. Start to open any that is not open.

        A page with a verdict gets a Hub model only once its copy is known to be whole and current.
        """
        opened, handles = Opened(), {}
        has_verdict = state.page in _PAGES_WITH_VERDICTS
        with self._lock:
            for name in names:
                check = self._unpassed_hub_check(name) if has_verdict else None
                job: Job[Any] = check or self._attempt(name, self._spec(state, name)).job
                if not job.done():
                    opened.loading[name] = job
                elif isinstance(error := job.exception(), SHOWN_ERRORS):
                    opened.failed[name] = error
                elif job is check and not error:  # It has passed just now.
                    opened.loading[name] = job
                elif has_verdict and (doubt := job.result().spec.doubt) and doubt.error:
                    opened.failed[name] = TransientError(doubt.error)
                else:
                    handles[name] = job.result()
                    upload = self._uploads.find(name)
                    if (upload and upload.title) or self._list.has_namesake(name):
                        handles[name] = replace(handles[name], name=self._list.label(name))
                    self._by_title.setdefault(handles[name].name, {})[name] = handles[name]
            for name, handle in handles.items():
                options = state.options_of(name)
                opened.ready[name] = ChosenTokenizer(
                    replace(handle, name=self._title(name, handle)),
                    options.bos and handle.info.bos is not None,
                    options.eos and handle.info.eos is not None,
                    options.preprocess or None,
                    options.max_len or None,
                )
        return opened

    def forget_changed(self, state: State, names: Iterable[str]) -> bool:
        """Forget those of these tokenizers whose files have changed. Tell whether any had."""
        changed = False
        for name in names:
            if self._list.unpack_if_changed(name) or self._list.follow_if_changed(name):
                self.forget_missing()
                self._hub_checks.pop(name, None)
                changed = True
            spec = self._spec(state, name)
            attempt = self._attempts.get((name, spec))
            if spec and attempt and spec.file_stamps() != attempt.file_stamps:
                with self._lock:
                    self._attempts.pop((name, spec), None)
                changed = True
        return changed

    def forget_missing(self) -> None:
        """Look again for the tokenizers that were not found."""
        with self._lock:
            self._attempts = {key: tried for key, tried in self._attempts.items() if key[1]}

    def forget_failures(self) -> None:
        """Open again the tokenizers whose failure is worth retrying, and ask the Hub again."""
        with self._lock:
            self._hub_checks = {n: job for n, job in self._hub_checks.items() if not job.done()}
            attempts = self._attempts.items()
            self._attempts = {key: one for key, one in attempts if not one.job.is_worth_retrying}

    def _unpassed_hub_check(self, name: str) -> Job[None] | None:
        """Return the job that makes a Hub model's copy current, while it runs or if it failed."""
        if name not in self._hub_checks and self._list.is_hub_copy(name):
            self._hub_checks[name] = Job(lambda _: self._list.make_current(name))
            self._hub_checks[name].add_done_callback(lambda _: self._on_done())
        job = self._hub_checks.get(name)
        return job if job and (not job.done() or job.exception()) else None

    def _spec(self, state: State, name: str) -> TokenizerSpec | None:
        specs = self._list.specs
        if (spec := specs.get(name)) is None:
            return None
        if not spec.is_engine:
            return spec.with_assumptions(state.options_of(name).assume)
        if name in state.engine_vocabularies:
            return spec.with_vocabulary(specs.get(state.engine_vocabularies[name] or ""))
        return spec.with_vocabulary(self._list.default_vocabulary())

    def _attempt(self, name: str, spec: TokenizerSpec | None) -> _Attempt:
        if (name, spec) not in self._attempts:
            file_stamps = spec.file_stamps() if spec else ()

            def work(_: object) -> TokenizerHandle:
                listed = name if spec else self._list.add_linked(name)  # This replaces `specs`.
                return open_handle(spec or self._list.specs[listed])

            if len(self._attempts) >= _KEPT_HANDLES:
                del self._attempts[next(iter(self._attempts))]
            self._attempts[name, spec] = _Attempt(Job(work), file_stamps)
            self._attempts[name, spec].job.add_done_callback(lambda _: self._on_done())
        return self._attempts[name, spec]

    def _title(self, name: str, handle: TokenizerHandle) -> str:
        """Name a tokenizer apart from all others that the visitor has opened, on any page."""
        namesakes = self._by_title[handle.name]
        if len(namesakes) == 1:
            return handle.name
        names = [other for other in self._list.specs if other in namesakes or other == name]
        shorten = self._uploads.without_temporary_folder
        handles = [namesakes[other] for other in names]
        handles = [replace(h, file=h.file and Path("/", shorten(str(h.file)))) for h in handles]
        titles = dict(zip(names, with_unique_names(handles), strict=True))
        return titles.get(name, handle).name


def open_handle(spec: TokenizerSpec) -> TokenizerHandle:
    """Open a spec in a worker, unless some visitor has opened the same files in the same way."""
    opening = _open.__wrapped__ if spec.server else _open  # A server may have been restarted.
    return opening(spec, spec.file_stamps())


@lru_cache(maxsize=_KEPT_HANDLES)
def _open(spec: TokenizerSpec, _stamps: tuple[object, ...]) -> TokenizerHandle:
    return load_tokenizers([spec], open_with=open_isolated, or_cached=True)[0]
