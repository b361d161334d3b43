"""A folder gives what `AutoTokenizer` gives: ids, decoding, roles and chat ids."""

import json
import shutil

import pytest
import tokenizers
from sentencepiece import SentencePieceProcessor

import tokviz
from tests import folders, real
from tests.contract import TRAPS, check_contract
from tokviz.analysis.chat.chat_tokens import chat
from tokviz.analysis.chat.conversation import Conversation
from tokviz.formats.auto.tables import TABLES_FILE

pytestmark = pytest.mark.slow

TEXTS = [
    *["", " ", "Hello world", " Hello  World ", "wait , no ! it 's a n't", "a  1\n\n22", "``É''"],
    *["a<s>b</s> c", "<s> a <mask> b[MASK]", "<unk>[UNK]<pad>", "[INST] Hi [/INST]<br>a<turn> b"],
    *["a <|im_end|> b<new> c <NEW>d", "<extra_id_0>a <extra_id_99>", "en_XX fra_Latn __fr__ <eod>"],
    *[">>fr<< the river", ">>xx<<a", "中文 🦙 नमस्ते ½ ﬁ", "Vie\u0323\u0302t", "<image> <unk_5>"],
    *TRAPS[::3],
]
MESSAGES = [{"role": "user", "content": "Hi  1"}, {"role": "assistant", "content": " a , b"}]
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}[INST]{{ m.content }}[/INST]{{ image_token }}"
    "{{ eos_token }}<|im_end|>{% endfor %}"
)


def token(content, **flags):
    return dict.fromkeys(["lstrip", "rstrip", "normalized", "single_word"], False) | {
        "content": content,
        "special": True,
        **flags,
    }


CONFIG = "tokenizer_config.json"
SETTINGS = {
    "plain": {},
    "bos-and-eos": {CONFIG: {"add_bos_token": True, "add_eos_token": True, "legacy": True}},
    "no-bos": {CONFIG: {"add_bos_token": False, "legacy": False, "src_lang": None}},
    "flipped": {CONFIG: {"add_prefix_space": False, "do_lower_case": True, "keep_accents": True}},
    "flipped-back": {
        CONFIG: {"add_prefix_space": True, "do_lower_case": False, "split_by_punct": True}
        | {"tokenize_chinese_chars": False, "legacy_behaviour": True, "strip_accents": True}
    },
    "split-and-clean": {
        CONFIG: {"split_special_tokens": True, "clean_up_tokenization_spaces": True}
    },
    "listed-tokens": {
        CONFIG: {
            "added_tokens_decoder": {
                "5001": token("<new>", special=False, normalized=True),
                "5000": token("<|im_end|>", lstrip=True, rstrip=True),
            },
            "eos_token": "</s>",
        },
        "special_tokens_map.json": {"eos_token": "<not read>"},
        "added_tokens.json": {"<NEW>": 5002},
    },
    "older-files": {
        CONFIG: {"pad_token": "<overruled>"},
        "special_tokens_map.json": {
            "pad_token": token("<|im_end|>", rstrip=True),
            "additional_special_tokens": ["<NEW>"],
        },
        "added_tokens.json": {"<new>": 5001, "<|im_end|>": 5000},
    },
    "extra-tokens": {CONFIG: {"additional_special_tokens": ["<|im_end|>", "<new>"]}},
    "named-tokens": {CONFIG: {"image_token": "<image>", "extra_special_tokens": {"a": "<new>"}}},
    "template-files": {
        CONFIG: {"chat_template": "overruled"},
        "chat_template.jinja": TEMPLATE,
        "chat_template.json": {"chat_template": "for a processor"},
        "additional_chat_templates/rag.jinja": "another",
    },
    "template-list": {
        CONFIG: {"chat_template": [{"name": n, "template": TEMPLATE + n} for n in ("a", "default")]}
    },
}
JSON_CLASSES = [
    ("GPT2Tokenizer", "digits"),
    ("Qwen2TokenizerFast", "digits"),
    ("RobertaTokenizer", "digits"),
    ("BartTokenizer", "byte-level"),
    ("PreTrainedTokenizerFast", "digits"),
    ("LlamaTokenizer", "digits"),
    ("BertTokenizer", "word-piece"),
    ("DistilBertTokenizer", "word-piece"),
    ("MPNetTokenizer", "word-piece"),
    ("TokenizersBackend", "word-piece"),
]


def build(folder, files, setting):
    changes = SETTINGS[setting]
    config = {"chat_template": TEMPLATE} | files[CONFIG] | changes.get(CONFIG, {})
    return folders.write(folder, files | changes | {CONFIG: config})


def check_encodes_alike(backend, native, texts=TEXTS):
    for text in texts:
        ids = native(text)["input_ids"]
        assert backend.encode(text, True).tolist() == ids, text
        assert backend.encode(text, False).tolist() == native.encode(text, add_special_tokens=False)
        assert backend.decode(ids, True) == native.decode(ids), text
        assert backend.decode(ids, False) == native.decode(ids, skip_special_tokens=True), text


def check_inspects_alike(folder, native, texts=TEXTS):
    """The spans are exact, and a notice says when the tokenizers library gives other ids."""
    tokenizer = tokviz.load(folder)
    file = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert tokenizer.vocab_size == len(native)
    for text in texts:
        result = tokenizer.inspect(text)
        assert result.ids == native(text)["input_ids"], text
        check_contract(result)
        told = [notice.code for notice in result.notices].count("file-differs")
        assert told == (file.encode(text).ids != result.ids), text


def check_roles_and_chat(handle, native):
    assert handle.info.named_tokens == native.special_tokens_map
    rendered = chat(handle, Conversation(MESSAGES)).result
    assert rendered.text == native.apply_chat_template(MESSAGES, tokenize=False)
    assert rendered.ids == native.apply_chat_template(MESSAGES)["input_ids"]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("case", folders.SENTENCEPIECE_CLASSES, ids=lambda case: case[0])
def test_a_sentencepiece_folder(case, setting, tmp_path):
    folder = build(tmp_path, folders.sentencepiece_files(*case), setting)
    native, tokenizer = real.auto_tokenizer(folder), tokviz.load(folder)
    info = tokenizer._handle.info
    check_encodes_alike(tokenizer._backend, native)
    check_roles_and_chat(tokenizer._handle, native)
    assert info.eos == native.eos_token_id
    assert native.pad_token_id in (info.pad, None)
    assert native.bos_token_id in (info.bos, None)
    for text in TEXTS:
        result = tokenizer.inspect(text)
        assert result.ids == native(text)["input_ids"]
        check_contract(result)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize(("name", "kind"), JSON_CLASSES)
def test_a_folder_with_a_tokenizer_json(name, kind, setting, tmp_path):
    files = {"tokenizer.json": folders.tokenizer_json(kind), CONFIG: {"tokenizer_class": name}}
    folder = build(tmp_path, files, setting)
    native, tokenizer = real.auto_tokenizer(folder), tokviz.load(folder)
    check_encodes_alike(tokenizer._backend, native)
    check_roles_and_chat(tokenizer._handle, native)
    check_inspects_alike(folder, native)


@pytest.mark.parametrize("case", folders.SENTENCEPIECE_CLASSES[:-2], ids=lambda case: case[0])
def test_a_folder_as_transformers_saves_it(case, tmp_path):
    source = build(tmp_path / "source", folders.sentencepiece_files(*case), "listed-tokens")
    real.auto_tokenizer(source).save_pretrained(tmp_path / "saved")
    handle, native = (
        tokviz.load(tmp_path / "saved")._handle,
        real.auto_tokenizer(tmp_path / "saved"),
    )
    check_encodes_alike(handle.backend, native)
    check_roles_and_chat(handle, native)


@pytest.mark.parametrize(
    ("model_type", "name"),
    [
        *[(kind, None) for kind in ("llama", "mistral", "gemma", "xlm-roberta", "t5")],
        *[(kind, "LlamaTokenizer") for kind in ("llama", "mistral", "phi3", "gemma", "new")],
    ],
)
def test_the_model_type_has_a_say_in_the_class(model_type, name, tmp_path):
    kind = {"xlm-roberta": "unigram", "t5": "t5"}.get(model_type, "mistral")
    files = {"tokenizer.model": folders.sentencepiece_model(kind)}
    files |= {"config.json": {"model_type": model_type}, CONFIG: name and {"tokenizer_class": name}}
    folder = folders.write(tmp_path, files)
    check_encodes_alike(tokviz.load(folder)._backend, real.auto_tokenizer(folder))


@pytest.mark.parametrize("repository", ["FacebookAI/xlm-roberta-base", "google-t5/t5-small"])
def test_a_published_folder_without_its_json(repository, tmp_path, outside_data):
    ignored = shutil.ignore_patterns("tokenizer.json", "*.safetensors")
    folder = shutil.copytree(real.directory(repository), tmp_path / "model", ignore=ignored)
    files = sorted((outside_data / "flores200").rglob("*.dev"))
    lines = [line for file in files for line in file.read_text("utf-8").splitlines()[:40]]
    assert len(lines) == 320
    check_encodes_alike(tokviz.load(folder)._backend, real.auto_tokenizer(folder), TEXTS + lines)


@pytest.mark.parametrize(
    "repository",
    [
        *(repository for repository, file in real.HUB.values() if file == "tokenizer.json"),
        "sentence-transformers/all-mpnet-base-v2",
    ],
)
def test_a_published_folder(repository):
    folder = real.directory(repository)
    native, info = real.auto_tokenizer(folder), tokviz.load(folder)._handle.info
    check_inspects_alike(folder, native, [*TEXTS, "word " * 600, "<|0.00|> a<|en|>"])
    assert native.eos_token_id in (info.eos, None)
    assert native.pad_token_id in (info.pad, None)
    assert native.bos_token_id in (info.bos, None)


@pytest.mark.parametrize("name", ["GPT2Tokenizer", "PreTrainedTokenizerFast"])
def test_a_token_that_the_file_adds_and_the_configs_list_lacks(name, tmp_path):
    files = folders.chat_model(tokenizer_class=name)
    file = files["tokenizer.json"]
    file["added_tokens"].append(token("<new>") | {"id": len(file["model"]["vocab"])})
    folders.write(tmp_path, files)
    check_inspects_alike(tmp_path, real.auto_tokenizer(tmp_path), ["a <new>"])


def test_mistral_with_a_token_from_its_config(tmp_path):
    config = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}
    config["added_tokens_decoder"] = {"32000": token("<|im_end|>")}
    files = {"tokenizer.model": real.path("mistral").read_bytes(), CONFIG: config}
    tokenizer = tokviz.load(folders.write(tmp_path, files))
    assert (tokenizer.encode("<|im_end|>"), tokenizer.vocab_size) == ([1, 32000], 32001)
    check_encodes_alike(tokenizer._backend, real.auto_tokenizer(tmp_path))
    assert len(tokviz.load(tmp_path / "tokenizer.model").encode("<|im_end|>")) > 2


@pytest.mark.parametrize("named", ["", "tekken.json"])
def test_a_chat_gets_the_control_tokens_of_tekken(named, tmp_path):
    shutil.copyfile(real.MISTRAL_DATA / "tekken_240718.json", tmp_path / "tekken.json")
    template = "{{ bos_token }}[INST]{{ messages[0].content }}[/INST]"
    folders.write(tmp_path, {"chat_template.jinja": template})
    handle = tokviz.load(tmp_path / named)._handle
    assert chat(handle, Conversation([{"role": "user", "content": "Hi"}])).result.ids == [
        1,
        3,
        37133,
        4,
    ]


def test_a_chat_gets_the_control_tokens_of_a_sentencepiece_file(tmp_path):
    folder = build(
        tmp_path, folders.sentencepiece_files(*folders.SENTENCEPIECE_CLASSES[1]), "plain"
    )
    native = SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    handle = tokviz.load(folder / "tokenizer.model")._handle
    result = chat(handle, Conversation([{"role": "user", "content": "Hi  1"}])).result
    start, end = map(native.piece_to_id, ["[INST]", "[/INST]"])
    assert result.ids == [1, start, *native.encode("Hi  1"), end, 2, *native.encode("<|im_end|>")]


@pytest.mark.parametrize("kind", ["llama", "char"])
@pytest.mark.parametrize("own_code", [False, True])
def test_an_unknown_class_is_named(kind, own_code, tmp_path):
    config = {"tokenizer_class": "HomeTokenizer", "add_bos_token": True, "pad_token": "<new>"}
    config |= {"auto_map": {"AutoTokenizer": ["home.HomeTokenizer", None]}} if own_code else {}
    folders.write(tmp_path, {"tokenizer.model": folders.sentencepiece_model(kind), CONFIG: config})
    tokenizer, own = tokviz.load(tmp_path), tokviz.load(tmp_path / "tokenizer.model")
    assert tokenizer.encode("the<new>") == [1, *own.encode("the"), own.vocab_size]
    assert "class HomeTokenizer, so the model's ids may differ" in tokenizer._handle.info.notices[0]


@pytest.mark.parametrize("setting", ["template-list", "listed-tokens", "named-tokens"])
@pytest.mark.parametrize("case", [-2, -1, 0])
def test_the_transformers_engine(case, setting, tmp_path):
    files = folders.sentencepiece_files(*folders.SENTENCEPIECE_CLASSES[case])
    native = real.auto_tokenizer(build(tmp_path, files, setting))
    tokenizer = tokviz.load(f"transformers:{tmp_path}")
    check_roles_and_chat(tokenizer._handle, native)
    specials = {piece.id for piece in tokenizer._handle.info.specials}
    assert specials >= {id for id, token in native.added_tokens_decoder.items() if token.special}
    for special in native.all_special_tokens[:1] + native.all_special_tokens[-1:]:
        kinds = [token.kind for token in tokenizer.inspect(special, specials=False).tokens]
        assert kinds in (["special"], ["unknown"])


@pytest.mark.parametrize("prefix", ["", "transformers:"])
def test_a_role_that_is_null_stays_empty(prefix, tmp_path):
    folders.write(tmp_path, folders.chat_model(bos_token=None, chat_template="{{ bos_token }}a"))
    tokenizer = tokviz.load(f"{prefix}{tmp_path}")
    assert chat(tokenizer._handle, Conversation(MESSAGES)).result.text == "a"
    with pytest.raises(ValueError, match="has no BOS"):
        tokenizer.encode("a", bos=True)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("strip", [False, True])
def test_accents_and_letter_case_are_settings_of_their_own(strip, lower, tmp_path):
    config = {"tokenizer_class": "BertTokenizer", "strip_accents": strip, "do_lower_case": lower}
    files = {
        "tokenizer.json": folders.tokenizer_json("word-piece"),
        "tokenizer_config.json": config,
    }
    ids = tokviz.load(folders.write(tmp_path, files)).encode("thé Thé")
    assert ids == real.auto_tokenizer(tmp_path).encode("thé Thé")


def test_the_tables_are_those_of_transformers():
    from scripts.transformers_tables import tables

    assert json.loads(TABLES_FILE.read_bytes()) == tables()
