"""A folder gives what `AutoTokenizer` gives: ids, decoding, roles and chat ids."""

import json
import random
import shutil
from itertools import product

import pytest
import tokenizers
from sentencepiece import SentencePieceProcessor

import tokviz
from tests import folders, hub_mock, random_folders, real, zoo
from tests.contract import TRAPS, check_contract
from tests.scale import scaled, thorough
from tokviz.analysis.chat.chat_tokens import chat
from tokviz.analysis.chat.conversation import Conversation
from tokviz.formats.auto import tables
from tokviz.formats.auto.choosing import canonical, choose_class
from tokviz.formats.auto.tables import TABLES_FILE
from tokviz.formats.config_files import read_config_files
from tokviz.formats.huggingface import steps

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
ALIKE_IN_EVERY_CLASS = ("template-files", "template-list", "named-tokens", "extra-tokens")


def with_settings(cases):
    """Pair each class with each setting. As a rule, the first class stands for all where it can."""
    return [
        (thorough if index and setting in ALIKE_IN_EVERY_CLASS else pytest.param)(
            case, setting, id=f"{case[0]}-{setting}"
        )
        for index, case in enumerate(cases)
        for setting in SETTINGS
    ]


def build(folder, files, setting):
    changes = SETTINGS[setting]
    config = {"chat_template": TEMPLATE} | files[CONFIG] | changes.get(CONFIG, {})
    return folders.write(folder, files | changes | {CONFIG: config})


def inspected_with(setting):
    """Return the texts whose spans are checked. As a rule, the settings take turns at them."""
    step = scaled(3, 1)
    return TEXTS[[*SETTINGS].index(setting) % step :: step]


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


@pytest.mark.parametrize(("case", "setting"), with_settings(folders.SENTENCEPIECE_CLASSES))
def test_a_sentencepiece_folder(case, setting, tmp_path):
    folder = build(tmp_path, folders.sentencepiece_files(*case), setting)
    native, tokenizer = real.auto_tokenizer(folder), tokviz.load(folder)
    info = tokenizer._handle.info
    check_encodes_alike(tokenizer._backend, native)
    check_roles_and_chat(tokenizer._handle, native)
    assert info.eos == native.eos_token_id
    assert native.pad_token_id in (info.pad, None)
    assert native.bos_token_id in (info.bos, None)
    for text in inspected_with(setting):
        result = tokenizer.inspect(text)
        assert result.ids == native(text)["input_ids"]
        check_contract(result)


@pytest.mark.parametrize(("case", "setting"), with_settings(JSON_CLASSES))
def test_a_folder_with_a_tokenizer_json(case, setting, tmp_path):
    name, kind = case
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


@pytest.mark.parametrize(
    "repository", [thorough("FacebookAI/xlm-roberta-base"), "google-t5/t5-small"]
)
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
        *(
            thorough(repository) if name == "xlmr" else repository
            for name, (repository, file) in real.HUB.items()
            if file == "tokenizer.json"
        ),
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


def test_random_mixes_of_classes_and_settings(tmp_path):
    for seed in range(scaled(80, 1500)):
        folder = folders.write(tmp_path / str(seed), random_folders.files(seed))
        native, tokenizer = real.auto_tokenizer(folder), tokviz.load(folder)
        assert (
            tokenizer.encode_batch(random_folders.TEXTS) == native(random_folders.TEXTS).input_ids
        )
        assert tokenizer.vocab_size == len(native), seed
        assert tokenizer._handle.info.named_tokens == native.special_tokens_map, seed
        assert "unknown-class" not in notice_codes(tokenizer), seed


def notice_codes(tokenizer):
    return [notice.code for notice in tokenizer._handle.info.notices]


def test_named_tokens_in_an_object_leave_the_older_list_in_force(tmp_path):
    named = {"extra_special_tokens": {"image_token": "<|im_end|>"}}
    old = folders.write(tmp_path / "old", folders.chat_model(**named))
    new = folders.chat_model(**named, additional_special_tokens=["<a>"])
    new = folders.write(tmp_path / "new", new)
    assert tokviz.load(new).vocab_size == len(real.auto_tokenizer(new)) == 601
    (cause,) = tokviz.diff(old, new).causes
    assert (cause.witness, cause.key) == ("<a>", "additional_special_tokens")


def test_a_role_that_loses_its_type_is_not_identical(tmp_path):
    end = token("<|im_end|>")
    old = folders.write(
        tmp_path / "a", folders.chat_model(eos_token=end | {"__type": "AddedToken"})
    )
    new = folders.write(tmp_path / "b", folders.chat_model(eos_token=end))
    assert real.auto_tokenizer(old).eos_token_id == 2
    with pytest.raises(TypeError, match="eos_token"):
        real.auto_tokenizer(new)
    assert tokviz.diff(old, new).verdict != "identical"


def json_of(name):
    if name == "CLIP":
        return zoo.word_end(special_tokens=["<unk>", "<|startoftext|>", "<|endoftext|>"]).to_str()
    if name == "Siglip2":
        model = tokenizers.models.BPE(unk_token="<unk>")
        words = tokenizers.pre_tokenizers.Metaspace()
        return zoo.train(model, None, words, special_tokens=["<unk>"]).to_str()
    return folders.tokenizer_json("digits")


@pytest.mark.parametrize("setting", ["flipped-back", "listed-tokens"])
@pytest.mark.parametrize("name", ["Qwen3_5", "GPTNeoX", "Cohere", "Deberta", "CLIP", "Siglip2"])
def test_a_further_class(name, setting, tmp_path):
    files = {"tokenizer.json": json_of(name), CONFIG: {"tokenizer_class": f"{name}Tokenizer"}}
    native, tokenizer = real.auto_tokenizer(build(tmp_path, files, setting)), tokviz.load(tmp_path)
    check_encodes_alike(tokenizer._backend, native, [*TEXTS, "<|ENDOFTEXT|>!"])
    check_inspects_alike(tmp_path, native, TEXTS[::3])
    check_roles_and_chat(tokenizer._handle, native)
    assert "unknown-class" not in notice_codes(tokenizer)


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"language": "Haitian Creole", "task": "translate"},
        {"language": "de", "predict_timestamps": True},
    ],
)
def test_whisper_starts_a_text_with_its_language_and_task(settings, is_bare, tmp_path):
    from transformers.models.whisper.tokenization_whisper import LANGUAGES

    names = ["startoftranscript", *LANGUAGES, "translate", "transcribe", "notimestamps"]
    config = {"additional_special_tokens": [f"<|{name}|>" for name in names], **settings}
    content = folders.tokenizer_json()
    files = random_folders.bare(content) if is_bare else {"tokenizer.json": content}
    folders.write(tmp_path, files | {CONFIG: config, "config.json": {"model_type": "whisper"}})
    tokenizer = tokviz.load(tmp_path)
    check_encodes_alike(tokenizer._backend, real.auto_tokenizer(tmp_path))
    assert "unknown-class" not in notice_codes(tokenizer)


PROTEINS = [
    "<cls>",
    "<pad>",
    "<eos>",
    "<unk>",
    *"LAGVSERTIDPKQNFYMHWCXBUZO.-",
    "<null_1>",
    "<mask>",
]
K_MERS = ["<unk>", "<pad>", "<mask>", "<cls>", *map("".join, product("ATCG", repeat=3)), *"ATCGN"]


@pytest.mark.parametrize(
    ("pieces", "config"),
    [
        (PROTEINS, {}),
        (PROTEINS, {"split_special_tokens": True}),
        (
            PROTEINS,
            {"added_tokens_decoder": {"33": token("<new>", special=False)}, "a_token": "AG"},
        ),
        (K_MERS, {"eos_token": None}),
    ],
    ids=["ESM-2", "split", "added", "Nucleotide Transformer"],
)
def test_esm(pieces, config, tmp_path):
    files = {"vocab.txt": "\n".join(pieces), CONFIG: {"tokenizer_class": "EsmTokenizer", **config}}
    native, tokenizer = real.auto_tokenizer(folders.write(tmp_path, files)), tokviz.load(tmp_path)
    parts = [*"AAATTCCGGMKNJj.- \n\x1c<é", "<mask>", "<null_1>", "<new>", "<unk>", "<cls"]
    rng = random.Random(0)
    texts = [*TEXTS, *("".join(rng.choices(parts, k=12)) for _ in range(200))]
    check_encodes_alike(tokenizer._backend, native, texts)
    for text in texts[::10]:
        check_contract(tokenizer.inspect(text))
    assert tokenizer.vocab_size == len(native)
    assert "unknown-class" not in notice_codes(tokenizer)


@pytest.mark.parametrize("config", [{CONFIG: {"tokenizer_class": "EsmTokenizer"}}, {}])
def test_a_protein_gets_the_ids_of_esm_2(config, tmp_path):
    folders.write(tmp_path, {"vocab.txt": "\n".join(PROTEINS), **config})
    assert tokviz.load(tmp_path).encode("MKTAY") == [0, 20, 15, 11, 5, 19, 2]


@pytest.fixture(scope="module")
def large_folder(tmp_path_factory):
    """A folder with just enough pieces for transformers to take it for one of Mistral's."""
    content = folders.tokenizer_json("digits")
    content["pre_tokenizer"]["pretokenizers"][0] = steps.split("[aeiou]")
    content["model"]["vocab"] |= {f"filler{id}": id for id in range(600, 100_001)}
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "fix_mistral_regex": True}
    folder = tmp_path_factory.mktemp("large")
    return folders.write(folder, {"tokenizer.json": content, CONFIG: config})


@pytest.mark.parametrize(
    ("model", "is_fixed"),
    [
        ({"model_type": "mistral", "transformers_version": "4.50.0"}, True),
        ({"model_type": "mistral", "transformers_version": "5.0.0"}, False),
        thorough({"model_type": "llama"}, False),
        thorough({}, True),
        thorough(None, False),
    ],
)
def test_fix_mistral_regex(model, is_fixed, large_folder):
    tokenizer = tokviz.load(folders.write(large_folder, {"config.json": model}))
    check_encodes_alike(tokenizer._backend, real.auto_tokenizer(large_folder))
    told = [n for text in TEXTS for n in tokenizer.inspect(text).notices if "fix_mistral" in n]
    assert bool(told) == is_fixed


def test_a_version_that_ends_the_mistral_fix_is_a_difference(large_folder, tmp_path):
    old, new = (shutil.copytree(large_folder, tmp_path / name) for name in ("old", "new"))
    for folder, version in ((old, "4.50.0"), (new, "5.0.0")):
        model = {"model_type": "mistral", "transformers_version": version}
        folders.write(folder, {"config.json": model})
    assert [cause.key for cause in tokviz.diff(old, new).causes] == ["fix_mistral_regex"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"extra_special_tokens": []}),
        ({"a_token": "<a>", "b_token": "<b>"}, {"b_token": "<b>", "a_token": "<a>"}),
    ],
    ids=["an empty list", "another order"],
)
def test_other_ids_without_another_stated_token_are_a_difference(before, after, tmp_path):
    files = folders.sentencepiece_files("XLNetTokenizer", "xlnet", "spiece.model")
    real.auto_tokenizer(folders.write(tmp_path / "source", files)).backend_tokenizer.save(
        str(tmp_path / "tokenizer.json")
    )
    saved = {"tokenizer.json": (tmp_path / "tokenizer.json").read_bytes()}
    config = files[CONFIG] | {"added_tokens_decoder": {}}
    old = folders.write(tmp_path / "old", saved | {CONFIG: config | before})
    new = folders.write(tmp_path / "new", saved | {CONFIG: config | after})
    assert real.auto_tokenizer(old)("<a><eop>") != real.auto_tokenizer(new)("<a><eop>")
    assert tokviz.diff(old, new).verdict == "different"


def test_each_way_to_choose_a_class(tmp_path, monkeypatch):
    """Every class is made to answer with its name, so that no vocabulary is needed."""
    from transformers import PreTrainedTokenizerBase

    name_only = classmethod(lambda cls, *_, **__: cls.__name__)
    monkeypatch.setattr(PreTrainedTokenizerBase, "from_pretrained", name_only)
    monkeypatch.chdir(tmp_path)
    aliases = ["Bart", "Longformer", "LED", "Mvp", "Electra", "SqueezeBert", "LayoutLM", "Lxmert"]
    pair = {"model_type": "encoder-decoder", "decoder": {"model_type": "gpt2"}}
    cases = [("a", f"{name}TokenizerFast", None) for name in aliases]
    cases += [
        ("a", name, pair | {"encoder": {"model_type": "roberta"}}) for name in (None, "T5Tokenizer")
    ]
    cases += [
        (hub_name, "GPT2Tokenizer", model)
        for hub_name in (
            "Salesforce/blip2-opt-2.7b",
            "me/blip2-opt-2.7b",
            "allenai/dolma2-tokenizer",
        )
        for model in (None, {}, {"model_type": "opt"})
    ]
    cases += [
        ("a", name, {"model_type": model_type})
        for name in (None, "Qwen2Tokenizer", "TokenizersBackend")
        for model_type in ("qwen3_5", "qwen3", "esm", "gpt_neox", "modernbert", "mistral", "new")
    ]
    for hub_name, name, model in cases:
        files = {CONFIG: {"tokenizer_class": name}, "config.json": model}
        folder = folders.write(tmp_path / hub_name, files)
        chosen = choose_class(read_config_files(folder, hub_name)).name
        assert chosen == canonical(real.auto_tokenizer(hub_name)), (hub_name, files)


def test_a_hub_name_that_overrules_the_class_and_an_edited_copy(tmp_path, monkeypatch):
    files = folders.chat_model()
    files["tokenizer.json"]["normalizer"] = {"type": "Lowercase"}
    clone, name = folders.write(tmp_path / "clone", files), f"hf:{hub_mock.REPOSITORY}"
    monkeypatch.setitem(tables._tables(), "hub_names", hub_mock.REPOSITORY.lower())
    with hub_mock.hub([files], tmp_path) as server:
        server.serve_this_process(monkeypatch)
        ids = tokviz.load(name).encode("A")
        assert [cause.key for cause in tokviz.diff(name, clone).causes] == ["hub_name"]
        assert tokviz.edit(name, tmp_path / "out", add_token="new").passed
    assert ids == tokviz.load(clone / "tokenizer.json").encode("A")
    assert ids != tokviz.load(clone).encode("A")
    assert ids == real.auto_tokenizer(tmp_path / "out").encode("A")


def test_the_tables_are_those_of_transformers():
    from scripts.transformers_tables import tables as copied

    assert json.loads(TABLES_FILE.read_bytes()) == copied()
