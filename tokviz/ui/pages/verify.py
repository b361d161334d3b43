"""The Verify page: a table of checks by targets, and both sides' tokens for each failure.

The model and its targets are the sidebar's tokenizers, so a link holds them as on any page.
"""

import time
from collections.abc import Sequence
from functools import partial

import streamlit as st

from tokviz.analysis.verify.result import Check, Verification
from tokviz.analysis.verify.verifying import verify
from tokviz.formats.engines.servers.address import names_a_server
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import open_isolated
from tokviz.loading.spec import EXEC, TokenizerSpec
from tokviz.render import markdown
from tokviz.render.blocks import Paragraph
from tokviz.render.reports import verify as verify_report
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.ui.session import Session
from tokviz.ui.sidebar import picker
from tokviz.ui.state import actions, other_files
from tokviz.ui.state.jobs import Job
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State
from tokviz.ui.state.tokenizer_list import FIRST_DEMOS
from tokviz.ui.widgets import controls, reports
from tokviz.ui.widgets.common import (
    action_button,
    are_ready,
    button,
    download,
    inspect_button,
    outcome,
    show,
)

_EXAMPLE = ["demo:instruct", "demo:converted"]
_CHECK = "verify_check"
_ASKED = "verify_asked"
"""The names and the time at which the user last had the servers asked. No link can set it."""

Target = TokenizerHandle | TokenizerSpec


def draw(session: Session, _: Opened) -> None:
    names = _chosen(session.state)
    with st.container(horizontal=True, vertical_alignment="bottom", key="controls"):
        _choose(session, names)
        asked_at = _ask_button(session, names) if any(map(names_a_server, names)) else ""
    with st.container(key="messages"):
        if names == _EXAMPLE:
            st.caption(
                "An example: `demo:converted` is `demo:instruct` as a GGUF file, with two slips. "
                "Add your model, its GGUF file or a server's address in the sidebar."
            )
        opened = session.open(names)
        given = _ready(session, opened, names)
        if given is None:
            return
        if asked_at is None:
            st.info("A server is sent many texts, and writes a few tokens. Press Ask the servers.")
            return
    model, targets = given
    specs = [one.spec if isinstance(one, TokenizerHandle) else one for one in (model, *targets)]
    stamps = other_files.stamps(specs)
    session.watch(lambda: other_files.stamps(specs) != stamps)
    redraw = session.tab.store.redraw

    def work(job: Job[Verification]) -> Verification:
        def on_check(check: Check) -> None:
            job.so_far.append(check)
            redraw()

        handles = (one for one in targets if isinstance(one, TokenizerHandle))
        renewed = iter(other_files.renewed(model, *handles))
        return verify(
            next(renewed),
            [next(renewed) if isinstance(one, TokenizerHandle) else one for one in targets],
            open_with=partial(open_isolated, slow=True),
            offline=True,
            on_check=on_check,
            progress=job.progress,
        )

    job = session.tab.results.request("verify", (model, targets, stamps, asked_at), work)
    with st.container(key="results"):
        with st.container():
            result = outcome(job, "Verifying…", can_retry=True)
            reports.draw([verify_report.verdict(result)] if result else [])
        if result or not job.done():
            labels = [session.visitor.tokenizer_list.label(name) for name in names[1:]]
            _report(result or _so_far(model, [*job.so_far], labels), names, result is not None)


def _chosen(state: State) -> list[str]:
    """Return the model and then the targets: the sidebar's, without its first demos."""
    names = list(state.tokenizers)
    names = names[len(FIRST_DEMOS) :] if names[: len(FIRST_DEMOS)] == FIRST_DEMOS else names
    model = next(filter(_is_files, names), None)
    return [*dict.fromkeys([model, *names])] if model else [_EXAMPLE[0], *(names or _EXAMPLE[1:])]


def _is_files(name: str) -> bool:
    return not (names_a_server(name) or name.startswith(EXEC))


def _choose(session: Session, names: list[str]) -> None:
    def set_model(state: State, name: str) -> State:
        model, *targets = _chosen(state)
        targets = [] if [model, *targets] == _EXAMPLE else targets
        return actions.choose_tokenizers(
            state, [name, *(model if t == name else t for t in targets)]
        )

    def set_targets(state: State, chosen: list[str]) -> State:
        return actions.choose_tokenizers(state, [_chosen(state)[0], *chosen])

    tokenizer_list = session.visitor.tokenizer_list
    labels = {name: tokenizer_list.label(name) for name in [*tokenizer_list.labels, *names]}
    models = {name: label for name, label in labels.items() if _is_files(name)}
    controls.choice("Model", "verify-model", models, names[0], set_model, width=260)
    others, label_of = [name for name in labels if name != names[0]], labels.__getitem__
    st.multiselect(
        "Targets",
        others,
        names[1:],
        label_of,
        placeholder="Its GGUF files, and transformers" if session.visitor.is_owner else "Choose",
        max_selections=limits.SIDE_BY_SIDE - 1,
        wrap=True,
        **controls.bound(
            "verify-targets", names[1:], set_targets, lambda chosen: [*map(label_of, chosen)]
        ),
    )


def _ask_button(session: Session, names: list[str]) -> str | None:
    """Offer to ask the servers. Return when these were last asked, or None."""
    asked, at = session.state.controls.get(_ASKED, (None, None))

    def ask() -> None:
        session.dispatch(
            actions.set_control, _ASKED, (names, f"{time.strftime('%X')} {time.time()}")
        )

    if asked != names:
        button("Ask the servers", ask, type="primary", icon=":material/dns:")
        return None
    about = f"The table shows their answers of {at.split()[0]}."
    button("Ask again", ask, help=about, icon=":material/refresh:")
    return str(at)


def _ready(
    session: Session, opened: Opened, names: Sequence[str]
) -> tuple[TokenizerHandle, list[Target]] | None:
    """Return the model and the targets, or None after saying why not.

    A file that cannot be read is a target too, and fails its first check. A server is opened anew.
    """
    specs = session.visitor.tokenizer_list.specs

    def is_a_target(name: str) -> bool:
        is_unreadable = isinstance(opened.failed.get(name), TokvizError)
        return name != names[0] and name in specs and (is_unreadable or names_a_server(name))

    blocking = {name: error for name, error in opened.failed.items() if not is_a_target(name)}
    rest = Opened(opened.ready, blocking, opened.loading)
    picker.explain_failures(session, rest, "verify")
    if blocking or not are_ready(rest):
        return None
    if len(names) == 1 and not session.visitor.is_owner:
        st.info("Choose a target.")
        return None
    handles = opened.handles
    return handles[names[0]], [specs[n] if is_a_target(n) else handles[n] for n in names[1:]]


def _so_far(model: TokenizerHandle, checks: list[Check], labels: list[str]) -> Verification:
    """Return the checks that are made, with a column for each target that is yet to come."""
    begun = [*dict.fromkeys(check.target for check in checks if check.target)]
    return Verification(model.name, [*begun, *labels[len(begun) :]], checks)


def _report(result: Verification, names: Sequence[str], is_whole: bool) -> None:
    """Draw the table, and below it the chosen check, or at first the first that a target fails."""
    grid = verify_report.grid(result)
    places = {_place(c, n): (c, n) for row in grid.values() for n, c in enumerate(row) if c}
    failed = [place for place, (check, _) in places.items() if check.status == "failed"]
    first = min(failed, key=lambda place: places[place][1] == 0, default="")
    shown = place if (place := controls.value_of(_CHECK, "")) in places else first
    widths = [1, *[2] * (1 + len(result.targets))]
    with st.container(key="checks", gap="xsmall"):
        titles = result.model, *result.targets
        for column, title in zip(st.columns(widths, gap="xsmall")[1:], titles, strict=True):
            with column:
                show("column_title", title)
        for name, row in grid.items():
            label, *columns = st.columns(widths, gap="xsmall", vertical_alignment="center")
            label.markdown(name)
            for number, check in enumerate(row):
                if check:
                    with columns[number]:
                        _cell(check, _place(check, number), shown)
    reports.draw([Paragraph(verify_report.BASES, "small")])
    if shown:
        check, number = places[shown]
        _details(check, [names[0], *names[number : number + 1]])
    if is_whole:
        reports.notices(result.notices)
        report = partial(verify_report.report, result)
        with st.container(horizontal=True):
            reports.offer("verify.html", report, "Download HTML")
            about = "For a pull request or a job's summary."
            download("Download Markdown", "verify.md", about, lambda: markdown.document(report()))


def _place(check: Check, column: int) -> str:
    return f"{check.name}-{column}"


def _cell(check: Check, place: str, shown: str) -> None:
    choose = partial(actions.set_control, name=_CHECK, value=place)
    look = {"type": "primary" if place == shown else "secondary", "width": "stretch"}
    key = f"check-{check.status}-{place}"
    action_button(verify_report.cell(check), choose, key=key, wrap=True, **look)


def _details(check: Check, lanes: Sequence[str]) -> None:
    """Draw each failure. A text with other ids can be opened, if both sides are in the sidebar."""
    can_inspect = check.name == "ids" and len({*lanes}) == 2
    for number, (entry, *evidence) in enumerate(verify_report.check_blocks(check)):
        with st.container(border=True):
            with st.container(horizontal=True, key=f"lint-{number}"):
                reports.draw([entry])
                if can_inspect and check.failures and (text := check.failures[number].witness):
                    inspect_button(text, lanes, f"inspect-{number}")
            reports.draw(evidence, f"failure-{number}")
