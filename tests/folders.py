"""Small model folders, of many classes and with any config files."""

import io
import json
from functools import cache

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from tokenizers import decoders, models, normalizers, pre_tokenizers

from tests import zoo

CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

_BPE = {"model_type": "bpe", "normalization_rule_name": "identity", "byte_fallback": True}
_BPE |= {"remove_extra_whitespaces": False, "vocab_size": 600}
_BERT_IDS = {"pad_id": 0, "unk_id": 1, "bos_id": -1, "eos_id": -1}
_MODELS = {
    "unigram": {},
    "bpe": {"model_type": "bpe"},
    "char": {"model_type": "char"},
    "llama": _BPE,
    "mistral": _BPE | {"control_symbols": ["[INST]", "[/INST]"], "user_defined_symbols": ["<br>"]},
    "gemma": _BPE
    | {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3, "add_dummy_prefix": False}
    | {"bos_piece": "<bos>", "eos_piece": "<eos>", "user_defined_symbols": ["<mask>", "<turn>"]},
    "t5": {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
    "albert": _BERT_IDS | {"control_symbols": ["[CLS]", "[SEP]", "[MASK]"]},
    "deberta": _BERT_IDS
    | {"pad_piece": "[PAD]", "unk_piece": "[UNK]", "control_symbols": ["[CLS]", "[SEP]"]},
    "xlnet": {"control_symbols": ["<cls>", "<sep>", "<pad>", "<mask>", "<eod>"]},
}

# The class, its SentencePiece model, and the name under which it looks for that.
SENTENCEPIECE_CLASSES = [
    ("LlamaTokenizer", "llama", "tokenizer.model"),
    ("LlamaTokenizerFast", "mistral", "tokenizer.model"),
    ("CodeLlamaTokenizer", "llama", "tokenizer.model"),
    ("GemmaTokenizer", "gemma", "tokenizer.model"),
    ("PreTrainedTokenizerFast", "mistral", "tokenizer.model"),
    ("TokenizersBackend", "unigram", "tokenizer.model"),
    ("T5Tokenizer", "t5", "spiece.model"),
    ("PegasusTokenizer", "t5", "spiece.model"),
    ("AlbertTokenizer", "albert", "spiece.model"),
    ("XLNetTokenizer", "xlnet", "spiece.model"),
    ("DebertaV2Tokenizer", "deberta", "spm.model"),
    ("XLMRobertaTokenizer", "unigram", "sentencepiece.bpe.model"),
    ("CamembertTokenizer", "unigram", "sentencepiece.bpe.model"),
    ("MBartTokenizer", "unigram", "sentencepiece.bpe.model"),
    ("MBart50Tokenizer", "unigram", "sentencepiece.bpe.model"),
    ("NllbTokenizer", "bpe", "sentencepiece.bpe.model"),
    ("MarianTokenizer", "unigram", "source.spm"),
    ("M2M100Tokenizer", "bpe", "sentencepiece.bpe.model"),
]


@cache
def sentencepiece_model(kind):
    model = io.BytesIO()
    options = {"vocab_size": 400, "hard_vocab_limit": False, "minloglevel": 2} | _MODELS[kind]
    SentencePieceTrainer.train(sentence_iterator=iter(zoo.CORPUS), model_writer=model, **options)
    return model.getvalue()


@cache
def _tokenizer_json(kind):
    if kind == "word-piece":
        specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        model, words = models.WordPiece(unk_token="[UNK]"), pre_tokenizers.BertPreTokenizer()
        tokenizer = zoo.train(model, normalizers.BertNormalizer(), words, special_tokens=specials)
        tokenizer.decoder = decoders.WordPiece()
        return tokenizer.to_str()
    words = pre_tokenizers.ByteLevel(add_prefix_space=False)
    if kind == "digits":
        words = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), words])
    tokenizer = zoo.train(
        models.BPE(),
        None,
        words,
        vocab_size=600,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    )
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer.to_str()


def tokenizer_json(kind="byte-level"):
    """Return a parsed `tokenizer.json`: `byte-level`, `digits` (cut singly) or `word-piece`."""
    return json.loads(_tokenizer_json(kind))


def write(folder, files):
    """Write each file from bytes, text or JSON. None leaves a file out."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink(missing_ok=True)
        else:
            content = content if isinstance(content, str | bytes) else json.dumps(content)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def sentencepiece_files(name, kind, file):
    """Return the files of a folder without a `tokenizer.json`."""
    model = sentencepiece_model(kind)
    files = {file: model, "tokenizer_config.json": {"tokenizer_class": name}}
    if name in ("MarianTokenizer", "M2M100Tokenizer"):
        processor = SentencePieceProcessor(model_proto=model)
        pieces = [processor.id_to_piece(id) for id in range(3, len(processor))]
        # In another order, without some of the model's pieces, and with others that it lacks.
        pieces = [
            "<s>",
            "<pad>",
            "</s>",
            "<unk>",
            *sorted(pieces[:40] + pieces[45:]),
            ">>fr<<",
            "中",
        ]
        files["vocab.json"] = {piece: id for id, piece in enumerate(pieces)}
    if name == "MarianTokenizer":
        files["target.spm"] = sentencepiece_model("bpe")
    return files


def chat_model(**config):
    """Return the files of a sound chat model. `config` changes its `tokenizer_config.json`."""
    tokenizer = tokenizer_json()
    settings = {
        "tokenizer_class": "GPT2Tokenizer",
        "bos_token": "<|im_start|>",
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "chat_template": CHATML,
        "added_tokens_decoder": {
            str(token["id"]): {key: value for key, value in token.items() if key != "id"}
            for token in tokenizer["added_tokens"]
        },
    }
    ids = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    size = len(tokenizer["model"]["vocab"])
    return {
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": {k: v for k, v in (settings | config).items() if v is not ...},
        "config.json": {"model_type": "llama", "vocab_size": size, **ids},
        "generation_config.json": {**ids, "transformers_version": "4.50.0"},
    }
