"""Check that a PEFT adapter's tokenizer fits its base, and that its new tokens' rows are saved.

All of it is predicted from files. No weights are read, only the names and shapes of the tensors.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from tokviz.analysis.diff.diffing import SEARCH_SIZE, diff
from tokviz.analysis.diff.result import Allowances
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.stopping import answer_endings, generation_stops, opens_a_turn
from tokviz.analysis.verify import adapter_rows
from tokviz.analysis.verify.adapter_rows import WEIGHTS, BaseModel, SavedRows
from tokviz.formats.folder_files import ADAPTER_CONFIG
from tokviz.loading import adapters, hub
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees, file_view, open_spec
from tokviz.loading.isolation import open_isolated, run_isolated
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.config_files import GENERATION_CONFIG
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import counted, listing

_RESERVED = re.compile(r"[<\[].*(reserved|unused|extra|dummy|special_|control_).*[>\]]", re.I)
"""A base's token that was kept free, for a fine-tuner to rename."""
_FROM_THE_BASE = (
    "Start from the base's tokenizer, change it only by add_tokens or add_special_tokens, and "
    f"train again. If the base is the wrong one, correct {adapters.BASE_KEY} in {ADAPTER_CONFIG}."
)


class Fault(NamedTuple):
    summary: str
    remedy: str
    witness: str | None = None
    """A text that the adapter's tokenizer and the base's give different ids."""


@dataclass
class AdapterCheck:
    """It has failed if there are `faults`, and has passed only if nothing is `not_checked`."""

    summary: str = ""
    """What to say if it has passed. Otherwise it is empty."""
    faults: list[Fault] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    """A sentence on each thing that could not be checked."""
    remarks: list[str] = field(default_factory=list)
    """What is no fault, but matters to whoever loads or trains the adapter."""


class _Facts(NamedTuple):
    """What only the process that has a tokenizer can tell of it."""

    spellings: dict[int, str]
    eos: int | None
    turn_ends: Sequence[int]
    stops: Sequence[int]
    has_generation_config: bool

    def name(self, ids: Sequence[int]) -> str:
        return listing([f"{self.spellings.get(id, 'no token')} ({id})" for id in ids], 4)


def check_adapter(handle: TokenizerHandle, offline: bool = False) -> AdapterCheck | None:
    """Check the adapter that a handle was opened from. Return None if it is no adapter.

    With `offline`, the Hub is not asked. A base that cannot be opened is `not_checked`.
    """
    adapter = handle.spec.named
    if not (adapter.path and adapter.path.is_dir()):
        return None
    if not ((adapter.path / ADAPTER_CONFIG).is_file() or ADAPTER_CONFIG in dict(adapter.listed)):
        return None
    try:
        base = _open_base(handle, partial(hub.download, offline=offline))
    except TokvizError as error:
        return AdapterCheck(not_checked=[f"The adapter was not held to its base. {error}"])
    own = _facts(handle)
    old = own if base is handle else _facts(base)

    # A reserved token under a new name has a row that was never trained, as a new id has none.
    known = {*old.spellings.values()}
    new = [
        id
        for id, spelling in own.spellings.items()
        if spelling not in known
        and (id not in old.spellings or _RESERVED.fullmatch(old.spellings[id]))
    ]
    found = f"It saves the rows of {counted(len(new), 'new token')}" if new else "It adds no tokens"
    place = adapters.place_of(base.spec)
    result = AdapterCheck(f"{found}, and its ids and stop tokens fit {place}.")
    result.faults += [*_moved_ids(own, old, new)] or _other_ids(handle, base, new)
    _check_rows(result, adapter, base.spec, own, old, new, offline)
    _check_stops(result, own, old)
    return replace(result, summary="") if result.faults or result.not_checked else result


def _open_base(handle: TokenizerHandle, download: Callable[..., hub.Copy]) -> TokenizerHandle:
    if handle.spec.adapter:
        return handle
    adapter = handle.spec
    if reference := adapters.hub_reference(adapter):
        download(reference, [ADAPTER_CONFIG])
    spec = replace(adapters.base_of(adapter, download), assume=adapter.assume)
    return open_spec(spec) if handle.is_open else open_isolated(spec, slow=True)


def _facts(handle: TokenizerHandle) -> _Facts:
    return run_isolated(partial(_facts_here, handle), [handle], SEARCH_SIZE, slow=True)


def _facts_here(handle: TokenizerHandle) -> _Facts:
    context = Context(handle, file_view(handle))
    model, config_files = as_its_model_sees(handle).backend, context.backend.config_files
    endings = answer_endings(context)
    return _Facts(
        {piece.id: piece.spelling for piece in model.pieces},
        handle.info.eos,
        [] if endings and opens_a_turn(context, endings[0]) else endings,
        generation_stops(context),
        bool(config_files and config_files.file(GENERATION_CONFIG).get("eos_token_id") is not None),
    )


def _moved_ids(own: _Facts, old: _Facts, new: Sequence[int]) -> Iterator[Fault]:
    """Find the base's ids that stand for something else in the adapter's tokenizer."""
    moved = {id for id, spelling in old.spellings.items() if own.spellings.get(id) != spelling}
    if moved := moved.difference(new):
        first = min(moved)
        yield Fault(
            f"The adapter's tokenizer changes the meaning of {counted(len(moved), 'id')} of the "
            f"base: {first} was {old.spellings[first]}, and is "
            f"{own.spellings.get(first, 'no token')}.",
            _FROM_THE_BASE,
        )


def _other_ids(handle: TokenizerHandle, base: TokenizerHandle, new: Sequence[int]) -> list[Fault]:
    """Find the texts that get other ids than from the base, and not on account of a new token."""
    faults = []
    for cause in [] if base is handle else diff(base, handle, None, Allowances(True)).causes:
        is_a_step = cause.stage in ("normalizer", "pre_tokenizer", "post_processor")
        is_by_new = not is_a_step and {*cause.old_ids, *cause.new_ids}.intersection(new)
        is_of_a_text = not (cause.file_only or cause.conversation)
        if is_of_a_text and cause.old_ids != cause.new_ids and not is_by_new:
            summary = f"A text gets other ids than from the base. {cause.summary}"
            faults.append(Fault(summary, _FROM_THE_BASE, cause.witness))
    return faults


def _check_rows(
    result: AdapterCheck,
    adapter: TokenizerSpec,
    base: TokenizerSpec,
    own: _Facts,
    old: _Facts,
    new: Sequence[int],
    offline: bool,
) -> None:
    """Add what the adapter's weights show: each new token needs a row in each table."""
    try:
        model = BaseModel.of(base, max(old.spellings) + 1)
        saved = adapter_rows.read(adapter, model, offline)
    except (adapter_rows.UnreadError, hub.DownloadError) as error:
        sentences = result.not_checked if new else result.remarks
        sentences.append(f"The saved embedding rows were not checked. {error}")
        return
    except TokvizError as error:
        result.faults.append(Fault(str(error), "Copy the file again, or save it anew with PEFT."))
        return
    size = max(own.spellings) + 1
    _check_size(result, saved, model, size, has_new=bool(new))

    unsure = saved.unknown
    for table, lacking in saved.lacking(new).items():
        tokens = f"{counted(len(lacking), 'new token')}: {own.name(lacking)}"
        summary = f"No {table} row is saved for {tokens}."
        if table == adapter_rows.OUTPUT and model.is_tied is None and saved.input.has(lacking[0]):
            result.not_checked.append(f"{summary} The base does not say if its input rows serve.")
        elif unsure:
            result.not_checked.append(f"{summary} It could be in {listing(unsure, 3)}.")
        else:
            effect = (
                "The base has spare rows there, which were never trained."
                if max(lacking) < model.rows
                else "Loading gives such a token a random row, or fails."
            )
            result.faults.append(Fault(f"{summary} {effect}", saved.remedy(new)))
    if frozen := [id for id in new if saved.input.has(id) and not saved.input.trains(id)]:
        result.remarks.append(
            f"The rows of {own.name(frozen)} are saved, but by {ADAPTER_CONFIG} they were not "
            "trained. To train them, use modules_to_save or trainable_token_indices."
        )
    if new and model.has_per_layer_table and not saved.has_per_layer_table:
        result.not_checked.append(
            "The base has a second table of token embeddings, embed_tokens_per_layer, which is "
            "not saved. Whether the new tokens need rows in it was not checked."
        )


def _check_size(
    result: AdapterCheck, saved: SavedRows, model: BaseModel, size: int, has_new: bool
) -> None:
    """Hold the saved tensors to the rows that AutoPeftModel makes for `size` ids."""
    rows = saved.input.rows or saved.output.rows
    is_padded = rows % 8 == 0 and rows - model.rows < 256
    beyond = [id for id in saved.input.single_rows if id >= max(size, model.rows)]
    if not has_new and (beyond or (rows > max(size, model.rows) and not is_padded)):
        result.faults.append(
            Fault(
                f"{WEIGHTS} has rows up to the id {max(rows - 1, *beyond, 0):,}, but the tokenizer "
                f"adds no tokens to the base's {size:,} ids. It is not the one that was trained.",
                "Save the trained tokenizer there too: tokenizer.save_pretrained(ADAPTER_DIR).",
            )
        )
    elif rows and rows != max(size, model.rows):
        summary = (
            f"The saved embeddings have {rows:,} rows, and AutoPeftModel makes "
            f"{max(size, model.rows):,}, so it fails with a size mismatch."
        )
        remedy = f"Call resize_token_embeddings({rows}) on the base before loading it."
        if has_new:
            result.remarks.append(f"{summary} {remedy}")
        else:  # The rows could as well be those of tokens that were lost with their tokenizer.
            result.not_checked.append(f"{summary} No token explains that. {remedy}")


def _check_stops(result: AdapterCheck, own: _Facts, old: _Facts) -> None:
    """Add an end that the adapter brought, and on which the base's config does not stop."""
    unstopped: list[int] = []
    if own.turn_ends != old.turn_ends and not {*own.turn_ends} & {*old.stops}:
        unstopped += own.turn_ends[:1]
    if own.eos is not None and own.eos != old.eos and own.eos not in (*old.stops, *unstopped):
        unstopped.append(own.eos)
    if not unstopped:
        return
    stops = old.name(old.stops) or "no token"
    summary = f"The adapter ends with {own.name(unstopped)}, but the base stops on {stops}."
    if own.has_generation_config and {*unstopped} <= {*own.stops}:
        result.not_checked.append(
            f"{summary} The adapter's {GENERATION_CONFIG} mends that, but PEFT does not read it. "
            "Whether your loader does was not checked."
        )
    else:
        remedy = (
            f"PEFT keeps the base's generation config. Set model.generation_config.eos_token_id = "
            f"{[*old.stops, *unstopped]} after loading, and before saving a merged model."
        )
        result.faults.append(Fault(summary, remedy))
