"""Work out which embedding rows a PEFT adapter brings, from its config and its tensors' shapes.

| Tensor of an embedding module           | Saved by                                   | Rows      |
|-----------------------------------------|--------------------------------------------|-----------|
| `weight`, `base_layer.weight`           | `modules_to_save`, `save_embedding_layers` | all       |
| `token_adapter.trainable_tokens_delta`  | `trainable_token_indices`                  | the named |
| `lora_embedding_A`, `lora_B.weight`     | `target_modules`                           | see below |

LoRA only adds to a row. So it restores a row that the base has, and none that a resize made.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokviz.formats.config_files import LANGUAGE_MODEL_KEYS
from tokviz.loading import adapters
from tokviz.loading.hub_names import Reference
from tokviz.loading.spec import TokenizerSpec
from tokviz.loading.tensor_shapes import Shapes, download_shapes, read_shapes
from tokviz.loading.weights import is_input_embedding, is_output_embedding
from tokviz.model.config_files import MODEL_CONFIG, as_ids
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined
from tokviz.runtime.json_files import read_object

WEIGHTS = "adapter_model.safetensors"
INPUT, OUTPUT = "input embedding", "output embedding"

_PICKLED = "adapter_model.bin"
_NO_OUTPUT = ("SEQ_CLS", "TOKEN_CLS", "QUESTION_ANS", "FEATURE_EXTRACTION")
_TENSOR = re.compile(
    r"(?:base_model\.model\.)?(?P<module>.+?)(?:\.token_adapter|\.base_layer|\.modules_to_save)*"
    r"\.(?P<kind>weight|trainable_tokens_delta|lora_embedding_[AB]|lora_[AB]\.weight)"
)


class UnreadError(TokvizError):
    """The adapter's weights are in no file that tokviz reads."""


class BaseModel(NamedTuple):
    """What a base's files tell of its embeddings."""

    rows: int
    is_tied: bool | None
    """Whether the output embeddings are the input's. None if the files do not say."""
    has_per_layer_table: bool

    @classmethod
    def of(cls, base: TokenizerSpec, ids: int) -> "BaseModel":
        """Read the config, and any local weights. `ids` stands in for a size that is not stated."""
        assert base.path
        config: dict[str, Any] = {}
        shapes: Shapes = {}
        with confined(base.roots):
            with suppress(TokvizError):
                config = read_object(base.path / MODEL_CONFIG)
            with suppress(TokvizError):
                files = base.path.glob("model*.safetensors")
                shapes = {n: shape for file in files for n, shape in read_shapes(file).items()}
        parts = [config[key] for key in LANGUAGE_MODEL_KEYS if isinstance(config.get(key), dict)]
        text = config | (parts[0] if parts else {})
        is_tied = config.get("tie_word_embeddings", text.get("tie_word_embeddings"))
        # transformers saves no tensor twice. A cache can hold only some of the shards.
        if not isinstance(is_tied, bool):
            has_output = any(map(is_output_embedding, shapes))
            is_whole = any(map(is_input_embedding, shapes)) and not base.hub_name
            is_tied = False if has_output else is_whole or None
        rows = next(iter(as_ids(text.get("vocab_size"))), ids)
        return cls(rows, is_tied, bool(text.get("hidden_size_per_layer_input")))


@dataclass
class Table:
    """What an adapter holds of the input or the output embeddings."""

    rows: int = 0
    """The rows of the whole table, if that is saved."""
    is_a_trained_copy: bool = False
    """Whether that is one of the `modules_to_save`, which PEFT copies, and so unties."""
    single_rows: set[int] = field(default_factory=set)
    lora_rows: int = 0
    """The base's rows to which a LoRA adds."""
    has_lora: bool = False

    def has(self, id: int) -> bool:
        return id < max(self.rows, self.lora_rows) or id in self.single_rows

    def trains(self, id: int) -> bool:
        return self.is_a_trained_copy or self.has_lora or id in self.single_rows


@dataclass
class SavedRows:
    base: BaseModel
    config: Mapping[str, Any]
    input: Table = field(default_factory=Table)
    output: Table = field(default_factory=Table)
    unknown: list[str] = field(default_factory=list)
    """The tensors that could be embeddings under a name that tokviz does not know."""
    has_per_layer_table: bool = False

    def lacking(self, ids: Sequence[int]) -> dict[str, list[int]]:
        """Return those of the ids that loading gives no saved row, for each table that has some."""
        sides = {INPUT: (self.input, self.output), OUTPUT: (self.output, self.input)}
        if self.config.get("task_type") in _NO_OUTPUT:
            del sides[OUTPUT]
        found = {
            name: [id for id in ids if not (table.has(id) or self._shares(other, id))]
            for name, (table, other) in sides.items()
        }
        if self.base.is_tied is not False and found.get(OUTPUT) == found[INPUT]:
            del found[OUTPUT]  # It is one fault.
        return {name: ids for name, ids in found.items() if ids}

    def remedy(self, ids: Sequence[int]) -> str:
        """Say how to train and save the rows of these ids."""
        is_a_run = len(ids) > 4 and max(ids) - min(ids) == len(ids) - 1
        listed = f"list(range({min(ids)}, {max(ids) + 1}))" if is_a_run else "NEW_IDS"
        listed = str(list(ids)) if len(ids) <= 4 else listed
        modules = "modules_to_save=['embed_tokens', 'lm_head']"
        if self.config.get("task_type") in _NO_OUTPUT:
            modules = "modules_to_save=['embed_tokens']"
        elif self.base.is_tied:
            modules += ", ensure_weight_tying=True"
        else:
            listed = f"{{'embed_tokens': {listed}, 'lm_head': {listed}}}"
        return (
            f"Train again with LoraConfig(trainable_token_indices={listed}) or "
            f"LoraConfig({modules}), by your model's names for those modules. If the trained "
            "model is still in memory, save_pretrained(..., save_embedding_layers=True) keeps "
            "the rows that it ran with."
        )

    def _shares(self, other: Table, id: int) -> bool:
        """Tell whether a row of the other table reaches this one too, by their being tied."""
        if not self.base.is_tied:
            return False
        if self.config.get("ensure_weight_tying") and other is self.input:
            return other.has(id)
        is_in_place = id < other.rows and not other.is_a_trained_copy
        return is_in_place or (id in other.single_rows and other is self.input)

    def add(self, name: str, shape: tuple[int, ...]) -> None:
        """Take note of one of the adapter's tensors."""
        if len(shape) != 2 or 0 in shape:  # DeepSpeed leaves a tensor empty, unless it is gathered.
            return
        if ".original_module." in name:  # The unused twin of one of the `modules_to_save`.
            return
        parts = _TENSOR.fullmatch(name)
        module, kind = parts.groups() if parts else (name, "")
        if is_input_embedding(f"{module}.weight"):
            table = self.input
        elif is_output_embedding(f"{module}.weight"):
            table = self.output
        else:
            is_per_layer = module.endswith("embed_tokens_per_layer")
            self.has_per_layer_table |= is_per_layer and "lora" not in kind
            is_a_table = "lora" not in kind and (shape[0] >= self.base.rows or "delta" in kind)
            self.unknown += [name] if is_a_table and not is_per_layer else []
            return
        if kind == "weight":
            table.rows = max(table.rows, shape[0])
            copied = map(str, self.config.get("modules_to_save") or ())
            table.is_a_trained_copy |= any(map(module.endswith, copied))
        elif kind == "trainable_tokens_delta":
            ids = self._trainable_ids(module)
            table.single_rows.update(ids if len(ids) == shape[0] else ())
        elif kind in ("lora_embedding_A", "lora_B.weight"):
            table.has_lora = True
            table.lora_rows = min(shape[kind == "lora_embedding_A"], self.base.rows)

    def _trainable_ids(self, module: str) -> tuple[int, ...]:
        stated = self.config.get("trainable_token_indices") or self.config.get("token_indices")
        if isinstance(stated, dict):
            stated = next((ids for key, ids in stated.items() if module.endswith(key)), None)
        return as_ids(stated)


def read(adapter: TokenizerSpec, base: BaseModel, offline: bool) -> SavedRows:
    """Read the header of an adapter's weights, here or on the Hub."""
    assert adapter.path
    if reference := adapters.hub_reference(adapter):
        place = Reference.parse(reference)
        file = place._replace(inside=f"{place.inside}/{WEIGHTS}".lstrip("/"))
        shapes = download_shapes(file.at(str(place.revision)), offline)
    else:
        with confined(adapter.roots):
            path = adapter.path / WEIGHTS
            shapes = read_shapes(path) if path.is_file() else None
    if shapes is None:
        raise UnreadError(
            f"The adapter has no {WEIGHTS}. An {_PICKLED} is a pickle, which tokviz never opens: "
            "save it again with safe_serialization=True."
        )
    config = adapters.read_config(adapter)
    if not isinstance(config.get("modules_to_save"), list):
        config["modules_to_save"] = None
    saved = SavedRows(base, config)
    for name, shape in shapes.items():
        saved.add(name, shape)
    return saved
