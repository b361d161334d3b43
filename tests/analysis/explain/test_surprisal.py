import math

import pytest

from tests import real
from tokviz.analysis.explain import surprisal as module
from tokviz.loading.handle import open_spec
from tokviz.loading.spec import TokenizerSpec
from tokviz.loading.weights import locate_weights

pytestmark = pytest.mark.slow

TEXT = "The naïve cat sat on the mat, and then it sat on the hat."


def score(text, **options):
    handle = open_spec(TokenizerSpec(real.path("gpt2")))
    result = real.load("gpt2").inspect(text, **options)
    return module.surprisal(handle, locate_weights("hf:distilbert/distilgpt2"), result), result.ids


def test_it_equals_the_models_own_loss():
    import torch
    from transformers import AutoModelForCausalLM

    scores, ids = score(TEXT)
    model = AutoModelForCausalLM.from_pretrained(locate_weights("hf:distilbert/distilgpt2"))
    batch = torch.tensor([[50256, *ids]])
    bits = model(batch, labels=batch).loss.item() * len(ids) / math.log(2)
    assert scores.bits.sum() == pytest.approx(bits, rel=1e-4)
    assert scores.bits_per_byte == pytest.approx(bits / len(TEXT.encode()), rel=1e-4)


def test_bits_per_byte_leaves_truncated_bytes_out():
    start = "The naïve cat"
    alone, ids = score(start)
    assert score(TEXT, max_len=len(ids))[0].bits_per_byte == pytest.approx(alone.bits_per_byte)


def test_a_text_past_the_window_scores_every_token(monkeypatch):
    whole, ids = score(TEXT)
    monkeypatch.setattr(module, "_MAX_WINDOW", 8)
    windowed, _ = score(TEXT)
    assert len(windowed.bits) == len(ids)
    assert windowed.bits[:7] == pytest.approx(whole.bits[:7], abs=1e-3)
    assert score("")[0].bits_per_byte is None
