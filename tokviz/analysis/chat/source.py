"""Read a chat template without running it: what it looks at, and what it is apart from its layout.

>>> source = read_here("{% if think %}{{ messages[0].thought }}{% endif %}")
>>> source.variables, source.keys
(['think'], ['thought'])
>>> read_here("a{# Why? #}b{{ x }}").tree == read_here("{{ 'ab' }} {{-x}}").tree
True
"""

from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import groupby
from typing import TYPE_CHECKING, TypeVar

from tokviz.analysis.chat.template import GENERATION_BLOCK, environment, sandboxed
from tokviz.runtime.errors import TokvizError

if TYPE_CHECKING:
    from jinja2.nodes import Node

T = TypeVar("T")

_GIVEN = {"messages", "tools", "add_generation_prompt", "strftime_now"}


@dataclass(frozen=True)
class TemplateSource:
    """Each list is in the order of the source, without repeats."""

    tree: object
    """Equal for templates that differ only in comments, quotes and the spacing of their code."""
    variables: list[str] = field(default_factory=list)
    """Those that it reads and that a caller may set, such as `enable_thinking` or `bos_token`."""
    keys: list[str] = field(default_factory=list)
    """The attributes and keys that it reads of anything, such as `tool_calls`."""
    tested_strings: list[str] = field(default_factory=list)
    """The strings that it compares, looks for or cuts at, such as `system` or `</think>`."""
    numbers: list[int] = field(default_factory=list)
    """Its integers, without their signs: `messages[-40:]` matters from 40 messages on."""
    has_generation_marks: bool = False
    literals: list[str] = field(default_factory=list)
    """Its own text: what stands between the tags, and every string in them."""
    own_names: list[str] = field(default_factory=list)
    """The names that it sets before it reads them. `variables` has those that a branch sets."""


def read_source(template: str) -> TemplateSource:
    """Parse a template. Of one that cannot be parsed, nothing is known but its text."""
    try:
        return sandboxed(partial(read_here, template))
    except TokvizError:
        return TemplateSource(template)


@lru_cache(8)
def read_here(template: str) -> TemplateSource:
    """Parse in this process, which must be one that `sandboxed` runs a job in."""
    from jinja2 import TemplateError, meta, nodes

    try:
        root = environment().parse(template)
        free = meta.find_undeclared_variables(root) - _GIVEN
        tree = _plain(root)
    except (TemplateError, RecursionError):
        return TemplateSource(template)

    def constants(node: "Node", kind: type[T]) -> list[T]:
        return [c.value for c in node.find_all(nodes.Const) if type(c.value) is kind]

    names = [node.name for node in root.find_all(nodes.Name)]
    keys = [node.attr for node in root.find_all(nodes.Getattr)]
    for item in root.find_all(nodes.Getitem):
        if isinstance(item.arg, nodes.Const) and isinstance(item.arg.value, str):
            keys.append(item.arg.value)
    tests = root.find_all((nodes.Compare, nodes.Test, nodes.Filter, nodes.Call))
    tested = [string for node in tests if not _raises(node) for string in constants(node, str)]
    # A list or a mapping of roles can be set first, and be looked into later.
    tested += [s for node in root.find_all((nodes.List, nodes.Dict)) for s in constants(node, str)]
    own_text = [node.data for node in root.find_all(nodes.TemplateData)]
    return TemplateSource(
        tree,
        variables=[*dict.fromkeys(name for name in names if name in free)],
        keys=[*dict.fromkeys(keys)],
        tested_strings=[*dict.fromkeys(filter(None, tested))],
        numbers=[*dict.fromkeys(map(abs, constants(root, int)))],
        has_generation_marks=GENERATION_BLOCK in names,
        literals=[*dict.fromkeys([*own_text, *constants(root, str)])],
        own_names=_own_names(root),
    )


def _own_names(root: "Node") -> list[str]:
    from jinja2 import nodes

    contexts: dict[str, list[str]] = {}
    pending = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, nodes.Name | nodes.Macro):
            contexts.setdefault(node.name, []).append(getattr(node, "ctx", "store"))
        children = [*node.iter_child_nodes()]
        # `{% set x = x or 1 %}` reads before it sets.
        pending += children if isinstance(node, nodes.Assign) else reversed(children)
    return [name for name, uses in contexts.items() if uses[0] != "load" and "store" in uses]


def _raises(node: "Node") -> bool:
    return getattr(getattr(node, "node", None), "name", None) == "raise_exception"


def _plain(value: object) -> object:
    """Turn a syntax tree into lists, in which text that is written in parts is one string."""
    from jinja2 import nodes

    if isinstance(value, nodes.Node):
        return [type(value).__name__, *(_plain(child) for _, child in value.iter_fields())]
    if not isinstance(value, list):
        return repr(value)
    parts: list[object] = []
    for entry in value:
        for node in entry.nodes if isinstance(entry, nodes.Output) else ():
            text = node.data if isinstance(node, nodes.TemplateData) else None
            text = node.value if isinstance(node, nodes.Const) else text
            parts.append(text if isinstance(text, str) else ["Output", _plain(node)])
        if not isinstance(entry, nodes.Output):
            parts.append([_plain(entry)])
    joined: list[object] = []
    for is_text, run in groupby(filter(None, parts), lambda part: isinstance(part, str)):
        entries = list(run)
        joined += ["".join(map(str, entries))] if is_text else entries
    return joined
