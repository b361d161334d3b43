"""The timeline on the Regressions page: it follows a folder of checkpoints as they arrive."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import streamlit as st

from tokviz.analysis.diff import diffing
from tokviz.analysis.diff.result import Diff
from tokviz.analysis.history.comparing import history
from tokviz.analysis.history.result import History
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.versions import Version, Versions, checkpoints
from tokviz.render.reports import history as history_report
from tokviz.runtime.errors import TokvizError
from tokviz.ui.session import Session
from tokviz.ui.state import actions, other_files
from tokviz.ui.state.corpora import typed_path
from tokviz.ui.state.open_tokenizers import open_handle
from tokviz.ui.widgets import controls, reports
from tokviz.ui.widgets.common import button, message, result

_CONTROL = "history_of"
_KEPT_DIFFS = 64


def box(session: Session) -> None:
    """Offer the folders that were given to the app or added, and to the owner any path."""
    tokenizer_list = session.visitor.tokenizer_list
    is_guest = not session.visitor.is_owner
    if is_guest and not tokenizer_list.folders:
        return
    short = Counter(Path(name).name for name in tokenizer_list.folders)
    controls.choice(
        "Timeline of (optional)",
        _CONTROL,
        {n: Path(n).name if short[Path(n).name] == 1 else n for n in tokenizer_list.folders},
        session.state.controls.get(_CONTROL),
        controls.setter_of(_CONTROL),
        optional=True,
        accept_new_options=not is_guest,
        placeholder="Choose a run" if is_guest else "Type a folder of checkpoints",
    )


def draw(session: Session) -> bool:
    """Show the timeline of the chosen folder, and tell whether there is one."""
    if (name := session.state.controls.get(_CONTROL)) is None:
        return False
    listing = _list(session, name)
    session.watch(lambda: _list(session, name) != listing)
    found, _ = listing
    with st.container(key="results-timeline", border=True):
        if isinstance(found, str):
            message(found)
        elif found.runs and not found.versions:
            message(f"{name} holds runs, each with checkpoints of its own. Choose one.", "note")
            _runs(name, found.runs)
        elif not found.versions:
            message(f"No checkpoint with a tokenizer is in {name} yet. This follows it.", "note")
        else:
            work = partial(history, found, open_handle, _compare)
            if timeline := result("history", listing, "Comparing the checkpoints…", work):
                _timeline(session, name, timeline)
    return True


def _runs(parent: str, runs: Sequence[Path]) -> None:
    names = {f"{typed_path(parent).rstrip('/')}/{run.name}": run.name for run in runs}
    controls.choice("Run", "run", names, None, controls.setter_of(_CONTROL), width=320)


def _list(session: Session, name: str) -> tuple[Versions | str, object]:
    """Return the folder's checkpoints or else an error, and the state of their files."""
    try:
        found = checkpoints(session.visitor.tokenizer_list.folder(typed_path(name)))
    except TokvizError as error:
        return str(error), None
    specs = [version.spec for version in found.versions]
    return found, ([spec.file_stamps() for spec in specs], other_files.stamps(specs))


def _compare(old: TokenizerHandle, new: TokenizerHandle) -> Diff:
    return _kept_diff(*other_files.renewed(old, new))


@lru_cache(maxsize=_KEPT_DIFFS)
def _kept_diff(old: TokenizerHandle, new: TokenizerHandle) -> Diff:
    """Keep the diffs, so that a new checkpoint costs at most one more."""
    return diffing.diff(old, new)


def _timeline(session: Session, name: str, timeline: History) -> None:
    reports.draw(history_report.overview(timeline))
    with st.container(gap=None):
        for number, entries in enumerate(timeline.periods):
            version, previous, change, _ = entries[0]
            if previous and change:
                with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                    reports.draw([history_report.step(change)])
                    _open_button(session, name, [previous, version], f"open-change-{number}")
            reports.draw([history_report.period(entries)])
    reports.offer("history.html", partial(history_report.report, timeline), "Download the timeline")


def _open_button(session: Session, folder: str, pair: list[Version], key: str) -> None:
    tokenizer_list = session.visitor.tokenizer_list

    def open_diff() -> None:
        parent = Path(typed_path(folder)).name
        names = [tokenizer_list.add_checkpoint(f"{parent}/{v.name}", v.spec) for v in pair]
        session.dispatch(actions.compare, *names)

    is_open = session.state.compared == tuple(tokenizer_list.checkpoint_name(v.spec) for v in pair)
    label = "Shown below" if is_open else "Open this diff"
    button(label, open_diff, key=key, disabled=is_open, icon=":material/difference:")
