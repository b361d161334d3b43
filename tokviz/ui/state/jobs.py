"""Long work on a page: shown with its progress, and kept until its inputs change."""

from collections.abc import Callable
from typing import TypeVar

import streamlit as st

from tokviz.corpus.reading import Progress
from tokviz.runtime.errors import TokvizError
from tokviz.ui.widgets.common import message

T = TypeVar("T")


def kept(slot: str, inputs: object, title: str, work: Callable[[Progress], T]) -> T | None:
    """None after an error, which is shown."""
    place = st.empty()
    if slot not in st.session_state or st.session_state[slot][0] != inputs:
        try:
            with place.container(), st.spinner(title, show_time=True):
                bar = st.empty()
                outcome: T | TokvizError = work(lambda done, total: show_share(bar, done / total))
        except TokvizError as error:
            outcome = error
        st.session_state[slot] = inputs, outcome
        place.empty()
    result: T | TokvizError = st.session_state[slot][1]
    if isinstance(result, TokvizError):
        with place:
            message(str(result))
        return None
    return result


def show_share(bar: "st.delta_generator.DeltaGenerator", share: float) -> None:
    bar.progress(min(share, 1.0))
