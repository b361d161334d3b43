"""Open the targets, and hold each beside the model for its checks."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from tokviz.analysis.diff.diffing import SEARCH_SIZE
from tokviz.analysis.verify.remedies import Kind, remedy
from tokviz.analysis.verify.result import Basis, Check, Failure
from tokviz.formats.engines.interpreter import Interpreter
from tokviz.formats.engines.program import Program, ProgramEngine, RefusalError
from tokviz.formats.engines.servers.ollama import Ollama
from tokviz.formats.gguf.header import CONVERT_AGAIN, PREFIX, read_header
from tokviz.loading.display_names import spec_name
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees
from tokviz.loading.isolation import run_isolated
from tokviz.loading.loader import load_tokenizers
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.backend import Backend
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted

T = TypeVar("T")
Opener = Callable[[TokenizerSpec], TokenizerHandle]

_LLAMA_CPP_REFUSES = {
    "mistyped-key": "",
    "unknown-pre-tokenizer": "llama.cpp's build 9222 refuses this file: it does not know the "
    "value of tokenizer.ggml.pre.",
}
"""By the code of a GGUF file's notice, what to say. Empty where the notice says it."""


@dataclass(frozen=True)
class Target:
    """An open target beside the model. One that is no program can be sent to a worker."""

    model: TokenizerHandle
    handle: TokenizerHandle
    kind: Kind
    ignored: Collection[str] = ()

    @property
    def name(self) -> str:
        return self.handle.name

    @property
    def view(self) -> Backend:
        """The model's tokenizer, as it is used on a rendered chat."""
        return as_its_model_sees(self.model).backend

    @property
    def program(self) -> Program | None:
        return self.handle.program

    @property
    def basis(self) -> Basis:
        """What an answer about its ids rests on."""
        spec = self.handle.spec
        return "ran" if spec.is_engine or spec.transformers else "predicted"

    @property
    def is_llama_cpp(self) -> bool:
        return self.kind in (Kind.GGUF, Kind.LLAMA_SERVER)

    def isolated(self, job: Callable[..., T], *arguments: object) -> T:
        """Run `job(self, *arguments)` where the tokenizers may be run."""
        both = [self.model, self.handle]
        return run_isolated(partial(job, self, *arguments), both, SEARCH_SIZE, slow=True)

    def remedy(self, code: str, **values: object) -> str:
        return remedy(code, self.kind, **values)

    def conclude(
        self,
        check: str,
        basis: Basis,
        if_passed: str,
        failures: Sequence[Failure] = (),
        notices: Sequence[Notice] = (),
    ) -> Check:
        about = self.handle.named(notices)
        return Check.of(check, self.name, basis, if_passed, failures, about, self.ignored)


@dataclass(frozen=True)
class Opened:
    """The check `loads`, with the target unless it could not be opened."""

    loads: Check
    target: Target | None = None

    def renamed(self, name: str) -> "Opened":
        target = self.target and replace(self.target, handle=replace(self.target.handle, name=name))
        return Opened(replace(self.loads, target=name), target)


def open_target(
    model: TokenizerHandle, given: TokenizerSpec | TokenizerHandle, open_with: Opener
) -> Opened:
    """Files that cannot be read fail the check. A program that cannot be reached is an error."""
    spec = given if isinstance(given, TokenizerSpec) else given.spec
    if spec.command is not None:
        given = spec = spec.with_vocabulary(model.spec)
    spec.require_current()
    try:
        (handle,) = load_tokenizers([given], open_with=open_with)
    except TokvizError as error:
        if spec.is_engine:
            raise
        is_gguf = str(spec.path).lower().endswith(".gguf")
        return _failed(spec_name(spec), Kind.GGUF if is_gguf else Kind.FOLDER, str(error))
    if isinstance(program := handle.program, Ollama):
        try:
            program.load()
        except RefusalError as error:
            return _failed(
                handle.name, Kind.OLLAMA, f"It cannot load the model: {error.reason}.", "ran"
            )
    elif spec.is_engine:
        handle.backend.encode("a", specials=True)  # A command is not started before its first text.
    if program:
        return _running(model, handle, program, f"It answers: {program.about}.")
    kind = Kind.GGUF if handle.info.format == "gguf" else Kind.FOLDER
    target = Target(model, handle, Kind.ENGINE if spec.is_engine else kind)
    if spec.is_engine:
        return Opened(target.conclude("loads", "ran", "It answers."), target)
    refusals = [
        Failure.of("does-not-load", _LLAMA_CPP_REFUSES[n.code] or n, target.remedy("does-not-load"))
        for n in handle.info.notices
        if kind is Kind.GGUF and n.code in _LLAMA_CPP_REFUSES
    ]
    # Of a file on the Hub, only the header is here.
    if kind is Kind.GGUF and handle.file and not spec.hub_name:
        with confined(spec.roots):
            lacking = read_header(handle.file).whole_size - handle.size
        if lacking > 0:
            cut = f"The file is cut short: its tensors need {counted(lacking, 'more byte')}."
            refusals.append(Failure.of("does-not-load", cut, CONVERT_AGAIN))
    summary = f"Its tokenizer opens, with {counted(handle.info.vocab_size, 'id')}."
    return Opened(target.conclude("loads", target.basis, summary, refusals), target)


def open_transformers(model: TokenizerHandle, python: str | None) -> Opened:
    """Load the model's folder in another interpreter. None stands for the one that runs tokviz."""
    folder = model.spec.path
    if not (folder and folder.is_dir()):
        reason = f"transformers loads a folder, and {model.name} is a file."
        if python is not None:
            raise TokvizError(reason)
        return Opened(Check.skipped("loads", "transformers", reason))
    if python is None and find_spec("transformers") is None:
        step = "Run `pip install transformers`, or name the Python of an environment that has it."
        return Opened(Check.skipped("loads", "transformers", "It is not installed.", step))
    program = Interpreter(sys.executable if python is None else python)
    try:
        summary = f"AutoTokenizer loads the folder as {program.load(folder)}."
    except RefusalError as error:
        program.close()
        reason = f"AutoTokenizer cannot load the folder: {error.reason}."
        return _failed(program.about, Kind.TRANSFORMERS, reason, "ran")
    spec = TokenizerSpec(command=program.name)
    return _running(model, TokenizerHandle(program.about, spec, (), model.info), program, summary)


def ggufs_beside(model: TokenizerHandle) -> list[TokenizerSpec]:
    """List the GGUF files in the model's folder, but for those that are known to hold no tokenizer:
    adapters, projectors, and the later parts of a split model."""

    def may_have_tokenizer(file: Path) -> bool:
        try:
            return read_header(file).get(f"{PREFIX}model", "none") != "none"
        except TokvizError:
            return True

    spec = model.spec.named
    if not (spec.path and spec.path.is_dir()):
        return []
    files = sorted(spec.path.rglob("*.[gG][gG][uU][fF]"))
    with confined(spec.roots):
        found = [f for f in files if not os.path.isdir(f) and may_have_tokenizer(f)]  # noqa: PTH112
    return [TokenizerSpec(file, roots=spec.roots) for file in found]


def _running(
    model: TokenizerHandle, handle: TokenizerHandle, program: Program, summary: str
) -> Opened:
    """Have the model's vocabulary spell a program's ids, without opening the model again."""
    engine = ProgramEngine(program, as_its_model_sees(model).backend)
    target = Target(model, replace(handle.running(engine), info=engine.info), Kind(program.title))
    return Opened(target.conclude("loads", "ran", summary), target)


def _failed(name: str, kind: Kind, reason: str, basis: Basis = "predicted") -> Opened:
    failure = Failure.of("does-not-load", reason, remedy("does-not-load", kind))
    return Opened(Check.of("loads", name, basis, "", [failure]))
