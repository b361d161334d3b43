"""Real trainers, data sets and data loaders. The reference is what the loader itself yields."""

import itertools
import random

import numpy as np
import pytest

import tokviz
from tests.analysis.audit import published
from tests.analysis.audit.data import DOCUMENTS, SENTENCES, TOKENIZER, exchange, faults, labelled
from tokviz.runtime import limits

pytestmark = pytest.mark.slow

SHAPES = ["ua", "suaua", "ua", "uaua", "sua"] * 3
CHATS = [*published.conversations(SHAPES)]
PAIRS = [{"prompt": row["messages"][:-1], "completion": row["messages"][-1:]} for row in CHATS]
TEXTS = [{"text": text} for text in SENTENCES[:15]]
IDS = [labelled(number) for number in range(10)]


def tiny_model(native):
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(native), num_hidden_layers=1, **sizes))
    model.register_forward_pre_hook(lambda *_: pytest.fail("The model was run."))
    return model


@pytest.fixture
def sft(tmp_path):
    def make(rows, template="qwen2_5", pad=None, collator=None, **settings):
        import copy

        from datasets import Dataset
        from trl import SFTConfig, SFTTrainer

        native = copy.deepcopy(published.tokenizers(template)[0])
        native.pad_token = native.eos_token if pad == "eos" else native.pad_token
        dataset = Dataset.from_list(rows) if isinstance(rows, list) else rows
        arguments = {"use_cpu": True, "bf16": False, "per_device_train_batch_size": 4}
        config = SFTConfig(tmp_path, report_to=[], **arguments | settings)
        return SFTTrainer(tiny_model(native), config, collator, dataset, processing_class=native)

    return make


def count(loader):
    return sum(int((batch["labels"] != -100).sum()) for batch in loader)


ASSISTANT = {"assistant_only_loss": True}
PACKED = {"packing": True, "max_length": 400}
SOUND = {
    "default": (CHATS, {}, "all"),
    "assistant": (CHATS, ASSISTANT, "assistant"),
    "assistant, TRL's template for Qwen3": (CHATS, ASSISTANT | {"template": "qwen3"}, "assistant"),
    "completion, padded with EOS": (PAIRS, {"pad": "eos", "template": "llama3"}, "completion"),
    "texts": (TEXTS, {}, "all"),
    "padding-free": (CHATS, ASSISTANT | {"padding_free": True, "max_length": None}, "assistant"),
    "bfd, padded with EOS": (CHATS, PACKED | {"pad": "eos", "pad_to_multiple_of": 7}, "all"),
    "bfd_split": (
        CHATS,
        PACKED | ASSISTANT | {"packing_strategy": "bfd_split", "max_length": 50},
        "assistant",
    ),
    "wrapped": (
        PAIRS,
        PACKED | {"packing_strategy": "wrapped", "max_length": 37, "template": "gemma3"},
        "completion",
    ),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_set_up_raises_nothing(name, sft):
    rows, settings, loss = SOUND[name]
    trainer = sft(rows, **settings)
    result = tokviz.audit(trainer)
    assert (result.findings, result.loss) == ([], loss)
    assert result.trained_tokens == count(trainer.get_train_dataloader()) > 0
    assert ("no-texts" in [notice.code for notice in result.notices]) == ("packing" in settings)
    if name in ("default", "completion, padded with EOS"):  # The prediction from the rows alone.
        predicted = tokviz.audit(trainer.processing_class, rows, loss=loss)
        assert (predicted.tokens, predicted.trained_tokens) == (
            result.tokens,
            result.trained_tokens,
        )


def test_truncation_is_reported(sft):
    trainer = sft(CHATS, max_length=75, train_sampling_strategy="sequential", **ASSISTANT)
    native = published.tokenizers("qwen2_5_training")[0]
    whole = [np.array(published.labelled(native, row)["labels"]) != -100 for row in CHATS]
    kept = [mask for mask in whole if mask[:75].any()]
    result = tokviz.audit(trainer)
    found = faults(result, counts=False)
    assert found["over-length"] == [n for n, mask in enumerate(kept, 1) if mask[75:].any()]
    assert found["answer-cut"] == [n for n, m in enumerate(kept, 1) if m[74:].sum() > 2 and m[74]]
    assert result.findings[0].count == len(whole) - len(kept) > 0
    assert found.keys() == {"nothing-trained", "answer-cut", "over-length", "missing-eos"}
    assert result.trained_tokens == count(trainer.get_train_dataloader())


@pytest.mark.filterwarnings("ignore:The `'keep_end'`")
def test_a_cut_between_two_turns_or_at_the_start_is_reported(sft):
    row = CHATS[3]
    native = published.tokenizers("qwen2_5")[0]
    length = len(native.apply_chat_template(row["messages"][:2])["input_ids"])
    assert faults(tokviz.audit(sft([row], max_length=length))) == {"content-dropped": [1]}
    trainer = sft(PAIRS[3:4], max_length=length, truncation_mode="keep_end")
    assert faults(tokviz.audit(trainer)) == {"over-length": [1]}


@pytest.mark.parametrize("is_stream", [False, True])
def test_text_that_never_reaches_the_trainer_is_reported(is_stream, sft):
    from datasets import Dataset

    shapes = ["ua", "ur", "urua", "ua"]
    rows = [row | {"id": "a b c d", "context": ""} for row in published.conversations(shapes)]
    rows[3]["context"] = "It rained."
    given = Dataset.from_list(rows).to_iterable_dataset() if is_stream else rows
    result = tokviz.audit(sft(given, template="qwen3", max_steps=1))
    assert [notice.code for notice in result.notices] == ["rows-removed"] * is_stream
    assert faults(result) == {"content-dropped": [3], "field-ignored": [4]}
    assert "the trainer's data set: 3" in str(result)


@pytest.mark.parametrize("side", ["left", "right"])
def test_transformers_own_trainer_and_collators(side, tmp_path):
    import copy

    import transformers

    native = copy.deepcopy(published.tokenizers("llama3_training")[0])
    native.padding_side, native.pad_token = side, native.eos_token
    rows = [published.labelled(native, row) for row in CHATS]
    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True, report_to=[])

    def audited(rows, collator):
        trainer = transformers.Trainer(tiny_model(native), arguments, collator, rows)
        result = tokviz.audit(trainer)
        assert result.trained_tokens == count(trainer.get_train_dataloader())
        return result

    assert audited(rows, transformers.DataCollatorForSeq2Seq(native)).findings == []
    masks_eos = transformers.DataCollatorForLanguageModeling(native, mlm=False)
    result = audited([{"input_ids": row["input_ids"]} for row in rows], masks_eos)
    assert faults(result) == {"eos-not-trained": [*range(1, len(rows) + 1)]}


def states():
    import torch

    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()


def test_a_trainer_is_left_as_it_was(sft):
    trainer = sft(CHATS)
    before, loaders = states(), [*trainer.accelerator._dataloaders]
    result = tokviz.audit(trainer, limit=5)
    assert (states(), trainer.accelerator._dataloaders) == (before, loaders)
    assert not trainer.accelerator.gradient_state.in_dataloader
    assert (result.rows, result.notices[0].code) == (5, "limit")
    first = next(iter(trainer.get_train_dataloader()))
    shown = [view.sequences[0] for view in result.batch]
    assert [part.result.ids for part in shown] == first["input_ids"].tolist()
    assert [part.trained for part in shown] == (first["labels"] != -100).int().tolist()
    assert result._repr_html_().count("data-tokens=") >= len(shown) == 4


@pytest.mark.parametrize("kind", ["global", "own generator", "accelerate"])
def test_a_data_loader_keeps_its_next_order(kind):
    import torch
    from accelerate.data_loader import prepare_data_loader

    def collate(rows):
        width = max(len(row["labels"]) for row in rows) + random.randrange(3)
        pads = {"input_ids": 0, "labels": -100}
        return {
            k: torch.tensor([(r[k] + [v] * width)[:width] for r in rows]) for k, v in pads.items()
        }

    def epochs(is_audited):
        torch.manual_seed(0), random.seed(0)
        generator = torch.Generator().manual_seed(1) if kind == "own generator" else None
        loader = torch.utils.data.DataLoader(IDS, 3, True, collate_fn=collate, generator=generator)
        if kind == "accelerate":
            loader = prepare_data_loader(loader, use_seedable_sampler=True)
        if is_audited:
            result = tokviz.audit(TOKENIZER, loader)
            assert (result.rows, result.findings, len(result.batch)) == (len(IDS), [], 3)
        return [batch["input_ids"].tolist() for _ in range(2) for batch in loader]

    assert epochs(True) == epochs(False)


def test_each_kind_of_object_gives_what_its_rows_give():
    import pandas as pd
    import torch
    from datasets import Dataset, DatasetDict

    chats = [{"messages": exchange(number)} for number in range(len(IDS))]
    expected = tokviz.audit(TOKENIZER, IDS)
    width = max(len(row["labels"]) for row in IDS)
    padded = [
        {
            key: ([pad] * width + row[key])[-width:]
            for key, pad in [("input_ids", 0), ("labels", -100)]
        }
        for row in IDS
    ]
    batch = {key: torch.tensor([row[key] for row in padded]) for key in padded[0]}
    dataset = Dataset.from_list(chats)
    objects = [
        chats,
        [row["messages"] for row in chats],
        (row for row in chats),
        dataset,
        dataset[:],
        dataset.data.table,
        dataset.to_iterable_dataset(),
        DatasetDict(a=dataset.select(range(4)), b=dataset.select(range(4, 10))),
        dataset.with_transform(lambda rows: {"conversations": rows["messages"]}),
        dataset.to_pandas(),
        pd.DataFrame(IDS),
        Dataset.from_list(IDS).with_format("torch"),
        batch | {"attention_mask": (batch["input_ids"] != 0).float(), "max_length_q": 3},
        [{key: values[n : n + 5] for key, values in batch.items()} for n in (0, 5)],
        torch.utils.data.StackDataset(**batch),
        torch.utils.data.DataLoader(padded, 4),
    ]
    for given in objects:
        result = tokviz.audit(TOKENIZER, given)
        sizes = result.rows, result.tokens, result.trained_tokens, result.findings
        assert sizes == (expected.rows, expected.tokens, expected.trained_tokens, []), given


def test_an_endless_stream_needs_a_limit(monkeypatch):
    monkeypatch.setattr(limits, "STREAM_ROWS", 600)
    with pytest.raises(ValueError, match="did not end within 600 rows"):
        tokviz.audit(TOKENIZER, itertools.cycle(DOCUMENTS))
    rows = itertools.chain(
        DOCUMENTS * 20, [object(), DOCUMENTS[0][:-1]], itertools.cycle(DOCUMENTS)
    )
    result, bad = tokviz.audit(TOKENIZER, rows, limit=1500), 20 * len(DOCUMENTS) + 1
    assert (result.rows, faults(result)) == (1500, {"bad-row": [bad], "missing-eos": [bad + 1]})
    assert result.notices == ["Only the first 1,500 rows of the stream were checked."]
