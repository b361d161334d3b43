"""Give a transformers model a row for each new token."""

from collections.abc import Mapping, Sequence
from typing import Any

from tokviz.building.editing.result import NewToken
from tokviz.building.editing.roles import with_id
from tokviz.runtime.errors import TokvizError


def resize(model: Any, tokens: Sequence[NewToken]) -> None:
    """Set each new token's rows to the mean of those of its old ids, or of all if it has none.

    A matrix with spare rows, as many are padded, uses those first and never shrinks.
    """
    import torch  # An optional dependency.

    if not hasattr(model, "resize_token_embeddings"):
        raise TokvizError("That is no transformers model: it has no resize_token_embeddings.")
    if not tokens:
        return
    rows = len(model.get_input_embeddings().weight)
    if (highest := max(max(token.from_ids, default=0) for token in tokens)) >= rows:
        raise TokvizError(
            f"The model has {rows:,} rows, but the source's ids reach {highest:,}. "
            "It is another tokenizer's model."
        )
    if (size := max(token.id for token in tokens) + 1) > rows:
        model.resize_token_embeddings(size, mean_resizing=False)
    layers = model.get_input_embeddings(), model.get_output_embeddings()
    tensors = [getattr(layer, name, None) for layer in layers for name in ("weight", "bias")]
    if (bias := getattr(model, "final_logits_bias", None)) is not None:  # BART and its kin.
        tensors.append(bias[0])
    old_rows = min(rows, *(token.id for token in tokens))
    with torch.no_grad():
        for tensor in {id(t): t for t in tensors if t is not None}.values():
            for token in tokens:
                old = tensor[token.from_ids] if token.from_ids else tensor[:old_rows]
                tensor[token.id] = old.mean(0, dtype=torch.promote_types(old.dtype, torch.float))


def set_roles(model: Any, role_ids: Mapping[str, int]) -> None:
    """Give the model's configs these ids, or saving it would write the old ones back."""
    generation = getattr(model, "generation_config", None)
    for config in filter(None, (model.config, model.config.get_text_config(), generation)):
        for role, id in role_ids.items():
            key = f"{role}_token_id"
            setattr(config, key, with_id(getattr(config, key, None), id))
