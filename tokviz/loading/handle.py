"""Open a spec. The result is a handle, which can be sent to a worker process."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokviz.formats.assumptions import Assumption, Assumptions, assumption_notices
from tokviz.formats.auto.model_view import model_view
from tokviz.formats.detect import CUSTOMARY_NAMES, FOR_TRANSFORMERS, tokenizer_files
from tokviz.formats.engines.auto_tokenizer import open_auto_tokenizer
from tokviz.formats.engines.command import open_command
from tokviz.formats.flavor import Flavor, read_meta
from tokviz.formats.opening import open_file, why_no_tokenizer
from tokviz.formats.raw_bytes import RawBytes
from tokviz.loading.display_names import command_name, short_name
from tokviz.loading.spec import BYTES, TRANSFORMERS, TokenizerSpec
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError, TransientError
from tokviz.runtime.files import confined
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing

KEPT_OPEN = 8
"""How many tokenizers a process keeps open for the handles that it is sent."""


@dataclass(frozen=True)
class TokenizerHandle:
    """A tokenizer that has been opened. Analyses take one of these.

    It is pickled without its backend, and opens that again in the process that needs it. So the
    app can hold a handle and show its `info` without ever running the native library itself.
    """

    name: str
    spec: TokenizerSpec
    file_stamps: tuple[object, ...]
    """The state of its files when it was opened."""
    info: TokenizerInfo = field(compare=False)
    file: Path | None = None
    """The main file that was read."""
    size: int = 0
    """That file's size in bytes."""
    assumptions: tuple[Assumption, ...] = ()
    _backend: Backend | None = field(default=None, compare=False)

    @property
    def backend(self) -> Backend:
        """Return the backend, opening it in this process if need be."""
        if self._backend:
            return self._backend
        reopened = open_cached(self.spec, self.file_stamps)
        if reopened.size != self.size:
            raise self.changed_error()
        return reopened.backend

    @property
    def is_open(self) -> bool:
        """Tell whether it still holds its backend, which it does until it is pickled."""
        return self._backend is not None

    @property
    def origin(self) -> str:
        """Return what to call it in an error message: its file, or else its name."""
        return str(self.file or self.name)

    def changed_error(self) -> TransientError:
        return TransientError(f"{self.origin}: it changed after it was opened. Try again.")

    def named(self, notices: Iterable[str]) -> list[str]:
        """Put the tokenizer's name before each notice, for a result that covers several."""
        return [f"{self.name}: {notice}" for notice in notices]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_backend": None}


def file_view(handle: TokenizerHandle) -> TokenizerHandle:
    """Return the handle whose backend is the tokenizer's file, with its config files beside it."""
    return handle


def as_its_model_sees(handle: TokenizerHandle) -> TokenizerHandle:
    """Return a handle that encodes as `AutoTokenizer` does. It is for use in this process."""
    return replace(handle, _backend=_model_view(handle.backend))


@lru_cache(maxsize=KEPT_OPEN)
def _model_view(backend: Backend) -> Backend:
    return model_view(backend, backend.config_files)


@lru_cache(maxsize=KEPT_OPEN)
def open_cached(spec: TokenizerSpec, file_stamps: tuple[object, ...]) -> TokenizerHandle:
    """Open a spec, unless this process has it open for the same state of its files."""
    with workers.time_limit(workers.LOADING_SIZE):
        return open_spec(spec)


def open_spec(spec: TokenizerSpec) -> TokenizerHandle:
    """Open a spec in this process. The notices say which file was read, and what was assumed."""
    file_stamps = spec.file_stamps()
    assume = Assumptions(dict(spec.known + spec.assume))
    with confined(spec.roots):
        name, file, backend = _open_backend(spec, assume)
    certain = dict(spec.known).keys() - dict(spec.assume).keys()
    assume.made = [made for made in assume.made if made.key not in certain]

    notices = []
    if file and spec.path and spec.path.is_dir() and not backend.info.flavor:
        read = {file.name, *backend.info.other_files, *CUSTOMARY_NAMES, FOR_TRANSFORMERS}
        if others := [f.name for f in tokenizer_files(spec.path) if f.name not in read]:
            sentence = f"Read {file.name}. The directory also holds {listing(others, 6)}."
            notices.append(Notice("other-tokenizers", sentence))
    notices = [*notices, *assumption_notices(assume.made), *backend.info.notices]
    return TokenizerHandle(
        name,
        spec,
        file_stamps,
        info=replace(backend.info, notices=notices),
        file=file,
        size=file.stat().st_size if file else 0,
        assumptions=tuple(assume.made),
        _backend=backend,
    )


def _rebuilt(backend: Backend) -> Backend:
    view, info = model_view(backend, backend.config_files), backend.info
    view.config_files = backend.config_files
    view.info = replace(
        view.info,
        **{
            key: getattr(info, key)
            for key in ("bos", "eos", "pad", "chat_templates", "named_tokens")
        },
        notices=info.notices,
    )
    return view


def _open_backend(spec: TokenizerSpec, assume: Assumptions) -> tuple[str, Path | None, Backend]:
    """Return the tokenizer's name, the file that was read, and the backend."""
    path = spec.path
    if spec.command is not None:
        lender = None
        if spec.vocabulary:
            vocabulary = open_spec(spec.vocabulary)
            assume.made += vocabulary.assumptions
            lender = vocabulary.name, vocabulary.backend
        return command_name(spec.command), None, open_command(spec.command, lender)
    if path is None:
        return BYTES, None, RawBytes()
    if spec.transformers:
        backend = open_auto_tokenizer(path, lambda: open_spec(TokenizerSpec(path)).backend)
        return TRANSFORMERS + short_name(path), None, backend
    if not path.is_dir():
        return short_name(path), path, open_file(path, assume)
    if meta := read_meta(path):
        return meta.name, meta.model_file, Flavor(meta, open_file(meta.model_file, assume))
    if files := tokenizer_files(path):
        backend = open_file(files[0], assume, as_folder=True)
        return short_name(path), files[0], _rebuilt(backend) if spec.as_model else backend
    raise TokvizError(f"{path}: no tokenizer in this directory. {why_no_tokenizer(path)}")
