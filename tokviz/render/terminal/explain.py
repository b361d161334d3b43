"""Print an `Explanation`, for `tokviz show --explain`."""

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from tokviz.analysis.explain.explanation import Explanation
from tokviz.analysis.explain.reasons import Reason
from tokviz.render.terminal.blocks import cell_text, line, print_blocks, print_notices
from tokviz.render.text import explain as explain_text
from tokviz.render.text.explain import PipelineRow
from tokviz.render.text.labels import Cell, visible
from tokviz.runtime.wording import listing

_TITLE_WIDTH = 13
_MOST_CELLS = 100
_CELL_CHARACTERS = 400
_MOST_REWRITES = 8
_MOST_WORDS = 40


def print_explanation(console: Console, explanation: Explanation, options: list[str]) -> None:
    """Print the text after each stage, and then why each distinct word got its pieces.

    `options` are the flags that change the text or its tokens outside those stages.
    """
    console.line()
    about_options = explain_text.options_note(options if explanation.steps else [])
    print_notices(console, filter(None, [about_options, explanation.note]))
    _print_pipeline(console, explanation)
    reason_by_word = {reason.word: reason for reason in explanation.reasons}
    reasons = list(reason_by_word.values())
    for reason in reasons[:_MOST_WORDS]:
        console.line()
        _print_reason(console, reason)
    if len(reasons) > _MOST_WORDS:
        line(console, Text(f"… and {len(reasons) - _MOST_WORDS:,} more; --json lists all.", "dim"))


def _print_pipeline(console: Console, explanation: Explanation) -> None:
    for row in explain_text.pipeline_rows(explanation):
        title = (row.title.ljust(_TITLE_WIDTH), "bold")
        output = row.remark or _quoted_cells(row)
        line(console, title, output, (f"  {row.steps}", "dim"))
        if row.title == "normalizer" and not row.remark:
            rewrites = listing(explain_text.rewrites(explanation), _MOST_REWRITES)
            line(console, Text(" " * _TITLE_WIDTH + rewrites, "yellow"))


def _quoted_cells(row: PipelineRow) -> Text:
    shown = [cell_text(Cell(*map(_cut, cell)), quote=True) for cell in row.cells[:_MOST_CELLS]]
    if len(row.cells) > _MOST_CELLS:
        shown.append(Text(f"… and {len(row.cells) - _MOST_CELLS:,} more"))
    return Text(" ").join(shown)


def _cut(text: str) -> str:
    return f"{text[:_CELL_CHARACTERS]}…" if len(text) > _CELL_CHARACTERS else text


def _print_reason(console: Console, reason: Reason) -> None:
    word = cell_text(Cell(reason.word, reason.speller.reading(reason.word)), quote=True)
    word.stylize("bold")
    line(console, word, " ", visible(explain_text.sentence(reason)))
    for branch in explain_text.merge_trees(reason):
        console.print(_tree(branch))
    print_blocks(console, [explain_text.model_steps(reason)])


def _tree(branch: explain_text.Branch) -> Tree:
    label = cell_text(branch.piece)
    if branch.step:
        label.append(f"  step {branch.step}, {branch.caption}", "dim")
    tree = Tree(label, guide_style="dim")
    tree.children = [*map(_tree, branch.parts)]
    return tree
