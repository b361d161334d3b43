"""Give a transformers model a row for each new token, in every tensor that ids index.

Besides the input and output embeddings, that can be a bias, or a second table such as Gemma 3n's
`embed_tokens_per_layer`. They are found by asking the model's class: it is built twice without
weights, the second time with a larger vocabulary, and each tensor that grows is one.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from inspect import signature
from typing import Any

from tokviz.building.editing.result import NewToken
from tokviz.building.editing.roles import with_id
from tokviz.runtime.errors import TokvizError

_PER_LAYER = "vocab_size_per_layer_input"
"""The size of Gemma's second table, which can have fewer rows than the first."""
_STEP = 1024
"""The trial's further ids: more than a class rounds its vocabulary up by."""


def resize(model: Any, tokens: Sequence[NewToken]) -> None:
    """Set each new token's rows to the mean of those of its old ids, or of all if it has none.

    A matrix with spare rows, as many are padded, uses those first and never shrinks. A model that
    cannot take the tokens is refused before it is changed.
    """
    import torch  # An optional dependency.

    if not hasattr(model, "resize_token_embeddings"):
        raise TokvizError("That is no transformers model: it has no resize_token_embeddings.")
    if not tokens:
        return
    model = model.get_base_model() if hasattr(model, "get_base_model") else model  # PEFT's wrapper.
    rows = len(model.get_input_embeddings().weight)
    if (highest := max(max(token.from_ids, default=0) for token in tokens)) >= rows:
        raise TokvizError(
            f"The model has {rows:,} rows, but the source's ids reach {highest:,}. "
            "It is another tokenizer's model."
        )
    size = max(rows, *(token.id + 1 for token in tokens))
    _check_ids_are_text(model, tokens)
    stated = getattr(model.config.get_text_config(), "vocab_size", None)
    if size > rows and stated not in (None, rows):
        raise TokvizError(
            f"{type(model).__name__} has {rows:,} rows for a vocab_size of {stated:,}, so it would "
            "not load again once resized. Resize this model by hand."
        )
    axes = _axes_of_ids(model, rows, grows=size > rows)
    old_rows = {name: _tensors(model)[name].shape[axis] for name, axis in axes.items()}
    size_keys = _size_keys(model.config, rows)

    if size > rows:
        # transformers' own means take time, and some classes do not have that argument.
        has_means = "mean_resizing" in signature(model.resize_token_embeddings).parameters
        model.resize_token_embeddings(size, **({"mean_resizing": False} if has_means else {}))
    layers = model.get_input_embeddings(), model.get_output_embeddings()
    own = (getattr(layer, name, None) for layer in layers for name in ("weight", "bias"))
    with torch.no_grad():
        for tensor in own:
            if tensor is not None:
                _set_means(tensor, rows, tokens)
        for name, axis in axes.items():
            if (tensor := _tensors(model)[name]).is_floating_point():
                _grow(model.get_submodule(name.rpartition(".")[0]), tensor, axis, size)
                _set_means(tensor.movedim(axis, 0), old_rows[name], tokens)
    for config, key in size_keys:
        setattr(config, key, max(size, getattr(config, key)))


def _check_ids_are_text(model: Any, tokens: Sequence[NewToken]) -> None:
    """Refuse a model that takes all ids from some offset on for images or sound, as Gemma 3n."""
    offsets = [module.vocab_offset for module in model.modules() if hasattr(module, "vocab_offset")]
    if offsets and (id := max(token.id for token in tokens)) >= min(offsets):
        raise TokvizError(
            f"{type(model).__name__} takes the ids from {min(offsets):,} on for images or sound, "
            f"so the id {id:,} cannot be text. Resize its text model alone."
        )


def _axes_of_ids(model: Any, rows: int, grows: bool) -> dict[str, int]:
    """Return the axis that ids index in each such tensor. Refuse one that no mean can extend."""
    tensors, axes = _tensors(model), {}
    before, after = _shapes_if_built(model, rows, 0), _shapes_if_built(model, rows, _STEP)
    for name in filter(tensors.__contains__, before):
        for axis, (old, new) in enumerate(zip(before[name], after[name], strict=True)):
            is_by_id = new - old == _STEP and tensors[name].shape[axis] == old <= rows
            if is_by_id and (tensors[name].is_floating_point() or not grows):
                axes[name] = axis
            elif old != new and grows:
                raise TokvizError(
                    f"{type(model).__name__} cannot be resized: {name} depends on the vocabulary, "
                    "but is not one row of weights for each id. Resize this model by hand."
                )
    return axes


def _shapes_if_built(model: Any, rows: int, more_ids: int) -> dict[str, tuple[int, ...]]:
    """Return the shapes of the tensors that the model's class makes for a larger vocabulary."""
    import torch

    config = deepcopy(model.config)
    for part, key in _size_keys(config, rows):
        setattr(part, key, getattr(part, key) + more_ids)
    try:
        with torch.random.fork_rng(devices=[]), torch.device("meta"):
            built = type(model)(config)
    except Exception as error:  # A model's own code can raise anything.
        raise TokvizError(
            f"{type(model).__name__} cannot be built from its config ({error}), so it is not known "
            "which of its tensors need new rows. Resize this model by hand."
        ) from error
    return {name: tuple(tensor.shape) for name, tensor in _tensors(built).items()}


def _size_keys(config: Any, rows: int) -> list[tuple[Any, str]]:
    """List the keys that state the size of the vocabulary, each with the config that has it."""
    parts = {id(part): part for part in (config, config.get_text_config())}.values()
    keys = [(part, "vocab_size") for part in parts if getattr(part, "vocab_size", None) == rows]
    return keys + [(part, _PER_LAYER) for part in parts if getattr(part, _PER_LAYER, None)]


def _tensors(model: Any) -> dict[str, Any]:
    parameters = model.named_parameters(remove_duplicate=False)
    return dict(parameters) | dict(model.named_buffers(remove_duplicate=False))


def _grow(module: Any, tensor: Any, axis: int, size: int) -> None:
    """Add zeros along an axis that `resize_token_embeddings` has left too short."""
    import torch

    if (length := tensor.shape[axis]) >= size:
        return
    zeros = tensor.new_zeros((*tensor.shape[:axis], size - length, *tensor.shape[axis + 1 :]))
    tensor.data = torch.cat([tensor, zeros], axis)
    for name in ("in_features",) if axis else ("num_embeddings", "out_features"):
        if getattr(module, name, None) == length:
            setattr(module, name, size)


def _set_means(tensor: Any, rows: int, tokens: Sequence[NewToken]) -> None:
    """Fill in the new tokens' rows of a tensor that had so many before."""
    import torch

    rows = min(rows, *(token.id for token in tokens))
    for token in tokens:
        old = tensor[[id for id in token.from_ids if id < rows] or slice(rows)]
        tensor[token.id] = old.mean(0, dtype=torch.promote_types(old.dtype, torch.float))


def set_roles(model: Any, role_ids: Mapping[str, int]) -> None:
    """Give the model's configs these ids, or saving it would write the old ones back."""
    generation = getattr(model, "generation_config", None)
    for config in filter(None, (model.config, model.config.get_text_config(), generation)):
        for role, id in role_ids.items():
            key = f"{role}_token_id"
            setattr(config, key, with_id(getattr(config, key, None), id))
