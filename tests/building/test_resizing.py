"""Every tensor that ids index gets its new rows, in real models of transformers."""

import pytest

from tests import scale
from tokviz.building.editing.resizing import resize
from tokviz.building.editing.result import NewToken
from tokviz.runtime.errors import TokvizError

pytestmark = pytest.mark.slow

ROWS = 48
LAYER = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
LAYER |= {"intermediate_size": ROWS, "vocab_size": ROWS}  # A size that only looks like the ids'.
GEMMA = LAYER | {"num_key_value_heads": 1, "head_dim": 8, "hidden_size_per_layer_input": 4}
GEMMA |= {"num_kv_shared_layers": 0, "layer_types": ["full_attention"]}
GEMMA_3N = GEMMA | {"vocab_size_per_layer_input": ROWS - 8, "activation_sparsity_pattern": [0.0]}
BART = {"vocab_size": ROWS, "d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
MODELS = {
    "Gemma3nForCausalLM": (GEMMA_3N, "model.embed_tokens_per_layer.weight"),
    "Gemma4ForCausalLM": (
        GEMMA | {"vocab_size_per_layer_input": ROWS},
        "model.embed_tokens_per_layer.weight",
    ),
    "BertForMaskedLM": (LAYER, "cls.predictions.bias"),
    "MobileBertForMaskedLM": (
        LAYER | {"embedding_size": 8, "intra_bottleneck_size": 8},
        "cls.predictions.dense.weight",
    ),
    "BartForConditionalGeneration": (BART, "final_logits_bias"),
}


def built(name, settings):
    import transformers

    model_class = getattr(transformers, name)
    return model_class(model_class.config_class(**settings)).eval()


def token(id, from_ids=(3, 5)):
    return NewToken(id=id, piece="new", from_ids=list(from_ids))


@pytest.mark.parametrize(
    ("name", "id"),
    [
        *((name, ROWS + 1) for name in MODELS),
        ("Gemma3nForCausalLM", ROWS - 2),  # A spare row, which only its first table has.
        *(scale.thorough(name, ROWS - 2) for name in list(MODELS)[1:]),
    ],
)
def test_a_new_id_runs_and_the_saved_model_loads(name, id, tmp_path):
    import torch

    settings, further = MODELS[name]
    model = built(name, settings)
    model.state_dict()[further].normal_()
    axis = int(further.endswith(("dense.weight", "logits_bias")))
    old = model.state_dict()[further].clone().movedim(axis, 0)
    logits = model(torch.tensor([[3, 4]])).logits

    resize(model, [token(id)])
    new = model.state_dict()[further].movedim(axis, 0)
    torch.testing.assert_close(new[id], old[[3, 5]].mean(0))
    assert torch.equal(new[: ROWS - 8], old[: ROWS - 8])
    torch.testing.assert_close(model(torch.tensor([[3, 4]])).logits[..., :40], logits[..., :40])
    model.save_pretrained(tmp_path)
    ids = torch.tensor([[3, id]])
    assert model(ids).logits.shape[-1] == max(ROWS, id + 1)
    torch.testing.assert_close(type(model).from_pretrained(tmp_path)(ids).logits, model(ids).logits)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("DeepseekV4ForCausalLM", "tid2eid"),
        ("MllamaForCausalLM", "not load again"),
        ("Gemma3nForConditionalGeneration", "images or sound"),
    ],
)
def test_a_model_that_cannot_take_new_ids_is_refused_unchanged(name, cause, monkeypatch):
    import torch
    from transformers import AutoModel

    build = AutoModel.from_config  # Gemma's vision tower would need timm.
    monkeypatch.setattr(
        AutoModel,
        "from_config",
        lambda config: torch.nn.Identity() if "vision" in config.model_type else build(config),
    )
    with torch.device("meta"):
        model = built(name, {"num_hidden_layers": 1} if "Causal" in name else {})
    rows = len(model.get_input_embeddings().weight)
    with pytest.raises(TokvizError, match=cause):
        resize(model, [token(rows)])
    assert len(model.get_input_embeddings().weight) == rows
