"""Run the chosen tokenizers over the text, without ever making the editor wait."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from tokviz.loading.chosen import ChosenTokenizer, Outcome, inspect_chosen
from tokviz.loading.isolation import run_isolated
from tokviz.loading.rules.yaml_fields import Field
from tokviz.model.text import replace_surrogates
from tokviz.model.tokenization import Tokenization
from tokviz.render.web import token_view
from tokviz.render.web.token_view import Excerpt
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.pools import CORES

# Up to this many characters are tokenized on every keystroke; of a longer text, an excerpt is.
_AT_ONCE = 8000
_EXCERPT = 3000
_PATIENCE_SECONDS = 0.25

_BACKGROUND = ThreadPoolExecutor(4)
_SIDE_BY_SIDE = ThreadPoolExecutor(CORES)


class Request(NamedTuple):
    text: str
    choices: tuple[ChosenTokenizer, ...]
    specials: bool
    as_yaml: bool
    view: tuple[object, ...] = ()
    """When this changes, the view takes the state that comes with the request."""


@dataclass
class Analysis:
    results: list[Tokenization] = field(default_factory=list)
    fields: dict[str, list[Field]] = field(default_factory=dict)
    """The YAML scalars, by tokenizer."""
    packed: bytes = b""


class Analyst:
    """One visitor's latest analysis. A long text shows an excerpt until the whole is done."""

    def __init__(self) -> None:
        self.whole: Analysis | None = None
        self._request: Request | None = None
        self._excerpt = Analysis()
        self._finish: Callable[[], Analysis] = Analysis
        self._job: Future[Analysis] | None = None
        self._job_is_current = False
        self._serial = 0

    def request(self, request: Request, focus: int, typed: bool, state: dict[str, Any]) -> None:
        if request == self._request:
            return
        edited = self._request is None or request.text != self._request.text
        self._serial += 1
        extra: dict[str, Any] = {
            "serial": self._serial,
            "typed": typed and edited,
            "explains": True,
        }
        extra["restore"] = {"revision": str(request.view), "state": state}
        if edited:
            extra["focus"] = len(request.text[:focus].encode(errors="replace"))
        self._finish = partial(_analyse, request, None, extra)
        self._job_is_current = False
        if len(request.text) <= _AT_ONCE or request.as_yaml:
            self.whole = self._finish()
        else:
            text, excerpt = _excerpt(request.text, focus)
            self.whole = None
            self._excerpt = _analyse(request._replace(text=text), excerpt, extra)
        self._request = request

    def work(self) -> None:
        """Start or await the whole text. One job at a time, as none can be stopped."""
        if self.whole:
            return
        if not self._job_is_current and (self._job is None or self._job.done()):
            self._job, self._job_is_current = _BACKGROUND.submit(self._finish), True
        assert self._job
        wait([self._job], _PATIENCE_SECONDS)
        if self._job_is_current and self._job.done():
            self.whole, self._job = self._job.result(), None

    @property
    def shown(self) -> Analysis:
        return self.whole or self._excerpt


def _excerpt(text: str, focus: int) -> tuple[str, Excerpt]:
    """Whole lines around the focus, where lines are short."""
    start = max(0, focus - _EXCERPT // 2)
    if start:
        start = text.find("\n", start, focus) + 1 or start
    end = text.rfind("\n", start + _EXCERPT * 3 // 4, start + _EXCERPT) + 1 or start + _EXCERPT
    before = text[:start]
    return text[start:end], Excerpt(len(before.encode(errors="replace")), before.count("\n") + 1)


def _analyse(request: Request, excerpt: Excerpt | None, extra: dict[str, Any]) -> Analysis:
    text, messages = replace_surrogates(request.text)
    run = partial(_run, request._replace(text=text))
    each = _SIDE_BY_SIDE.map if len(text) > _AT_ONCE else map
    results, fields = [], {}
    for outcome in each(run, request.choices):
        if isinstance(outcome, TokvizError):
            messages.append(str(outcome))
            continue
        result, scalars = outcome
        results.append(result)
        if scalars is not None:
            fields[result.name] = scalars
    packed = token_view.pack(results, excerpt, messages=[*dict.fromkeys(messages)], **extra)
    return Analysis(results, fields, packed)


def _run(request: Request, choice: ChosenTokenizer) -> Outcome | TokvizError:
    """An error is returned, so that it does not keep the other tokenizers from showing."""
    job = partial(inspect_chosen, choice, request.text, request.specials, request.as_yaml)
    size = len(request.text)
    try:
        return run_isolated(job, [choice.handle], size, slow=size > _AT_ONCE)
    except TokvizError as error:
        return error
