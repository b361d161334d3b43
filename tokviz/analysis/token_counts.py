"""Count the tokens of whole texts, such as files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.text import replace_surrogates
from tokviz.runtime.errors import native_errors
from tokviz.runtime.notices import Notice


@dataclass(frozen=True)
class TokenCounts:
    """How many tokens each file has in one tokenizer."""

    tokenizer: str
    files: Sequence[tuple[str, int]]
    notices: Sequence[Notice]

    @property
    def tokens(self) -> int:
        """The sum over the files."""
        return sum(tokens for _, tokens in self.files)

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `tokviz count --json`, but for its version."""
        files = [{"file": file, "tokens": tokens} for file, tokens in self.files]
        return vars(self) | {"files": files, "tokens": self.tokens}


def count_tokens(handle: TokenizerHandle, texts: Iterable[tuple[str, str]]) -> TokenCounts:
    """Count each text whole, without the template's tokens, truncation or padding.

    `texts` gives a file's name and its text. They are taken one at a time.
    """
    files, notices = [], list(handle.info.notices)
    for file, raw in texts:
        text, replaced = replace_surrogates(raw)
        notices += [notice.about(file) for notice in replaced]
        job = partial(_count, handle, file, text)
        files.append((file, run_isolated(job, [handle], len(text.encode()), slow=True)))
    return TokenCounts(handle.name, files, notices)


def _count(handle: TokenizerHandle, file: str, text: str) -> int:
    with native_errors(f"{handle.origin}: the tokenizer failed on {file}"):
        return len(handle.backend.unlimited.encode(text, specials=False))
