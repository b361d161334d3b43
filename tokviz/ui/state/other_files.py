"""Follow the files of a folder that only a comparison looks at.

A change to one of them must change the verdict, but reopens no tokenizer: it can be a growing log.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tokviz.formats.folder_files import walk
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.inventory import not_compared
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime.files import Stamp, confined


def stamps(specs: Sequence[TokenizerSpec]) -> list[dict[str, Stamp]]:
    """Return the state of each folder's files. Of a file that only one has, the name is enough."""
    found = [*map(_walk, specs)]
    listed = [dict(spec.listed) for spec in specs]
    counts = Counter(
        name for one, more in zip(found, listed, strict=True) for name in {*one, *more}
    )
    return [{name: one[name] if counts[name] > 1 else () for name in one} for one in found]


def renewed(old: TokenizerHandle, new: TokenizerHandle) -> tuple[TokenizerHandle, TokenizerHandle]:
    """Return two handles with the digests of their folders' files as those are now.

    They equal the last ones unless a diff would find something else.
    """
    if old.inventory.stamps is None or new.inventory.stamps is None:
        return old, new
    before, after = (
        replace(replace(h.inventory, stamps=_walk(h.spec)).with_digests(h.spec), stamps=None)
        for h in (old, new)
    )
    differing = tuple(
        (name, name in (before.digests or ()), name in (after.digests or ()))
        for name in not_compared(before, after)
    )
    return (
        replace(old, inventory=before, other_files=differing),
        replace(new, inventory=after, other_files=differing),
    )


def _walk(spec: TokenizerSpec) -> dict[str, Stamp]:
    with confined(spec.roots):
        return walk(spec.path) if spec.path and spec.path.is_dir() else {}
