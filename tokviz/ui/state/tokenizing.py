"""Run the chosen tokenizers over the text, and pack the result for the token view."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tokviz.loading.chosen import ChosenTokenizer, Outcome, inspect_chosen
from tokviz.loading.handle import KEPT_OPEN, TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.loading.rules.yaml_fields import Field
from tokviz.model.text import replace_surrogates
from tokviz.model.tokenization import Tokenization
from tokviz.render.web import token_view
from tokviz.render.web.token_view import Excerpt
from tokviz.runtime.errors import SHOWN_ERRORS
from tokviz.runtime.pools import CORES
from tokviz.runtime.samples import parallel_samples
from tokviz.ui.state.jobs import Job, is_worth_retrying
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State

SLOT = "tokens"

_AT_ONCE = 8000
"""Up to this many characters are tokenized on every keystroke. Of more, an excerpt is."""
_EXCERPT = 3000
_SHORTEST_EXCERPT = 1000
"""The more lanes share the view, the less of the text is in sight."""
_IN_TURN = 700
"""Up to this many characters, the tokenizers run one after another."""

_warmed_up: deque[TokenizerHandle] = deque(maxlen=CORES * KEPT_OPEN)


class Request(NamedTuple):
    """All that the tokens on the Inspect page depend on."""

    text: str
    choices: tuple[tuple[str, ChosenTokenizer], ...]
    """With each one's name in the tokenizer list."""
    specials: bool
    as_yaml: bool

    @classmethod
    def of(cls, state: State, opened: Opened) -> "Request":
        return cls(state.text.value, tuple(opened.ready.items()), state.specials, state.yaml)

    @property
    def is_long(self) -> bool:
        return len(self.text) > _AT_ONCE


@dataclass
class Tokens:
    """The answer to a request. Its dictionaries go by the names in the tokenizer list."""

    results: dict[str, Tokenization]
    fields: dict[str, list[Field]]
    """The YAML scalars."""
    errors: list[str]
    """Why a tokenizer has no result."""
    packed: bytes
    is_worth_retrying: bool
    """Whether one of those errors may not come again."""


def tokenize(
    request: Request, job: Job[Tokens] | None = None, excerpt: Excerpt | None = None
) -> Tokens:
    """Tokenize the request's text. One tokenizer's failure does not hide the others."""
    text, notices = replace_surrogates(request.text)

    def run(choice: ChosenTokenizer) -> Outcome | ValueError:
        if job:
            job.stop_if_abandoned()
        inspect = partial(inspect_chosen, choice, text, request.specials, request.as_yaml)
        try:
            return run_isolated(inspect, [choice.handle], len(text), slow=request.is_long)
        except SHOWN_ERRORS as error:
            return error

    choices = dict(request.choices)
    if len(text) > _IN_TURN:
        with ThreadPoolExecutor(CORES) as pool:
            outcomes = list(pool.map(run, choices.values()))
    else:
        outcomes = [run(choice) for choice in choices.values()]

    results, fields, errors = {}, {}, []
    for name, outcome in zip(choices, outcomes, strict=True):
        if isinstance(outcome, ValueError):
            errors.append(str(outcome))
            continue
        results[name], scalars = outcome
        if scalars is not None:
            fields[name] = scalars
    messages = list(dict.fromkeys([*notices, *errors]))
    packed = token_view.pack(
        list(results.values()), excerpt, messages=messages, keys=list(results), explains=True
    )
    failures = (outcome for outcome in outcomes if isinstance(outcome, ValueError))
    return Tokens(results, fields, errors, packed, any(map(is_worth_retrying, failures)))


def tokenize_excerpt(request: Request, focus: int) -> Tokens:
    """Tokenize about a view's worth around the focus: whole lines, where lines are short."""
    text, size = request.text, max(_EXCERPT // max(len(request.choices), 1), _SHORTEST_EXCERPT)
    start = max(0, focus - size // 2)
    if start:
        start = text.find("\n", start, focus) + 1 or start
    end = text.rfind("\n", start + size * 3 // 4, start + size) + 1 or start + size
    before = text[:start]
    place = Excerpt(len(before.encode(errors="surrogatepass")), before.count("\n") + 1)
    return tokenize(request._replace(text=text[start:end]), excerpt=place)


def warm_up(opened: Opened) -> Job[Tokens] | None:
    """Have the workers for long texts open these tokenizers, unless they did so before."""
    cold = {
        name: choice
        for name, choice in opened.ready.items()
        if not (choice.handle.spec.is_engine or choice.handle in _warmed_up)
    }
    if not cold:
        return None
    _warmed_up.extend(choice.handle for choice in cold.values())
    text = "\n".join(parallel_samples().values())[: 2 * _AT_ONCE]
    return Job(lambda _: tokenize(Request(text, tuple(cold.items()), True, as_yaml=False)))
