import pytest

import tokviz
from tests import real
from tokviz.analysis.vocabulary import embeddings
from tokviz.loading import weights
from tokviz.loading.handle import open_spec
from tokviz.loading.names import locate
from tokviz.loading.spec import TokenizerSpec

pytestmark = pytest.mark.slow

# The verified under-trained tokens of GPT-2 in Land and Bartolo's report (cohere-ai/magikarp).
PUBLISHED = [40241, 30905, 39752, 40240, 30898, 45544, 36173, 30212, 42089, 30897, 30208, 23090]
PUBLISHED += [37574, 31573, 14827, 42066, 9364, 39749, 39142, 39714, 40219, 30899, 13150, 5815]
PUBLISHED += [17629, 39655]


def test_gpt2_against_the_published_list():
    handle = open_spec(TokenizerSpec(real.path("gpt2")))
    folder = weights.locate_weights("hf:openai-community/gpt2")
    audit = embeddings.read_embeddings(handle, folder)
    assert (audit.rows, audit.ids, audit.tied) == (50257, 50257, True)
    ids = [candidate.piece.id for candidate in audit.candidates]
    assert set(ids[: len(PUBLISHED)]) == set(PUBLISHED)
    assert audit.candidates[0].value == pytest.approx(0.00143921, rel=0.05)
    near = embeddings.nearest_neighbours(handle, folder, handle.backend.find("ĠMonday"))
    assert near[0].piece.spelling.endswith("day")


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
def test_untied_embeddings_go_by_their_norm(file, tmp_path):
    import torch
    from safetensors.torch import save_file

    matrix = torch.randn(1000, 16, generator=torch.Generator().manual_seed(0))
    matrix[700] /= 100
    tensors = {"model.embed_tokens.weight": matrix, "lm_head.weight": matrix + 1}
    (save_file if "safe" in file else torch.save)(tensors, tmp_path / file)
    audit = embeddings.read_embeddings(open_spec(locate("demo:yaml")), tmp_path)
    assert (audit.tied, audit.candidates[0].piece.id) == (False, 700)
    first = tokviz.lint("demo:yaml", weights=tmp_path).findings[0]
    assert (first.code, first.severity) == ("embedding-rows", "error")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_is_never_run(tmp_path):
    import torch

    torch.save({"wte.weight": Trap(tmp_path / "ran")}, tmp_path / "pytorch_model.bin")
    with pytest.raises(ValueError, match="Only plain tensors"):
        weights.read_matrices(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_without_torch(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match="pip install torch"):
        weights.read_matrices(tmp_path)


def test_smollm2_goes_by_its_unused_specials():
    name = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    audit = embeddings.read_embeddings(open_spec(locate(name)), weights.locate_weights(name))
    first = [candidate.piece.spelling for candidate in audit.candidates[:13]]
    assert audit.indicator == "cosine distance from 11 unused special tokens"
    assert "MetaInfoClass" in first
    assert not {"Ġyoga", "Ġfrogs"} & {candidate.piece.spelling for candidate in audit.candidates}


def saved(folder, rows, spare=None):
    import torch
    from safetensors.torch import save_file

    matrix = torch.randn(rows, 16, generator=torch.Generator().manual_seed(0))
    if spare is not None:
        matrix = torch.cat([matrix, spare(matrix[:40])])
    save_file({"wte.weight": matrix}, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("spare", [None, lambda rows: rows * 0, lambda rows: -rows])
def test_no_list_without_a_sound_reference(spare, tmp_path):
    result = tokviz.lint("demo:char", weights=saved(tmp_path, 91, spare))
    assert "under-trained-token" not in [finding.code for finding in result.findings]
    assert embeddings.NO_REFERENCE in result.notices


@pytest.mark.parametrize(
    ("tokenizer", "model"),
    [
        ("t5", "openai-community/gpt2"),
        ("gpt2", "google-t5/t5-small"),
        ("roberta", "openai-community/gpt2"),  # Their sizes are only 8 apart.
    ],
)
def test_another_tokenizers_weights_are_refused(tokenizer, model):
    with pytest.raises(ValueError, match=r"cannot be those of .* of the ids mean the same"):
        tokviz.lint(real.path(tokenizer), weights=f"hf:{model}")


@pytest.mark.parametrize("rows", [500, 8000])
def test_weights_alone_are_refused_by_their_size(rows, tmp_path):
    with pytest.raises(ValueError, match=f"they have {rows:,} rows, and it has 3,072 ids"):
        tokviz.lint("demo:bpe", weights=saved(tmp_path, rows))
