"""An explanation in a terminal."""

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from tokviz.analysis.explain.bpe import Merging, Node
from tokviz.analysis.explain.explanation import Explanation
from tokviz.render.terminal.tokens import line, plain_table, print_notices
from tokviz.render.text import explain as words
from tokviz.render.text.labels import visible
from tokviz.runtime.wording import listing

_MOST_CELLS = 100
_MOST_WORDS = 40
_DEEPEST = 12


def print_explanation(console: Console, explanation: Explanation) -> None:
    print_notices(console, [*filter(None, [explanation.note])])
    for title, steps, cells, remark in words.stations(explanation):
        shown = " ".join(f"“{visible(cell[:400])}”" for cell in cells[:_MOST_CELLS])
        shown = remark or shown + " …" * (len(cells) > _MOST_CELLS)
        line(console, Text.assemble((f"{title:<13}", "bold"), shown, (f"  {steps}", "dim")))
        if title == "normalizer" and not remark:
            line(console, Text(" " * 13 + listing(words.rewrites(explanation), 8), "yellow"))
    reasons = [*{reason.word: reason for reason in explanation.reasons}.values()]
    for reason in reasons[:_MOST_WORDS]:
        console.line()
        line(
            console, Text.assemble((f"“{visible(reason.word)}” ", "bold"), visible(reason.sentence))
        )
        headings, rows = words.working(reason)
        if isinstance(merging := reason.detail, Merging) and merging.steps:
            for tree in merging.trees:
                console.print(_tree(tree, merging, 0))
        elif rows:
            table = plain_table(headings, [])
            for row in rows:
                table.add_row(*(Text(visible(cell)) for cell in row))
            console.print(table)
    if len(reasons) > _MOST_WORDS:
        line(console, Text(f"… {len(reasons) - _MOST_WORDS:,} more; --json lists all.", "dim"))


def _tree(node: Node, merging: Merging, depth: int) -> Tree:
    label = Text(visible(node.piece))
    if node.parts:
        label.append(f"  step {merging.number(node)}, {words.priority(node, merging)}", "dim")
    tree = Tree(label, guide_style="dim")
    if depth < _DEEPEST:
        tree.children = [_tree(part, merging, depth + 1) for part in node.parts]
    return tree
