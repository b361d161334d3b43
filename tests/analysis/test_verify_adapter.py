"""The adapter check, against what PEFT really saves and loads."""

import json
import shutil

import pytest

from tests import scale
from tests.hub_mock import REPOSITORY, hub
from tokviz.analysis.verify.adapter import check_adapter
from tokviz.loading.isolation import open_isolated
from tokviz.loading.loader import load_tokenizers
from tokviz.loading.names import locate
from tokviz.runtime.resources import DEMOS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

NEW = ["<|plan|>", "<|act|>"]
BOTH = ["embed_tokens", "lm_head"]
WEIGHTS = "adapter_model.safetensors"
SETUPS = {
    "plain": lambda ids: {},
    "copy-both": lambda ids: {"modules_to_save": BOTH},
    "copy-input": lambda ids: {"modules_to_save": BOTH[:1]},
    "copy-output": lambda ids: {"modules_to_save": BOTH[1:]},
    "copy-tying": lambda ids: {"modules_to_save": BOTH[:1], "ensure_weight_tying": True},
    "tokens": lambda ids: {"trainable_token_indices": ids},
    "tokens-one": lambda ids: {"trainable_token_indices": ids[:1]},
    "tokens-both": lambda ids: {"trainable_token_indices": dict.fromkeys(BOTH, ids)},
    "tokens-output": lambda ids: {"trainable_token_indices": {"lm_head": ids}},
    "lora-input": lambda ids: {"target_modules": ["q_proj", "embed_tokens"]},
    "lora-both": lambda ids: {"target_modules": BOTH},
    "lora-tying": lambda ids: {"target_modules": BOTH[:1], "ensure_weight_tying": True},
}
QUICK = {
    ("plain", False, 0, "auto"),
    ("plain", True, 0, False),
    ("plain", False, 8, "auto"),
    ("copy-both", False, 8, "auto"),
    ("copy-input", True, 0, False),
    ("tokens", True, 0, False),
    ("tokens", False, 0, False),
    ("tokens-one", True, 8, "auto"),
    ("lora-both", False, 0, False),
    ("lora-both", False, 8, False),
}
CASES = [
    case if (case := (setup, tied, spare, saves)) in QUICK else scale.thorough(*case)
    for setup in SETUPS
    for tied in (True, False)
    for spare in (0, 8)
    for saves in ("auto", False, True)
]


def tokenizer_of(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def make_base(folder, tied=False, spare=0):
    from transformers import LlamaConfig, LlamaForCausalLM

    tokenizer = tokenizer_of(DEMOS / "instruct")
    tokenizer.save_pretrained(folder)
    shape = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    config = LlamaConfig(
        vocab_size=len(tokenizer) + spare,
        tie_word_embeddings=tied,
        eos_token_id=tokenizer.eos_token_id,
        intermediate_size=8,
        **shape,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    return folder


def train(base, out, setup="copy-both", saves="auto", rows=None):
    """Add tokens as a fine-tuner does, and move each trainable weight. Return the model and ids."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    tokenizer, model = tokenizer_of(base), AutoModelForCausalLM.from_pretrained(base)
    tokenizer.add_tokens(NEW, special_tokens=True)
    ids = tokenizer.convert_tokens_to_ids(NEW)
    if rows or len(tokenizer) > model.config.vocab_size:
        model.resize_token_embeddings(rows or len(tokenizer), mean_resizing=False)
    settings = {"target_modules": ["q_proj"], "task_type": "CAUSAL_LM"} | SETUPS[setup](ids)
    model = get_peft_model(model, LoraConfig(r=2, **settings))
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter.normal_()
    model.save_pretrained(out, save_embedding_layers=saves)
    tokenizer.save_pretrained(out)
    return model, ids


def rows_of(model, ids):
    """Return the ids' input and output rows, as the model's layers compute them."""
    import torch

    with torch.no_grad():
        output = model.get_output_embeddings()(torch.eye(8)).T[ids]
        return model.get_input_embeddings()(torch.tensor(ids)), output


def checked(name):
    return check_adapter(load_tokenizers([name])[0])


def said(result):
    return " ".join([*(fault.summary for fault in result.faults), *result.not_checked])


def rewrite(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bases")
    kinds = [(tied, spare) for tied in (True, False) for spare in (0, 8)]
    return {kind: make_base(folder / f"base-{kind[0]}-{kind[1]}", *kind) for kind in kinds}


@pytest.fixture(scope="module")
def sound(bases, tmp_path_factory):
    train(bases[False, 0], folder := tmp_path_factory.mktemp("sound"))
    return folder


@pytest.fixture
def lora(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "lora")


@pytest.mark.parametrize(("setup", "tied", "spare", "saves"), CASES)
def test_it_passes_if_peft_brings_the_new_rows_back(setup, tied, spare, saves, bases, tmp_path):
    import torch
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    trained, ids = train(bases[tied, spare], tmp_path, setup, saves)
    fresh = AutoModelForCausalLM.from_pretrained(bases[tied, spare])
    if spare:  # Mark the spare rows. One that merely stays is not the adapter's.
        for layer in (fresh.get_input_embeddings(), fresh.get_output_embeddings()):
            layer.weight.data[ids] = 7
    else:
        fresh.resize_token_embeddings(ids[-1] + 1, mean_resizing=False)
    loaded = rows_of(PeftModel.from_pretrained(fresh, tmp_path), ids)
    if spare:
        survive = not any((rows == 7).all(1).any() for rows in loaded)
    else:
        survive = all(map(torch.allclose, loaded, rows_of(trained, ids)))

    result = checked(tmp_path)
    assert not result.not_checked
    assert survive == (not result.faults), said(result)
    assert all("row is saved" in fault.summary for fault in result.faults)


def test_a_sound_adapter_and_what_is_no_adapter(sound, bases):
    for result in (checked(sound), check_adapter(open_isolated(locate(sound)))):
        assert (said(result), result.remarks) == ("", [])
        assert "It saves the rows of 2 new tokens" in result.summary
    for name in (bases[False, 0], sound / "tokenizer.json", "bytes"):
        assert checked(name) is None


def test_a_tokenizer_that_was_not_saved(lora):
    for file in [*lora.glob("token*"), *lora.glob("*.jinja")]:
        file.unlink()
    assert "not the one that was trained" in checked(lora).faults[0].summary


def test_rows_that_auto_peft_model_cannot_load(bases, tmp_path):
    from peft import AutoPeftModelForCausalLM

    rows = len(tokenizer_of(bases[False, 8])) + 2
    train(bases[False, 8], tmp_path, "plain", rows=rows)
    with pytest.raises(RuntimeError, match="size mismatch"):
        AutoPeftModelForCausalLM.from_pretrained(tmp_path)
    mismatch, frozen = checked(tmp_path).remarks
    assert f"resize_token_embeddings({rows})" in mismatch
    assert "not trained" in frozen


def test_an_end_on_which_the_base_does_not_stop(lora):
    from peft import AutoPeftModelForCausalLM

    id = tokenizer_of(lora).convert_tokens_to_ids(NEW[0])
    template = lora / "chat_template.jinja"
    source = template.read_text().replace("eos_token", repr(NEW[0]))
    template.write_text(source.replace(tokenizer_of(lora).eos_token, NEW[0]))
    [fault] = checked(lora).faults
    assert f"{id}]" in fault.remedy
    template.unlink()
    rewrite(lora / "tokenizer_config.json", lambda config: config.update(eos_token=NEW[0]))
    assert checked(lora).faults == [fault]
    (lora / "generation_config.json").write_text(json.dumps({"eos_token_id": id}))
    assert "PEFT does not read it" in checked(lora).not_checked[0]
    assert AutoPeftModelForCausalLM.from_pretrained(lora).generation_config.eos_token_id != id


def swap_two_ids(file):
    vocabulary = file["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (swap_two_ids, "changes the meaning of 2 ids"),
        (lambda file: file.update(normalizer={"type": "Lowercase"}), "gets other ids"),
        (lambda file: file["model"]["merges"].pop(0), "gets other ids"),
    ],
)
def test_ids_that_no_longer_fit(change, message, lora):
    rewrite(lora / "tokenizer.json", change)
    assert message in checked(lora).faults[0].summary


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:20], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (lambda data: data.replace(b'"shape"', b'"shope"'), "not a safetensors file"),
    ],
)
def test_damaged_weights(spoil, message, lora):
    (lora / WEIGHTS).write_bytes(spoil((lora / WEIGHTS).read_bytes()))
    assert message in checked(lora).faults[0].summary


def test_what_cannot_be_checked_is_no_pass(lora):
    data = (lora / WEIGHTS).read_bytes()
    (lora / WEIGHTS).write_bytes(data.replace(b"lm_head", b"my_head"))
    assert "could be in base_model.model.my_head." in checked(lora).not_checked[0]
    (lora / WEIGHTS).rename(lora / "adapter_model.bin")
    assert "never opens" in checked(lora).not_checked[0]
    rewrite(lora / "adapter_config.json", lambda c: c.update(base_model_name_or_path="/gone"))
    assert "no such directory" in checked(lora).not_checked[0]


def test_an_adapter_on_the_hub_is_checked_by_its_header(sound, tmp_path, monkeypatch):
    files = {f"lora/{file.name}": file.read_bytes() for file in sound.iterdir()}
    spoilt = files[f"lora/{WEIGHTS}"].replace(b"lm_head.", b"lora_hd.")
    with hub([files], tmp_path) as server:
        server.serve_this_process(monkeypatch)
        assert said(checked(f"hf:{REPOSITORY}/lora")) == ""
        server.commit(files | {f"lora/{WEIGHTS}": spoilt})
        assert "No output embedding row" in said(checked(f"hf:{REPOSITORY}/lora"))
    assert not [*tmp_path.rglob(f"snapshots/*/lora/{WEIGHTS}")]


def test_a_renamed_reserved_token_needs_a_row_too(bases, tmp_path):
    base = shutil.copytree(bases[False, 8], tmp_path / "base")
    train(base, tmp_path / "lora", "tokens-output")
    tokenizer = tokenizer_of(base)
    tokenizer.add_tokens(["<|reserved_0|>", "<|reserved_1|>"], special_tokens=True)
    tokenizer.save_pretrained(base)
    [fault] = checked(tmp_path / "lora").faults
    assert "No input embedding row is saved for 2 new tokens" in fault.summary
