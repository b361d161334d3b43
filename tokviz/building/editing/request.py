"""What an edit is to do."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tokviz.corpus.reading import Corpus
from tokviz.model.text import replace_surrogates
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import quoted

ROLES = ("bos", "eos", "pad")
MOST_NEW_PIECES = 500_000
_LONGEST_TOKEN = 1_000


@dataclass(frozen=True)
class Changes:
    """The part of a request that a worker needs."""

    tokens: Sequence[str] = ()
    specials: Sequence[str] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    """The token for each of the `ROLES` that is to be set."""
    extend: int = 0
    """How many pieces to learn."""
    join_marks: bool = False

    @property
    def learns(self) -> bool:
        return bool(self.extend or self.join_marks)

    @property
    def is_empty(self) -> bool:
        return not (self.tokens or self.specials or self.roles or self.learns)


@dataclass(frozen=True)
class Request:
    changes: Changes = field(default_factory=Changes)
    fix: Collection[str] = ()
    """The codes of the findings to mend."""
    corpus: Corpus | None = None
    keep: Corpus | None = None
    """Text that must keep its ids."""

    def check(self) -> None:
        """Raise an error if it asks for nothing, or cannot be meant as it stands."""
        changes = self.changes
        if not 0 <= changes.extend <= MOST_NEW_PIECES:
            raise TokvizError(f"Extend by 1 to {MOST_NEW_PIECES:,} pieces, not {changes.extend:,}.")
        if changes.learns and not self.corpus:
            raise TokvizError("Extending and joining marks need a corpus. Name one.")
        if self.corpus and not changes.learns:
            raise TokvizError("A corpus is for extending. Ask for at least one new piece.")
        if changes.is_empty and not self.fix:
            raise TokvizError("Name an edit: fixes, a token to add, a role or an extension.")
        for token in (*changes.tokens, *changes.specials, *changes.roles.values()):
            if not 0 < len(token) <= _LONGEST_TOKEN:
                raise TokvizError(f"A token has 1 to {_LONGEST_TOKEN:,} characters.")
            if (valid := replace_surrogates(token)[0]) != token:
                raise TokvizError(f"{quoted(valid)} is not valid Unicode, so it is no token.")
        if both := {*changes.tokens} & {*changes.specials, *changes.roles.values()}:
            raise TokvizError(f"{quoted(min(both))} is named as plain and as special. Choose one.")


def parse_roles(settings: Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    """Read settings such as `eos=</s>`. A role can be in any letter case, and end in `_token`.

    >>> parse_roles(["EOS_token=<a=b>"])
    {'eos': '<a=b>'}
    """
    if isinstance(settings, Mapping):
        settings = [f"{role}={token}" for role, token in settings.items()]
    roles: dict[str, str] = {}
    for setting in settings:
        name, equals, token = setting.partition("=")
        role = name.strip().lower().removesuffix("_token")
        if not equals or role not in ROLES:
            raise TokvizError(
                f"{quoted(setting)} is no role. Write bos=, eos= or pad=, and a token."
            )
        if roles.setdefault(role, token) != token:
            raise TokvizError(f"{role.upper()} is given two tokens. Choose one.")
    return roles
