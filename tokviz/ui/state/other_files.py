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


def renewed(*handles: TokenizerHandle) -> list[TokenizerHandle]:
    """Return handles with the digests of their folders' files as those are now.

    They equal the last ones unless a diff of the first with another would find something else.
    """
    folders = [handle for handle in handles if handle.inventory.stamps is not None]
    if len(folders) < 2 or folders[0] is not handles[0]:
        return [*handles]
    first, *others = inventories = [
        replace(replace(h.inventory, stamps=_walk(h.spec)).with_digests(h.spec), stamps=None)
        for h in folders
    ]
    differing = tuple(
        (number, name, name in (first.digests or ()), name in (other.digests or ()))
        for number, other in enumerate(others)
        for name in not_compared(first, other)
    )
    fresh = iter(inventories)
    return [
        h
        if h.inventory.stamps is None
        else replace(h, inventory=next(fresh), other_files=differing)
        for h in handles
    ]


def _walk(spec: TokenizerSpec) -> dict[str, Stamp]:
    with confined(spec.roots):
        return walk(spec.path) if spec.path and spec.path.is_dir() else {}
