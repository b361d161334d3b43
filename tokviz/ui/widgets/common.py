"""Messages, buttons and results, which all pages show in the same way.

Streamlit reads labels, captions and alerts as Markdown, so users' text never goes through them.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, TypeVarTuple

import streamlit as st

from tokviz.corpus.reading import Progress
from tokviz.render.html.templating import render
from tokviz.runtime.errors import SHOWN_ERRORS, TokvizError, TransientError
from tokviz.runtime.notices import in_app
from tokviz.runtime.wording import listing
from tokviz.ui.session import Session
from tokviz.ui.state import actions, exports
from tokviz.ui.state.jobs import Job, is_worth_retrying
from tokviz.ui.state.open_tokenizers import Opened

ASSETS = Path(__file__).parent.parent / "assets"
_MOST_ROWS_SENT = 20_000

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
Tone = Literal["error", "note"]


def html(markup: str) -> None:
    """Show a fragment, without the temporary folder of any upload that it names."""
    if markup:
        st.html(Session.current().visitor.uploads.without_temporary_folder(markup))


def show(macro: str, *values: object) -> None:
    """Show one of the fragments in `render/html/templates/app.html`."""
    html(render("app.html", macro, *values))


def message(text: str, tone: Tone = "error") -> None:
    show("message", in_app(text), tone)


def problem(place: str, tone: Tone = "error") -> None:
    """Show the error that was reported for this place, if there is one."""
    if text := Session.current().state.problems.get(place):
        message(text, tone)


def button(label: str, act: Callable[[], object], **options: Any) -> None:
    st.button(label, on_click=Session.current().on_click(act), **options)


def result_button(label: str, act: Callable[[], object], key: str, **options: Any) -> None:
    """Show a button that acts on a result, which is then that of the inputs at the click."""
    session = Session.current()
    if session.was_clicked(key):
        act()
    st.button(label, key=key, on_click=session.on_click_for_result(key), **options)


def retry_button(key: str) -> None:
    """Offer to run again what failed through no fault of its input."""
    button(
        "Retry",
        Session.current().tab.forget_failures,
        key=f"retry-{key}",
        icon=":material/refresh:",
    )


def action_button(label: str, action: actions.Action, **options: Any) -> None:
    button(label, partial(Session.current().dispatch, action), **options)


def inspect_button(text: str | None, names: Sequence[str], key: str, alone: bool = False) -> None:
    """Offer to show a text on the Inspect page. `actions.inspect` describes the arguments."""
    inspect = partial(actions.inspect, text=text, names=names, alone=alone)
    action_button("Open in Inspect", inspect, key=key, icon=":material/search:")


def download(
    label: str, name: str, about: str, make: Callable[[], bytes | str] | None = None, key: str = ""
) -> None:
    """Offer a file. Without `make`, `exports` makes it from the state at the time of the click."""
    session, key = Session.current(), f"download-{key or name}"

    def export() -> None:
        tab = session.tab
        session.download(name, partial(exports.BY_FILE_NAME[name], tab, tab.store.state))

    if make and session.was_clicked(key):
        session.download(name, make)
    job = session.downloads.get(name)
    if job and job.done() and not isinstance(job.exception(), TokvizError | TransientError | None):
        session.downloads.pop(name).result()
    icon = "spinner" if job and not job.done() else ":material/download:"
    on_click = session.on_click_for_result(key) if make else session.on_click(export)
    st.button(label, key=key, on_click=on_click, help=about, icon=icon)
    problem(name)


def result(
    slot: str, inputs: object, title: str, work: Callable[[Progress], T], subject: str = ""
) -> T | None:
    """Return the result for exactly these inputs, as `outcome` does."""
    job = Session.current().tab.results.request(slot, inputs, lambda job: work(job.progress))
    return outcome(job, title, subject, can_retry=True)


def result_of(slot: str, title: str, function: Callable[[*Ts], T], *inputs: *Ts) -> T | None:
    """Return the `result` of a function that depends only on its arguments."""
    return result(slot, inputs, title, lambda _: function(*inputs))


def outcome(job: Job[T], title: str, subject: str = "", can_retry: bool = False) -> T | None:
    """Return a job's result. Or return None, and show its progress or `subject`'s error."""
    if not Session.current().wait_briefly([job]):
        working(title, job)
    elif isinstance(error := job.exception(), SHOWN_ERRORS):
        message(
            error.notice.about(subject)
            if subject and isinstance(error, TokvizError)
            else str(error)
        )
        if is_worth_retrying(error) and can_retry:
            retry_button(f"job-{id(job)}")
    else:
        return job.result()
    return None


def working(title: str, job: Job[Any] | None = None) -> None:
    if job:
        Session.current().follow(job)
    seconds = int(time.monotonic() - job.started) if job else 0
    show("working", title, seconds, job.share if job else None)


def table(frame: Any, **options: Any) -> None:
    """Show a whole DataFrame. The server sorts a long one, and sends the rows in sight."""
    st.dataframe(frame, lazy=len(frame) > _MOST_ROWS_SENT, **options)


def are_ready(opened: Opened) -> bool:
    """Tell whether a page has tokenizers to show. If not, say why."""
    if opened.loading:
        labels = Session.current().visitor.tokenizer_list.label
        working(f"Opening {listing([labels(name) for name in opened.loading], 6)}…")
    elif opened.failed:
        names = [Session.current().visitor.tokenizer_list.label(name) for name in opened.failed]
        message(f"Not shown: {listing(names, 6)}. The sidebar says why.", "note")
    elif not opened.ready:
        st.info("Choose a tokenizer in the sidebar.")
    return bool(opened.ready) and not opened.loading
