"""A tokenizer with the options chosen in the app. It is here so that workers need no Streamlit."""

from functools import partial
from typing import NamedTuple

from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.rules import long_values
from tokviz.loading.rules.yaml_fields import Field, inspect_yaml
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.tokenization import Tokenization

Outcome = tuple[Tokenization, list[Field] | None]
"""The tokens, and the scalars if the text was read as YAML."""


class ChosenTokenizer(NamedTuple):
    """A tokenizer, and the arguments with which to call its `inspect`."""

    handle: TokenizerHandle
    bos: bool
    eos: bool
    preprocess: str | None
    max_len: int | None

    @property
    def options(self) -> list[str]:
        """The names of the options that are set, other than the assumptions."""
        limit = f"at most {self.max_len:,} tokens" if self.max_len else None
        return [*filter(None, ["BOS" * self.bos, "EOS" * self.eos, self.preprocess, limit])]


def inspect_chosen(choice: ChosenTokenizer, text: str, specials: bool, as_yaml: bool) -> Outcome:
    """Inspect a text with the chosen options; as YAML if asked, and if the vocabulary allows it."""
    inspect = partial(
        Tokenizer(choice.handle).inspect,
        bos=choice.bos,
        eos=choice.eos,
        specials=specials,
        preprocess=choice.preprocess,
        max_len=choice.max_len,
    )
    if as_yaml and not missing_for_yaml(choice.handle):
        return inspect_yaml(text, inspect)
    return inspect(text), None


def missing_for_yaml(handle: TokenizerHandle) -> list[str]:
    """List the tokens that the long-value rule needs and this vocabulary lacks."""
    return long_values.missing_tokens(handle.backend)
