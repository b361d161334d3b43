"""Run every check on a model and its targets: the entry point."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from tokviz.analysis.audit.rules import RULES
from tokviz.analysis.audit.training import Training
from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.diff.diffing import SEARCH_SIZE, diff
from tokviz.analysis.diff.result import Allowances, Diff
from tokviz.analysis.lint import rules
from tokviz.analysis.lint.finding import parse_codes
from tokviz.analysis.verify import chat, ids, own, remedies, samples, stop, targets, vocabulary
from tokviz.analysis.verify.adapter import AdapterCheck, check_adapter
from tokviz.analysis.verify.llama_cpp import llama_cpp_of
from tokviz.analysis.verify.result import OF_A_TARGET, OF_THE_MODEL, Check, Verification
from tokviz.analysis.verify.targets import Opened, Opener, Target
from tokviz.corpus.data_files import data_files
from tokviz.corpus.reading import Corpus, Progress
from tokviz.formats.engines.interpreter import Interpreter
from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.loading.isolation import run_isolated
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing

_CODES = [*OF_THE_MODEL, *OF_A_TARGET, *remedies.CODES, *rules.CODES, *RULES]
_SAID_BY_A_CHECK = ("reconstructed", "borrowed-pieces")
_STEPS_PER_CHECK = 1000


def verify(
    model: TokenizerHandle,
    against: Sequence[TokenizerSpec | TokenizerHandle] = (),
    pythons: Sequence[str] = (),
    data: Corpus | None = None,
    training: Training | None = None,
    *,
    ignore: Iterable[str] = (),
    open_with: Opener = open_spec,
    offline: bool = False,
    on_check: Callable[[Check], None] | None = None,
    progress: Progress | None = None,
) -> Verification:
    """Check a model, and each target against it. `on_check` is given each check once it is made.

    With nothing to check `against`, the targets are the GGUF files in the model's folder, and the
    transformers of `pythons` or else of this interpreter. All are opened before any other check.
    With `offline`, the Hub is not asked for an adapter's base.
    """
    ignored = parse_codes(ignore, dict.fromkeys(_CODES))
    if model.spec.is_engine:
        raise TokvizError(
            f"{model.name}: the model comes first, and must be files. Name its folder."
        )
    training = training or Training()
    if data is None and training != Training():
        raise TokvizError("A maximum length and a loss are for training data. Give that too.")
    if data is not None:
        data_files(replace(data))  # A mistyped path is refused before any program is started.

    with ExitStack() as cleanup:
        cleanup.callback(llama_cpp_of.cache_clear)
        given = against or targets.ggufs_beside(model)
        opened = [targets.open_target(model, target, open_with) for target in given]
        interpreters: Sequence[str | None] = pythons if pythons or against else [None]
        for python in interpreters:
            opened.append(targets.open_transformers(model, python))
            if (target := opened[-1].target) and isinstance(target.program, Interpreter):
                cleanup.callback(target.program.close)
        opened = _with_distinct_names(opened, [*map(_place, given), *map(str, interpreters)])

        checks: list[Check] = []
        adapter = check_adapter(model, offline)
        total = 1 + bool(adapter) + bool(data) + len(OF_A_TARGET) * len(opened)

        def advance(done: int = 0, of: int = 1) -> None:
            if progress:
                steps = len(checks) * _STEPS_PER_CHECK + done * _STEPS_PER_CHECK // max(of, 1)
                progress(min(steps, total * _STEPS_PER_CHECK), total * _STEPS_PER_CHECK)

        run = _Run(model, data and replace(data, progress=advance), ignored, adapter)
        advance()
        for check in run.checks(opened, training):
            checks.append(check)
            advance()
            if on_check:
                on_check(check)

    handles = [model, *(one.target.handle for one in opened if one.target)]
    notices = [
        n for h in handles for n in h.named(h.info.notices) if n.code not in _SAID_BY_A_CHECK
    ]
    notices += [notice for check in checks for notice in check.notices]
    names = [str(one.loads.target) for one in opened]
    return Verification(model.name, names, checks, [*dict.fromkeys(notices)])


@dataclass
class _Run:
    """Makes the checks, and works out once what they need of the model."""

    model: TokenizerHandle
    data: Corpus | None
    ignored: Collection[str]
    adapter: AdapterCheck | None

    @cached_property
    def examples(self) -> list[Conversation]:
        return samples.examples(self.model)

    @cached_property
    def own_data(self) -> samples.OwnData:
        return samples.OwnData(self.model, self.data)

    @cached_property
    def endings(self) -> stop.Endings:
        job = partial(stop.endings_of, self.model)
        return run_isolated(job, [self.model], SEARCH_SIZE, slow=True)

    def checks(self, opened: Sequence[Opened], training: Training) -> Iterator[Check]:
        model, ignored = self.model, self.ignored
        makers: dict[str, Callable[[], Check]] = {
            "folder": partial(own.check_folder, model, ignored)
        }
        if self.adapter:
            makers["adapter"] = partial(own.check_of_adapter, self.adapter)
        if self.data is not None:
            makers["data"] = partial(own.check_data, model, self.data, training, ignored)
        yield from self._unless_ignored(None, makers)
        for one in opened:
            name, loads = one.loads.target, one.loads
            if "does-not-load" in ignored and loads.failures:
                loads = Check.skipped("loads", name, f"It is ignored. {loads.summary}")
            yield from self._unless_ignored(name, {"loads": partial(replace, loads)})
            if one.target:
                yield from self._of_target(replace(one.target, ignored=ignored))
            else:
                yield from (Check.skipped(n, name, "It was not loaded.") for n in OF_A_TARGET[1:])

    def _of_target(self, target: Target) -> Iterator[Check]:
        @cache
        def compared() -> Diff | None:
            is_files = not target.handle.spec.is_engine
            return diff(self.model, target.handle, None, Allowances(True)) if is_files else None

        def check_ids() -> Check:
            check = ids.check(target, compared(), self.own_data.texts())
            return replace(check, notices=target.handle.named(_other_differences(compared())))

        def check_chat() -> Check:
            return chat.check(target, compared(), self.examples, self.own_data.conversations())

        makers = {
            "vocabulary": lambda: target.isolated(vocabulary.check),
            "ids": check_ids,
            "chat": check_chat,
            "stop": lambda: target.isolated(stop.check, self.endings),
        }
        return self._unless_ignored(target.name, makers)

    def _unless_ignored(
        self, target: str | None, makers: Mapping[str, Callable[[], Check]]
    ) -> Iterator[Check]:
        for name, make in makers.items():
            yield Check.skipped(name, target, "It is ignored.") if name in self.ignored else make()


def _other_differences(compared: Diff | None) -> list[Notice]:
    """Name what else `diff` found, so that a pass hides nothing."""
    if compared is None or any(map(ids.is_about_ids, compared.causes)):
        return []
    causes = [c.summary for c in compared.causes if not (c.conversation or c.key == "stop_tokens")]
    changes = [change.summary for change in compared.unexercised if not change.ignored]
    notices = [Notice("also-differs", f"No check goes by this: {s}") for s in [*causes, *changes]]
    if compared.not_compared:
        sentence = (
            f"These files differ, and were not compared: {listing(compared.not_compared, 6)}."
        )
        notices.append(Notice("not-compared", sentence))
    return notices


def _place(given: TokenizerSpec | TokenizerHandle) -> str:
    spec = given if isinstance(given, TokenizerSpec) else given.spec
    return str(spec.named.path or "")


def _with_distinct_names(opened: Sequence[Opened], places: Sequence[str]) -> list[Opened]:
    """Add its path to a name that two targets have, or failing that its number."""
    for marks in (places, [str(number + 1) for number in range(len(opened))]):
        counts = Counter(one.loads.target for one in opened)
        opened = [
            one.renamed(f"{one.loads.target} ({mark})")
            if counts[one.loads.target] > 1 and mark
            else one
            for one, mark in zip(opened, marks, strict=True)
        ]
    return [*opened]
