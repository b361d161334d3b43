"""Open a spec. The result is a handle, which can be sent to a worker process."""

import gc
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokviz.formats.assumptions import Assumption, Assumptions, assumption_notices
from tokviz.formats.control_tokens import with_control_tokens
from tokviz.formats.detect import CUSTOMARY_NAMES, STAND_INS, tokenizer_files
from tokviz.formats.engines.auto_tokenizer import open_auto_tokenizer
from tokviz.formats.engines.command import open_command
from tokviz.formats.engines.program import Program, ProgramEngine
from tokviz.formats.flavor import Flavor, read_meta
from tokviz.formats.opening import open_file, why_no_tokenizer
from tokviz.formats.raw_bytes import RawBytes
from tokviz.loading.adapters import base_notice
from tokviz.loading.display_names import spec_name
from tokviz.loading.inventory import Inventory
from tokviz.loading.spec import TokenizerSpec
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
    """The main file that was read. As a name, it gives that file's own ids."""
    size: int = 0
    """That file's size in bytes."""
    assumptions: tuple[Assumption, ...] = ()
    file_info: TokenizerInfo | None = field(default=None, compare=False)
    """The `info` of its file alone, if its folder's config files make another tokenizer of that."""
    as_file: bool = False
    """Whether it stands for that file. Only `file_view` sets this."""
    inventory: Inventory = field(default=Inventory(), compare=False)
    other_files: object = None
    """Tells apart handles whose inventories were renewed, for caches. `renewed` sets it."""
    _backend: Backend | None = field(default=None, compare=False)

    @property
    def backend(self) -> Backend:
        """Return the backend, opening it in this process if need be."""
        named = self._named_backend()
        return (named.in_file or named) if self.as_file else named

    def _named_backend(self) -> Backend:
        if self._backend:
            return self._backend
        reopened = open_cached(self.spec, self.file_stamps)
        if reopened.size != self.size:
            raise self.changed_error()
        return reopened.backend

    def running(self, backend: Backend) -> "TokenizerHandle":
        """Return a handle with this one's name and `info` for another backend, in this process."""
        return replace(self, _backend=backend, file_info=None, as_file=False)

    @property
    def is_open(self) -> bool:
        """Tell whether it still holds its backend, which it does until it is pickled."""
        return self._backend is not None

    @property
    def program(self) -> Program | None:
        """Return the server, or the other running program, that it stands for."""
        engine = self.backend if self.spec.is_engine else None
        return engine.program if isinstance(engine, ProgramEngine) else None

    @property
    def origin(self) -> str:
        """Return what to call it in an error message: its file, or else its name."""
        return str(self.file or self.name)

    def changed_error(self) -> TransientError:
        return TransientError(f"{self.origin}: it changed after it was opened. Try again.")

    def named(self, notices: Iterable[Notice]) -> list[Notice]:
        """Put the tokenizer's name before each notice, for a result that covers several."""
        return [notice.about(self.name) for notice in notices]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_backend": None}


def file_view(handle: TokenizerHandle) -> TokenizerHandle:
    """Return the handle of a folder's own file, as servers and converters read it.

    It has the same name and config files, and nothing is opened. If the folder changes nothing
    about its file, or a file was named, it is the handle itself.
    """
    if handle.file_info is None:
        return handle
    info = replace(handle.file_info, notices=handle.info.notices)
    return replace(handle, info=info, file_info=None, as_file=True)


def as_its_model_sees(handle: TokenizerHandle) -> TokenizerHandle:
    """Return a handle for rendered chats and training data, for use in this process.

    It gives the ids of the tokenizer's name, even after `file_view`. It neither truncates nor pads,
    and it matches control tokens in a text.
    """
    return handle.running(_with_control_tokens(handle._named_backend()))


_with_control_tokens = lru_cache(maxsize=KEPT_OPEN)(with_control_tokens)


@lru_cache(maxsize=KEPT_OPEN)
def open_cached(spec: TokenizerSpec, file_stamps: tuple[object, ...]) -> TokenizerHandle:
    """Open a spec, unless this process has it open for the same state of its files."""
    with workers.time_limit(workers.LOADING_SIZE):
        # Only the collector frees a closed backend, and it cannot tell how large one is.
        if open_cached.cache_info().misses % KEPT_OPEN == 0:
            gc.collect()
        return open_spec(spec)


def open_spec(spec: TokenizerSpec) -> TokenizerHandle:
    """Open a spec in this process. The notices say which file was read, and what was assumed."""
    file_stamps = spec.file_stamps()
    assume = Assumptions(dict(spec.known + spec.assume))
    with confined(spec.roots):
        name, file, backend = _open_backend(spec, assume)
    certain = dict(spec.known).keys() - dict(spec.assume).keys()
    assume.made = [made for made in assume.made if made.key not in certain]

    notices = [Notice("cached-copy", spec.doubt.notice)] if spec.doubt and spec.doubt.notice else []
    notices += [base_notice(spec)] if spec.adapter else []
    if file and spec.path and spec.path.is_dir() and not backend.info.flavor:
        read = {file.name, *backend.info.other_files, *CUSTOMARY_NAMES, *STAND_INS}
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
        file_info=backend.in_file.info if backend.in_file else None,
        inventory=Inventory.of(spec, file, backend),
        _backend=backend,
    )


def _open_backend(spec: TokenizerSpec, assume: Assumptions) -> tuple[str, Path | None, Backend]:
    """Return the tokenizer's name, the file that was read, and the backend.

    This is where a name gets its ids: a file its library's, a model's folder `AutoTokenizer`'s.
    """
    name, path = spec_name(spec), spec.path
    if spec.is_engine:
        lender = None
        if spec.vocabulary:
            vocabulary = open_spec(spec.vocabulary)
            assume.made += vocabulary.assumptions
            lender = vocabulary.name, vocabulary.backend
        if spec.server:
            from tokviz.formats.engines.servers.recognizing import connect  # Loads urllib3.

            return name, None, ProgramEngine.borrowing(connect(spec.server), lender)
        return name, None, open_command(str(spec.command), lender)
    if path is None:
        return name, None, RawBytes()
    if spec.transformers:
        backend = open_auto_tokenizer(path, lambda: open_spec(TokenizerSpec(path)).backend)
        return name, None, backend
    if not path.is_dir():
        return name, path, open_file(path, assume)
    if meta := read_meta(path):
        return meta.name, meta.model_file, Flavor(meta, open_file(meta.model_file, assume))
    if files := tokenizer_files(path):
        return name, files[0], open_file(files[0], assume, as_folder=True, hub_name=spec.hub_name)
    raise TokvizError(f"{path}: no tokenizer in this directory. {why_no_tokenizer(path)}")
