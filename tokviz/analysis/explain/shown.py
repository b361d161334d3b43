"""Explain a token of the Inspect page, where options and Read as YAML decide what was encoded."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tokviz.analysis.explain.explanation import Explanation, explain_token
from tokviz.loading.chosen import ChosenTokenizer, Outcome, inspect_chosen
from tokviz.loading.rules import long_values
from tokviz.loading.rules.preprocessing import preprocessing_steps
from tokviz.loading.rules.yaml_fields import Field
from tokviz.model.tokenization import Tokenization
from tokviz.offsets.tracing import trace


def explainer(
    choice: ChosenTokenizer, outcome: Outcome, place: int, specials: bool
) -> Callable[[], Explanation]:
    """Return a call that explains the token at this place. It is small enough for a worker."""
    shown, fields = outcome
    if fields is None:
        return _in_text(choice, shown, place, specials)
    number = int(np.searchsorted(np.cumsum([field.tokens for field in fields]), place, "right"))
    place -= sum(field.tokens for field in fields[:number])
    return partial(_explain_in_field, choice, fields[number], place, specials)


def _in_text(
    choice: ChosenTokenizer, shown: Tokenization, place: int, specials: bool
) -> Callable[[], Explanation]:
    spans = shown.spans
    ids, start, from_template = spans.ids, int(spans.start[place]), spans.from_template
    twins = (ids == ids[place]) & (spans.start == start) & ~from_template
    repeat = None if from_template[place] else int(twins[:place].sum())
    token = int(ids[place]), start
    return partial(
        explain_token, choice.handle, shown.text, *token, specials, choice.preprocess, repeat
    )


def _explain_in_field(
    choice: ChosenTokenizer, field: Field, place: int, specials: bool
) -> Explanation:
    subject = f"The {field.role} {field.path}".strip()
    prepared = trace(field.text, preprocessing_steps(choice.preprocess)).text
    if (text := long_values.encoded_part(prepared, field.role)) is None:
        note = (
            f"{subject} has {len(prepared):,} characters, so the model got none of it. The "
            f"long-value rule puts {long_values.REQUIRED[-1]} in the place of a value of "
            f"{long_values.REPLACE_FROM} or more."
        )
        return Explanation("", {}, note=note)
    choice = choice._replace(preprocess=None)
    alone, _ = inspect_chosen(choice, text, specials, as_yaml=False)
    explanation = _in_text(choice, alone, place, specials)()
    cut = f", cut to {long_values.CUT_AT} characters" * (text != prepared)
    note = f"{subject} was encoded on its own{cut}. {explanation.note}"
    return replace(explanation, note=note.strip())
