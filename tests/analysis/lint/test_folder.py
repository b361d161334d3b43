"""The findings that concern a model's whole folder, and the options that gate on findings."""

import json

import pytest
from tokenizers import AddedToken, Tokenizer

import tokviz
from tests import real
from tests.analysis.diff.pairs import add_bos, definition, save
from tests.analysis.test_texts_to_inspect import lint_texts
from tests.folders import CHATML, chat_model, tokenizer_json, write
from tests.scale import thorough

SIZE = chat_model()["config.json"]["vocab_size"]
MARKED = CHATML.replace("{{ message.content }}", "{% generation %}{{ message.content }}")
MARKED = MARKED.replace("{% endfor %}", "{% endgeneration %}{% endfor %}")


def model(files=None, **config):
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": MARKED} | config
    return chat_model(**config) | (files or {})


def found(name):
    findings = tokviz.lint(name).findings
    assert all(finding.consequence and finding.remedy for finding in findings)
    return {f.code: f for f in findings if f.code not in ("special-in-text", "unreachable-token")}


def stops(value, file="generation_config.json", **others):
    return {
        "config.json": None,
        "generation_config.json": None,
        file: {"eos_token_id": value} | others,
    }


THINKS = MARKED.replace("assistant\n{% endif %}", "assistant\n<think>{% endif %}")
NUMBERS_TURNS = MARKED.replace("}}\n", "}} {{ 'last' if loop.last else '' }}\n", 1)
PLAIN = "{% for m in messages %}{% generation %}{{ m.role }}: {{ m.content }}\n{% endgeneration %}"
PLAIN += "{% endfor %}{% if add_generation_prompt %}assistant: {% endif %}"
PADDED = {"text_config": {"vocab_size": SIZE + 64}, "vocab_size": 1}
CASES = [
    (model(), {}),
    (model(stops([0, 2])), {}),
    (model({"config.json": PADDED}), {}),
    (model(chat_template=CHATML), {"no-generation-marks": "info"}),
    (model(stops(0)), {"turn-end-not-stop": "error"}),
    (model(stops(0, "config.json")), {"turn-end-not-stop": "error"}),
    (model(stops(0), eos_token="<|endoftext|>", pad_token=...), {"turn-end-not-stop": "warning"}),
    (
        model(stops(None, "config.json"), eos_token="<|endoftext|>", pad_token=...),
        {"turn-end-not-stop": "warning"},
    ),
    (model(stops(0, stop_strings="<|im_end|>")), {"config-id-mismatch": "warning"}),
    (model(stops([])), {"config-id-mismatch": "warning"}),
    (model(stops("<|im_end|>")), {"config-id-mismatch": "warning"}),
    (model(stops(300)), {"config-id-mismatch": "error"}),
    (model(stops(50256, "config.json")), {"config-id-mismatch": "error"}),
    (model({"config.json": {"eos_token_id": 0}}), {"config-id-mismatch": "warning"}),
    (model({"config.json": {"bos_token_id": 7}}), {"config-id-mismatch": "warning"}),
    (model({"config.json": {"pad_token_id": -1}}), {"config-id-mismatch": "warning"}),
    (model({"config.json": {"vocab_size": SIZE - 1}}), {"embedding-rows": "error"}),
    (model({"config.json": {"text_config": {"vocab_size": 9}}}), {"embedding-rows": "error"}),
    (model(chat_template=THINKS), {"prompt-not-prefix": "warning"}),
    (model(chat_template=PLAIN), {"prompt-not-prefix": "warning"}),
    (model(chat_template=NUMBERS_TURNS), {"prompt-not-prefix": "warning"}),
]


@pytest.mark.parametrize(("files", "expected"), CASES, ids=range(len(CASES)))
def test_one_fault_is_one_finding(files, expected, tmp_path):
    findings = found(write(tmp_path, files))
    assert {code: finding.severity for code, finding in findings.items()} == expected
    assert all(finding.example for finding in findings.values())
    lint_texts(tmp_path)


ENDLESS = MARKED.replace("<|im_end|>", "")
PIECES = chat_model()["tokenizer.json"]["model"]["vocab"]
GENERATION, TEMPLATE, BOM = "generation_config.json", "chat_template.jinja", "\ufeff"
WORDED = {
    "no turn has an end": (model(chat_template=ENDLESS), "error turn-not-closed", "<|im_end|>"),
    "the next header is a stop too": (
        model(stops([2, 1]), chat_template=ENDLESS),
        *("error turn-not-closed", "Write <|im_end|>"),
    ),
    "it is made to stop on the next header": (
        model(stops([0, 1]), chat_template=ENDLESS, eos_token="<|endoftext|>", pad_token=...),
        *(None, ""),
    ),
    "no token for a turn's end": (
        model(stops(0), chat_template=ENDLESS, eos_token="<|endoftext|>", pad_token=...),
        *("warning turn-not-closed", "unless the model was trained"),
    ),
    "a mark in JSON": (
        model({GENERATION: BOM + '{"eos_token_id": 2}'}),
        *("warning broken-file", "UTF-8"),
    ),
    "a mark in a template": (model({TEMPLATE: BOM + MARKED}), "warning broken-file", "UTF-8"),
    "two templates": (model({TEMPLATE: "Hi" + MARKED}), "warning files-disagree", "delete"),
    "one template twice": (model({TEMPLATE: "{# Ours #}" + MARKED + "\n"}), None, ""),
    "a line break stops": (model(stops([2, PIECES["Ċ"]])), "warning config-id-mismatch", "Take"),
    "a comma stops": (model(stops([2, PIECES[","]])), "error config-id-mismatch", "Take"),
    "the turn's end is suppressed": (
        model(stops([2, 0], suppress_tokens=[2])),
        *("error config-id-mismatch", "suppress_tokens"),
    ),
    "a spare stop is suppressed": (model(stops([2, 0], suppress_tokens=[0, 9])), None, ""),
    "no BOS": (
        model(chat_template="{{ bos_token + '' }}" + MARKED, bos_token=...),
        *("error chat-template-fails", "Set bos_token in tokenizer_config.json"),
    ),
    "no generation prompt": (
        model(chat_template=MARKED.replace("if add_generation_prompt", "if false")),
        *("warning prompt-not-prefix", "add_generation_prompt"),
    ),
}


@pytest.mark.parametrize("name", WORDED)
def test_a_fault_and_its_remedy(name, tmp_path):
    files, expected, words = WORDED[name]
    findings = found(write(tmp_path, files)).values()
    assert [f"{f.severity} {f.code}" for f in findings] == [expected] * bool(expected)
    assert all(words in finding.remedy and not finding.fix for finding in findings)


def test_a_config_that_is_a_link_to_nothing(tmp_path):
    (write(tmp_path, model({GENERATION: None})) / GENERATION).symlink_to("gone")
    assert GENERATION in found(tmp_path)["broken-file"].message


def test_a_named_file_is_not_blamed_for_a_token_that_only_its_config_adds(tmp_path):
    files = model(stops([2, SIZE]), eos_token="<end>")
    assert "config-id-mismatch" not in found(write(tmp_path, files) / "tokenizer.json")
    write(tmp_path, {"generation_config.json": {"eos_token_id": 2}})
    assert found(tmp_path / "tokenizer.json")["config-id-mismatch"].fix.value == [2, SIZE]


@pytest.mark.parametrize("template", ["{% if %}", "{{ messages[0].no.such.key }}"])
def test_a_template_that_fails_is_one_finding(template, tmp_path):
    assert [*found(write(tmp_path, model(chat_template=template)))] == ["chat-template-fails"]


@pytest.mark.parametrize("value", ["2", 2.0, True, {"a": 1}, [None], 10**30, [[2]]])
def test_odd_values_in_the_config_are_no_crash(value, tmp_path):
    keys = dict.fromkeys(["vocab_size", "eos_token_id", "pad_token_id", "stop_strings"], value)
    files = model({"config.json": keys, "generation_config.json": keys})
    assert found(write(tmp_path, files)).keys() <= {"config-id-mismatch"}


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        *[(name, {"no-generation-marks"}) for name in ("gemma3", "llama3", "qwen2_5")],
        ("qwen3", {"no-generation-marks", "prompt-not-prefix"}),
        *[(f"{name}_training", set()) for name in ("gemma3", "llama3", "qwen2_5", "qwen3")],
    ],
)
def test_published_templates(name, codes, outside_data, tmp_path):
    template = (outside_data / "chat-templates" / f"{name}.jinja").read_text("utf-8")
    findings = found(write(tmp_path, model(chat_template=template)))
    of_the_template = {"no-generation-marks", "prompt-not-prefix", "turn-end-not-stop"}
    assert findings.keys() & of_the_template == codes
    assert all(findings[code].severity == "info" for code in codes)


def small_mistral():
    """Return Mistral's pipeline with only its first pieces and its Latin-1 characters."""
    tree = definition("mistral-json")
    model = tree["model"]
    kept = [
        p for p, id in model["vocab"].items() if id < 1000 or p == "▁" or (len(p) == 1 and p <= "ÿ")
    ]
    model["vocab"] = ids = {piece: id for id, piece in enumerate(kept)}
    model["merges"] = [[a, b] for a, b in model["merges"] if a + b in ids and a in ids and b in ids]
    return tree


SMALL = {"mistral": small_mistral, "byte-level": tokenizer_json}


def with_added(name, tokens, folder, special=False):
    tree = SMALL[name]() if name in SMALL else definition(name)
    tokenizer = Tokenizer.from_str(json.dumps(tree))
    (tokenizer.add_special_tokens if special else tokenizer.add_tokens)(tokens)
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


@pytest.mark.slow
def test_an_added_token_inside_words(tmp_path):
    tokenizer = with_added("bert", ["hosp"], tmp_path)
    finding = found(tmp_path)["added-token-splits-words"]
    assert tokenizer.encode(finding.example).tokens[1:-1] == ["hosp", "it", "##al"]
    assert "“hospital” becomes hosp it ##al" in finding.message
    with_added("bert", [AddedToken("hosp", single_word=True), "zzxq"], tmp_path)
    assert "added-token-splits-words" not in found(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "token", "severity"),
    [
        ("mistral", "<turn>", "warning"),
        ("byte-level", AddedToken("<turn>", rstrip=True), "warning"),
        ("byte-level", "<turn>", None),
        ("bert", "<turn>", None),
    ],
)
def test_spacing_beside_an_added_token(name, token, severity, tmp_path):
    tokenizer = with_added(name, [token], tmp_path)
    finding = found(tmp_path).get("added-token-changes-spacing")
    assert (finding and finding.severity) == severity
    if finding:
        assert tokenizer.decode(tokenizer.encode(finding.example).ids) != finding.example


@pytest.mark.slow
@pytest.mark.parametrize("special", [False, True])
def test_a_byte_that_is_an_added_token_too_is_not_missing(special, tmp_path):
    with_added("byte-level", ["-", "|", "é"], tmp_path, special)
    assert "missing-bytes" not in found(tmp_path)
    with_added("mistral", ["<0x0A>"], tmp_path, special)
    assert "missing-bytes" not in found(tmp_path)


@pytest.mark.slow
def test_a_special_past_gpt2s_vocab_size(tmp_path):
    real.copy(real.abridged("gpt2"), tmp_path, "config.json")
    with_added("gpt2", ["<pad>"], tmp_path, special=True)
    finding = found(tmp_path)["embedding-rows"]
    assert (finding.severity, finding.example) == ("error", "<pad>")


@pytest.mark.slow
def test_a_class_that_rebuilds_the_pipeline(tmp_path):
    tree = small_mistral()
    spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    steps = [{"type": "Prepend", "prepend": "▁"}, spaces]
    tree |= {"pre_tokenizer": None, "normalizer": {"type": "Sequence", "normalizers": steps}}
    add_bos(tree)
    file = save(tree, tmp_path / "tokenizer.json")
    write(tmp_path, {"tokenizer_config.json": {"tokenizer_class": "LlamaTokenizerFast"}})
    findings = found(tmp_path)
    finding = findings["class-rebuilds-pipeline"]
    in_file = Tokenizer.from_file(str(file)).encode(finding.example).ids
    loaded = real.auto_tokenizer(tmp_path).encode(finding.example)
    assert in_file != loaded
    assert f"{' '.join(map(str, in_file))} from the file" in finding.message
    assert f"{' '.join(map(str, loaded))} from AutoTokenizer" in finding.message
    assert "“onesmallstep”" in findings["stream-decode-differs"].message
    write(tmp_path, {"tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast"}})
    assert "class-rebuilds-pipeline" not in found(tmp_path)


def test_a_config_file_that_does_not_open(tmp_path):
    assert "broken-file" in found(write(tmp_path, model({"generation_config.json": b""})))


@pytest.mark.slow
def test_a_folder_that_transformers_refuses(tmp_path):
    finding = found(write(tmp_path, chat_model(padding_side="Left")))["broken-file"]
    assert "AutoTokenizer cannot load it" in finding.message


def test_a_skipped_check_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("tokviz.analysis.lint.folder.find_spec", lambda name: None)
    (notice,) = tokviz.lint(write(tmp_path, chat_model())).notices
    assert notice.code == "check-skipped"
    assert "pip install transformers" in notice
    assert not tokviz.lint(tmp_path, ignore="class-rebuilds-pipeline").notices
    own_code = chat_model(auto_map={"AutoTokenizer": ["own.Tokenizer", None]})
    assert "never runs" in tokviz.lint(write(tmp_path, own_code)).notices[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "repository",
    [
        *[
            *map(thorough, ["facebook/bart-large-cnn", "google/flan-t5-small"]),
            "openai/whisper-tiny",
        ],
        *["facebook/wav2vec2-base-960h", "sentence-transformers/all-MiniLM-L6-v2"],
    ],
)
def test_a_sound_model_has_no_error(repository):
    assert tokviz.lint(real.directory(repository)).count("error") == 0


def test_ignore_and_fail_on(run, tmp_path):
    write(tmp_path, model(stops(0), pad_token="<|im_end|>"))
    assert run("lint", tmp_path)[0] == 1
    status, output = run("lint", tmp_path, "--ignore", "Turn_End_Not_Stop,id-gap", "--json")
    assert (status, output["passed"], output["ignored"]) == (0, True, ["turn-end-not-stop"])
    assert "turn-end-not-stop" not in [finding["code"] for finding in output["findings"]]
    strict = ["lint", tmp_path, "--fail-on", "warning", "--ignore", "turn-end-not-stop"]
    assert (run(*strict)[0], run(*strict, "pad-is-eos")[0]) == (1, 0)
    assert not tokviz.lint(tmp_path, ignore="turn-end-not-stop", fail_on="warning").passed
    assert run("lint", tmp_path, "--ignore", "pad-is-eso") == (
        2,
        "tokviz: pad-is-eso: no such code. Did you mean pad-is-eos?\n",
    )
