"""Try two views of one tokenizer on a few hundred texts, which is far quicker than a diff."""

from tokviz.analysis.diff.outputs import as_rows, unequal_indices
from tokviz.analysis.diff.probes import general
from tokviz.analysis.diff.shrinking import simplest_first
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.model.backend import Backend


def with_other_ids(one: Backend, other: Backend, with_added: bool = True) -> list[str]:
    """Return those everyday texts to which the two give other ids, the simplest first.

    `with_added` also tries each added token, typed into a text.
    """
    if one is other:
        return []
    texts = general.everyday()
    if with_added:
        added = dict.fromkeys([*_added(one), *_added(other)])
        texts += [f"a {token} b{token}c {token.swapcase()}" for token in added]
    rows = [as_rows(*side.encode_batch(texts, specials=True)) for side in (one, other)]
    return simplest_first(texts[index] for index in unequal_indices(*rows))


def _added(backend: Backend) -> list[str]:
    definition = backend.outline if isinstance(backend, HuggingFace) else backend.definition
    return [*definition.added] if definition else []
