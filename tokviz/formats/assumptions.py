"""What a tokenizer's files leave open, and what the user makes of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tokviz.runtime.errors import TokvizError

_FLAGS = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}


@dataclass(frozen=True)
class Assumption:
    key: str
    value: str
    reason: str
    """Where the value came from, as a clause: "from tokenizer_config.json"."""
    choices: Sequence[str]
    free: bool
    """Whether values other than the choices are allowed."""


class Assumptions:
    """A format asks for each setting that its main file does not record."""

    def __init__(self, chosen: Mapping[str, str] | None = None) -> None:
        self._chosen = chosen or {}
        self.made: list[Assumption] = []

    def choose(
        self, key: str, default: str, reason: str, choices: Sequence[str], free: bool = False
    ) -> str:
        value = default
        if key in self._chosen:
            value, reason = self._chosen[key], "as chosen"
            if value.strip().lower() in choices:
                value = value.strip().lower()
            elif not free:
                raise TokvizError(f"{key} cannot be {value!r}. It can be {', '.join(choices)}.")
        self.made.append(Assumption(key, value, reason, tuple(choices), free))
        return value

    def flag(self, key: str, default: bool, reason: str) -> bool:
        if (word := self._chosen.get(key, "").strip().lower()) in _FLAGS:
            self._chosen = {**self._chosen, key: "yes" if _FLAGS[word] else "no"}
        return self.choose(key, "yes" if default else "no", reason, ["yes", "no"]) == "yes"


def describe(assumptions: Sequence[Assumption]) -> list[str]:
    """A notice, if there are any."""
    by_reason: dict[str, list[str]] = {}
    for assumption in assumptions:
        value = assumption.value if len(assumption.value) <= 40 else f"{assumption.value[:39]}…"
        by_reason.setdefault(assumption.reason, []).append(f"{assumption.key}={value}")
    groups = "; ".join(f"{', '.join(pairs)} ({reason})" for reason, pairs in by_reason.items())
    return [f"Assumed {groups}. Change that with --assume, or under Options."] if groups else []


def check_used(chosen: Iterable[str], assumptions: Iterable[Assumption]) -> None:
    """A setting that no tokenizer asked for would otherwise be ignored in silence."""
    keys = [*dict.fromkeys(assumption.key for assumption in assumptions)]
    for key in set(chosen).difference(keys):
        offer = f"There are {', '.join(keys)}." if keys else "The files record the whole pipeline."
        raise TokvizError(f"There is no assumption called {key!r} to change. {offer}")
