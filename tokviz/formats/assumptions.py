"""Settings that a tokenizer's files do not record, and the values that tokviz takes for them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice, Option

_FLAGS = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}


@dataclass(frozen=True)
class Assumption:
    """A setting that the files do not record, with the value that was taken."""

    key: str
    value: str
    reason: str
    """Where the value came from, as a clause: "from tokenizer_config.json"."""
    choices: Sequence[str]
    free: bool
    """Whether values other than the choices are allowed."""


class Assumptions:
    """Answers a format's questions with the user's choice or a default, and lists the answers."""

    def __init__(self, chosen: Mapping[str, str] | None = None) -> None:
        self._chosen = chosen or {}
        self.made: list[Assumption] = []

    def choose(
        self, key: str, default: str, reason: str, choices: Sequence[str], free: bool = False
    ) -> str:
        """Return the user's value for a setting, or else the default, for which `reason` is given.

        The value must be one of the `choices`, unless the setting is `free`.
        """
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
        """Do what `choose` does, for a setting that is yes or no."""
        if (word := self._chosen.get(key, "").strip().lower()) in _FLAGS:
            self._chosen = {**self._chosen, key: "yes" if _FLAGS[word] else "no"}
        return self.choose(key, "yes" if default else "no", reason, ["yes", "no"]) == "yes"


def normalized_key(key: str) -> str:
    """Spell a key as the formats do: `Strip_Accents` is `strip-accents`."""
    return key.strip().lower().replace("_", "-")


def assumption_notices(assumptions: Sequence[Assumption]) -> list[Notice]:
    """Return one notice that lists the assumptions by their reasons, or none if there are none."""
    by_reason: dict[str, list[str]] = {}
    for assumption in assumptions:
        value = assumption.value if len(assumption.value) <= 40 else f"{assumption.value[:39]}…"
        by_reason.setdefault(assumption.reason, []).append(f"{assumption.key}={value}")
    groups = "; ".join(f"{', '.join(pairs)} ({reason})" for reason, pairs in by_reason.items())
    return [Notice("assumed", f"Assumed {groups}.", Option.ASSUME)] if groups else []


def check_used(chosen: Iterable[str], assumptions: Iterable[Assumption]) -> None:
    """Refuse a key that no tokenizer asked for, which would otherwise be ignored in silence."""
    keys = [*dict.fromkeys(assumption.key for assumption in assumptions)]
    if unused := [key for key in map(normalized_key, chosen) if key not in keys]:
        offer = f"There are {', '.join(keys)}." if keys else "The files record the whole pipeline."
        raise TokvizError(f"There is no assumption called {unused[0]!r} to change. {offer}")
