"""Files as datasets, datatrove and TRL write them, with SmolLM2."""

import pytest

import tokviz
from tests import real
from tests.analysis.audit.data import SENTENCES, exchange, faults, json_lines

pytestmark = pytest.mark.slow

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
COLUMNS = ("input_ids", "labels", "attention_mask", "position_ids")
CHATS = [exchange(number) for number in range(20)]


@pytest.fixture(scope="module")
def native():
    return real.auto_tokenizer(real.directory(SMOLLM2))


@pytest.fixture(scope="module")
def tokenizer():
    return tokviz.load(real.directory(SMOLLM2))


@pytest.fixture(scope="module")
def examples(native):
    """Rows as TRL prepares a prompt and its completion."""
    rows = []
    for chat in CHATS:
        ids = native.apply_chat_template(chat, return_dict=False)
        prompt = native.apply_chat_template(chat[:1], add_generation_prompt=True, return_dict=False)
        labels = [-100] * len(prompt) + ids[len(prompt) :]
        rows.append({"input_ids": ids, "labels": labels})
    return rows


def test_a_dataset_saved_to_disk(tokenizer, examples, run, tmp_path):
    from datasets import Dataset, DatasetDict

    chats = Dataset.from_list([{"messages": chat} for chat in CHATS])
    DatasetDict(train=chats).save_to_disk(tmp_path / "chats", num_shards={"train": 2})
    Dataset.from_list(examples).save_to_disk(tmp_path / "ids")
    chats.to_parquet(tmp_path / "chats.parquet")
    tokens = sum(len(row["input_ids"]) for row in examples)
    for name in ("chats", "ids", "chats.parquet"):
        result = tokviz.audit(tokenizer, tmp_path / name)
        assert (result.rows, result.tokens, result.findings) == (len(CHATS), tokens, [])
    Dataset.from_dict({"text": SENTENCES}).save_to_disk(tmp_path / "texts")
    assert run("stats", "bytes", "--corpus", tmp_path / "texts")[0] == 0


@pytest.mark.parametrize("padding_free", [False, True])
def test_trls_collator(padding_free, tokenizer, examples, native, tmp_path):
    from trl.trainer.sft_trainer import DataCollatorForLanguageModeling

    batch = DataCollatorForLanguageModeling(native.pad_token_id, padding_free=padding_free)(
        examples
    )
    columns = {name: values.tolist() for name, values in batch.items() if name in COLUMNS}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    result = tokviz.audit(tokenizer, json_lines(tmp_path / "a.jsonl", rows))
    assert (result.documents, result.findings) == (len(CHATS), [])
    assert result.trained_tokens == (batch["labels"] != -100).sum()
    assert result.lengths["max"] == max(len(row["input_ids"]) for row in examples)


def test_transformers_collator_masks_an_eos_that_pads(tokenizer, examples, native, tmp_path):
    from transformers import DataCollatorForLanguageModeling

    collator = DataCollatorForLanguageModeling(native, mlm=False)
    batch = collator([{"input_ids": row["input_ids"]} for row in examples])
    rows = [{name: values[n].tolist() for name, values in batch.items()} for n in range(len(CHATS))]
    found = faults(tokviz.audit(tokenizer, json_lines(tmp_path / "a.jsonl", rows)))
    assert found == {"eos-not-trained": [*range(1, len(CHATS) + 1)]}


def test_datatroves_shards(tokenizer, tmp_path):
    from datatrove.data import Document
    from datatrove.pipeline.tokens import DocumentTokenizer, MegatronDocumentTokenizer

    given = {"tokenizer_name_or_path": str(real.path("smollm2")), "eos_token": "<|endoftext|>"}
    steps = {
        "datatrove": DocumentTokenizer(
            str(tmp_path / "datatrove"), save_loss_metadata=True, **given
        ),
        "megatron": MegatronDocumentTokenizer(str(tmp_path / "megatron"), **given),
    }
    for layout, step in steps.items():
        step.run(iter([Document(text, str(number)) for number, text in enumerate(SENTENCES)]))
        result = tokviz.audit(tokenizer, tmp_path / layout)
        assert (result.layout, result.rows, result.findings) == (layout, len(SENTENCES), [])
        assert result.tokens == sum(len(ids) + 1 for ids in tokenizer.encode_batch(SENTENCES))
