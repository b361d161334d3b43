"""`verify` on folders, GGUF files and other environments, and its reports."""

import json
import shutil
import sys

import gguf
import pytest
from tokenizers import Tokenizer, models

import tokviz
from tests import folders, gguf_files, served_model, transformers_4
from tests.analysis.verify.outcomes import check, failures, statuses
from tests.served_model import BOS, DONE, PAD, TEMPLATE
from tokviz.analysis.verify import targets
from tokviz.analysis.verify.verifying import verify
from tokviz.formats.gguf.tensor_types import BLOCKS
from tokviz.loading.names import locate

OF_A_TARGET = ["loads", "vocabulary", "ids", "chat", "stop"]


def test_a_copy_is_proven_and_each_check_is_handed_on_as_it_is_made(folder, tmp_path):
    made, shares = [], []
    result = verify(
        tokviz.load(folder)._handle,
        [locate(shutil.copytree(folder, tmp_path / "copy"))],
        on_check=made.append,
        progress=lambda done, total: shares.append(done / total),
    )
    assert made == result.checks
    assert (shares, shares[0], shares[-1]) == (sorted(shares), 0, 1)
    assert {status for status, _ in statuses(result).values()} == {"passed"}
    assert [c.name for c in made if c.basis == "proven"] == ["vocabulary", "ids", "chat"]


@pytest.mark.parametrize(
    ("changed", "due"),
    [
        ({"generation_config.json": {"eos_token_id": PAD}}, {"stop": ["does-not-stop"]}),
        ({"generation_config.json": {"suppress_tokens": [DONE]}}, {"stop": ["does-not-stop"]}),
        ({"generation_config.json": {"stop_strings": [" the"]}}, {"stop": ["stop-string"]}),
        ({"generation_config.json": {"stop_strings": ["<|turn|>"]}}, {}),
        ({"chat_template.jinja": TEMPLATE + " "}, {"chat": ["other-template"]}),
        ({"chat_template.jinja": TEMPLATE + "{{ 'x' if rare }}"}, {"chat": ["other-template"]}),
        (served_model.files(template=None), {"chat": ["no-template"]}),
        (served_model.files(bos_token="<|turn|>"), {"chat": ["other-rendering"]}),
        ({"tokenizer.json": "{"}, {"loads": ["does-not-load"]}),
    ],
)
def test_a_spoilt_folder(changed, due, folder, tmp_path):
    other = folders.write(tmp_path / "other", served_model.files() | changed)
    result = tokviz.verify(folder, other, ignore="folder")
    assert failures(result) == due
    assert [c.name for c in result.checks[1:]] == OF_A_TARGET


def test_a_failure_in_every_report(folder, run, tmp_path):
    file = served_model.convert(folder, "spoilt", add_bos_token=False, eos_token_id=PAD)
    status, printed = run("verify", folder, "--against", file, "--ignore", "ids", "chat", "--json")
    assert (status, printed["passed"]) == (1, False)
    result = tokviz.verify(folder, against=file, ignore="chat")
    found = {check["name"]: check for check in json.loads(json.dumps(result.to_dict()))["checks"]}
    assert found["stop"] == printed["checks"][-1]
    fields = {"name", "target", "status", "basis", "summary", "remedy", "witness", "conversation"}
    assert all(check.keys() == found["ids"].keys() >= fields for check in found.values())
    assert [found["ids"][key] for key in ("witness", "model_ids", "target_ids")] == ["", [BOS], []]
    assert f"eos_token_id to {DONE}" in found["stop"]["remedy"]
    cause = check(result, "ids").failures[0].cause
    assert (cause.old.tokenization.ids, cause.new.tokenization.ids) == ([BOS], [])
    assert result.to_frame()["status"].tolist().count("failed") == 2
    for text in (str(result), result.to_markdown(), result.to_html()):
        for words in ("2 checks failed", "✗ FAILED (predicted)", "– not checked", "add_bos_token"):
            assert words in text
        assert "old one" not in text
    assert "<|done|>" not in result.to_html()


def test_what_was_not_checked_is_never_drawn_as_a_pass(folder):
    engine = f"exec:{sys.executable} examples/engines/tokenizers_library.py {folder}/tokenizer.json"
    result = tokviz.verify(folder, engine)
    assert result.passed
    assert [c.name for c in result.checks if c.status == "not_checked"] == [
        "vocabulary",
        "chat",
        "stop",
    ]
    assert statuses(result)["ids"] == ("passed", "ran")
    assert "⚠️ **No check failed.**" in result.to_markdown()


def test_a_file_that_llama_cpp_refuses_and_a_difference_that_no_check_goes_by(folder):
    unknown = served_model.convert(folder, "unknown", pre="newer")
    assert "loads" in failures(tokviz.verify(folder, unknown, ignore=["folder", "ids", "chat"]))
    padded = served_model.convert(folder, "padded", padding_token_id=BOS)
    result = tokviz.verify(folder, padded, ignore="folder")
    assert (result.passed, "pad_token" in str(result.notices)) == (True, True)


def test_a_file_that_lacks_the_end_of_its_weights(folder):
    file = served_model.convert(folder, "cut")
    file.write_bytes(file.read_bytes()[:-100])
    result = tokviz.verify(folder, file, ignore=["folder", "ids", "chat"])
    assert failures(result) == {"loads": ["does-not-load"]}


def test_the_sizes_of_tensors_are_those_of_the_gguf_library():
    assert {int(kind): sizes for kind, sizes in gguf.GGML_QUANT_SIZES.items()} == BLOCKS


@pytest.mark.parametrize(
    ("changes", "due"),
    [
        ({"types": {"<think>": 3}}, {"vocabulary": ["token-hidden"]}),
        ({"eot_token_id": DONE + 1}, {"stop": ["stops-early"]}),
    ],
)
def test_an_added_token_that_answers_hold_must_stay_text(changes, due, tmp_path):
    files = served_model.files()
    tokenizer = Tokenizer.from_str(files["tokenizer.json"])
    tokenizer.add_tokens(["<think>"])
    model = folders.write(tmp_path / "model", files | {"tokenizer.json": tokenizer.to_str()})
    file = served_model.convert(model, **changes)
    assert failures(tokviz.verify(model, file, ignore=["folder", "ids", "chat"])) == due


def test_a_stop_on_a_byte_piece_cuts_answers_short(tmp_path):
    files = served_model.files()
    tokenizer = Tokenizer(models.BPE({"a": 0, "<0x0A>": 1}, [], byte_fallback=True))
    tokenizer.add_special_tokens(["<|endoftext|>", "<s>", "<|turn|>", "<|done|>"])
    files |= {"tokenizer.json": tokenizer.to_str()}
    model = folders.write(tmp_path / "model", files)
    for code, more in (
        ("stops-early", {"eos_token_id": [5, 1]}),
        ("stop-string", {"stop_strings": "\n"}),
    ):
        generation = {"generation_config.json": {"eos_token_id": 5} | more}
        other = folders.write(tmp_path / code, files | generation)
        result = tokviz.verify(model, other, ignore=["folder", "ids", "chat"])
        assert failures(result) == {"stop": [code]}


def test_a_weekday_in_fixed_text_is_no_date(tmp_path):
    model = served_model.write(tmp_path / "model", template=TEMPLATE + "Update: Monday 09:00")
    other = served_model.write(tmp_path / "other", template=TEMPLATE + "Update: Friday 17:30")
    assert failures(tokviz.verify(model, other, ignore="folder")) == {"chat": ["other-template"]}


def test_the_end_of_a_tool_call_must_stop_too(tmp_path):
    template = TEMPLATE.replace(
        "{% endfor %}<|done|>",
        "{% endfor %}{{ '<|im_start|>' if message.tool_calls else '<|done|>' }}",
    )
    files = served_model.files(template) | {"generation_config.json": {"eos_token_id": [DONE, 1]}}
    model = folders.write(tmp_path / "model", files)
    result = tokviz.verify(model, served_model.convert(model), ignore=["folder", "ids", "chat"])
    assert "<|im_start|> (id 1), which ends its tool calls" in check(result, "stop").summary
    assert not result.passed


def test_the_users_data_is_audited_and_goes_through_each_target(folder, tmp_path):
    rare = "{{ '!' if 'Zebra Crossing' == messages[0].content | title }}"
    other = served_model.write(tmp_path / "other", template=TEMPLATE + rare)
    rows = [
        {"prompt": [{"role": "user", "content": text}], "completion": "Ok"}
        for text in ("a", "zebra crossing")
    ]
    data = (
        folders.write(tmp_path, {"a.jsonl": "\n".join([*map(json.dumps, rows), "{"])}) / "a.jsonl"
    )
    result = tokviz.verify(folder, other, data=data, ignore="folder")
    assert failures(result) == {"data": ["bad-row"], "chat": ["other-template"]}
    assert "Of your 2 conversations, 1 differ" in check(result, "chat").summary

    (tmp_path / "b.txt").write_text("plain\nit'S\n")
    spoilt = served_model.convert(folder, "spoilt", pre="llama3")
    result = tokviz.verify(folder, spoilt, data=tmp_path / "b.txt", ignore=["folder", "chat"])
    assert "Of your 2 texts" in check(result, "ids").summary


def test_an_adapter_has_its_check(folder, tmp_path):
    config = {"peft_type": "LORA", "base_model_name_or_path": str(folder)}
    adapter = folders.write(
        tmp_path / "lora", served_model.files() | {"adapter_config.json": config}
    )
    tokenizer = json.loads(served_model.files()["tokenizer.json"])
    ids = tokenizer["model"]["vocab"]
    ids["a"], ids["b"] = ids["b"], ids["a"]
    folders.write(adapter, {"tokenizer.json": tokenizer})
    result = tokviz.verify(adapter, adapter, ignore=["folder", "ids", "chat"])
    assert (check(result, "adapter").target, [*failures(result)]) == (None, ["adapter"])


def test_with_no_target_it_takes_the_ggufs_in_the_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(targets, "find_spec", lambda _: None)
    model = served_model.write(tmp_path / "model")
    for place in ("q4", "q8"):
        (model / place).mkdir()
        gguf_files.convert(model, model / place / "a.gguf")
    gguf_files.write(model / "mmproj.gguf", architecture="clip")
    (model / "cut.gguf").write_bytes(b"GGUF")
    result = tokviz.verify(model, ignore=["folder", "ids", "chat"])
    loads = {check.target: check.status for check in result.checks if check.name == "loads"}
    assert loads == {
        "cut.gguf": "failed",
        **{f"a.gguf ({model / place / 'a.gguf'})": "passed" for place in ("q4", "q8")},
        "transformers": "not_checked",
    }


@pytest.mark.slow
def test_the_installed_transformers_is_run_and_nothing_in_the_folder_is(tmp_path, monkeypatch):
    model = served_model.write(tmp_path / "model")
    for name in ("json.py", "transformers.py"):
        (model / name).write_text("raise SystemExit")
    monkeypatch.chdir(model)
    result = tokviz.verify(".")
    assert result.targets[0].startswith("transformers 5.")
    assert [statuses(result)[name] for name in OF_A_TARGET[:4]] == [("passed", "ran")] * 4


@pytest.mark.slow
def test_transformers_4_gives_other_ids_or_refuses(tmp_path):
    if not transformers_4.PYTHON.exists():
        pytest.skip("`make engines` installs transformers 4.57")
    files = folders.chat_model() | {"tokenizer.json": folders.tokenizer_json("digits")}
    tokenizer = files["tokenizer.json"]
    tokenizer["model"]["vocab"]["Ġ1"] = len(tokenizer["model"]["vocab"])
    tokenizer["model"]["merges"].append(["Ġ", "1"])
    model = folders.write(tmp_path / "digits", files)
    found = check(
        tokviz.verify(model, python=transformers_4.PYTHON, ignore="folder"), "ids"
    ).to_dict()
    assert (found["target"], found["status"]) == ("transformers 4.57.6", "failed")
    assert (
        found["target_ids"]
        == Tokenizer.from_str(json.dumps(tokenizer)).encode(found["witness"]).ids
    )

    model = served_model.write(tmp_path / "newer", tokenizer_class="TokenizersBackend")
    result = tokviz.verify(model, python=transformers_4.PYTHON.parents[1], ignore="folder")
    assert [*statuses(result).values()][1:3] == [("failed", "ran"), ("not_checked", None)]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--against", "./nowhere.gguf"], "no such file"),
        (["--python", "./nowhere"], "cannot be started"),
        (["--python", shutil.which("true")], "Check that it is a Python"),
        (["--ignore", "tool-chats"], "Did you mean tool-chat?"),
        (["--data", "./nowhere.jsonl"], "no such file"),
        (["--max-len", "5"], "for training data"),
    ],
)
def test_bad_input(words, said, folder, run):
    status, message = run("verify", folder, *words)
    assert (status, message.count("\n"), said in message) == (2, 1, True)


def test_no_report_replaces_a_target(folder, run):
    file = served_model.convert(folder, "kept")
    status, said = run("verify", folder, "--against", file, "--html", file, "--force")
    assert (status, "reads this file" in said) == (2, True)
