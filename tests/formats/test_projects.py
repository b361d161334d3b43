"""The files of minbpe, llama2.c, RWKV, CLIP, Whisper, Llama and rxnfp, and formats only named."""

import gzip
import pickle
import random
import struct
import warnings
from contextlib import suppress

import numpy as np
import pytest
import tiktoken
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

import tokviz
from tests import real, slow
from tests.formats import project_cases as cases
from tests.formats.bare_cases import rank_lines
from tests.scale import thorough
from tokviz.formats import detect
from tokviz.formats.clip import cleaned
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.samples import parallel_samples
from tokviz.ui.state.corpora import corpora_under
from tokviz.ui.state.roles import Role

HELLO = "Hello world, it's 2024!"
MINBPE = "minbpe v1\n\\S+|\\s\n0\n"
RWKV = cases.rwkv(())[0].decode()
RWKV_FILE = "rwkv_vocab_v20230424.txt"
BIN = cases.llama2c()[0]
PAIRS = ["t h", "i n", "th e</w>", "a n", "e r</w>", "o n"]
SUBWORD_NMT = "\n".join(["#version: 0.2", *PAIRS])
FAST_BPE = "".join(f"{pair} {900 - place}\n" for place, pair in enumerate(PAIRS))
FAIRSEQ = "the 900\n, 800\nof 70\nun@@ 70\nto 6\nmadeupword0000 0\n"


def save(folder, name, content):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def notices(tokenizer):
    return " ".join(tokenizer.inspect("").notices)


def many_ranks(count, last=()):
    pairs = (number.to_bytes(3) for number in range(count - 256 - len(last)))
    return rank_lines({piece: rank for rank, piece in enumerate([*cases.BYTES, *pairs, *last])})


@pytest.mark.parametrize(
    ("folder", "text", "ids"),
    [
        ("clip", "a photo of a cat", [49406, 320, 1125, 539, 320, 2368, 49407]),
        ("rwkv", HELLO, [33155, 40213, 45, 4601, 460, 3493, 644, 34]),
        ("whisper", "<|startoftranscript|><|en|>Hello world", [50258, 50259, 15947, 1002]),
        ("smiles", "CC(=O)Oc1Cl", [12, 16, 16, 17, 22, 19, 18, 19, 15, 20, 28, 13]),
        ("minbpe", "Hello world, it", [72, 101, 308, 111, 278, 262, 108, 100, 44, 32, 274]),
    ],
)
def test_published_files(outside_data, folder, text, ids):
    assert tokviz.load(outside_data / "other-formats" / folder).encode(text) == ids


def test_whispers_specials_are_those_of_its_tokenizer_json(outside_data):
    tokenizer = tokviz.load(outside_data / "other-formats" / "whisper")
    added = Tokenizer.from_file(str(real.path("whisper"))).get_added_tokens_decoder()
    names = [token.content.replace("nocaptions", "nospeech") for token in added.values()]
    assert tokenizer.encode("".join(names)) == [*added]
    assert tokenizer.vocab_size == max(added) + 1


@pytest.mark.slow
def test_llama2c_gives_the_ids_of_the_model_that_it_came_from(tmp_path):
    native = SentencePieceProcessor(model_file=str(real.MISTRAL_DATA / "tokenizer.model.v1"))
    scores = {
        native.id_to_piece(id).replace("▁", " "): native.get_score(id)
        for id in range(259, len(native))
    }
    tokenizer = tokviz.load(save(tmp_path, "tokenizer.bin", cases.llama2c(scores)[0]))
    for text in [*parallel_samples().values(), "a" + " " * 40 + "b\n\n  c "]:
        assert tokenizer.encode(text) == [1, *native.encode(text)]
        assert tokenizer.inspect(text).round_trip


def test_random_small_vocabularies(tmp_path):
    rng = random.Random(0)

    def text(longest, letters="ab c"):
        return "".join(rng.choices(letters, k=rng.randint(1, longest)))

    for number in range(20):
        pieces = [" ", "a", "b", *(text(4) for _ in range(12))]
        if number % 2:  # No piece reaches from one word into the next.
            pieces = [piece for piece in pieces if " " not in piece.lstrip()]
        for kind, (data, encode) in enumerate(
            [
                cases.llama2c({piece: -rng.randrange(4) for piece in pieces}),
                cases.rwkv(pieces),
                cases.minbpe(rng.choice(["", r"\w+| ", "(a+)b"]), {}, text(80), 10),
            ]
        ):
            tokenizer = tokviz.load(save(tmp_path, f"{number}-{kind}", data))
            for sample in (text(25) for _ in range(20)):
                assert tokenizer.encode(sample, specials=False) == encode(sample)


def test_minbpe_says_where_its_own_code_surprises(tmp_path):
    assert "pass it to RegexTokenizer" in notices(tokviz.load(save(tmp_path, "a", MINBPE)))
    spaced = tokviz.load(save(tmp_path, "c", "minbpe v1\na| \n0\n"))
    assert spaced.encode("a b") == [97, 32]
    assert "ends in white space" in notices(spaced)
    basic = tokviz.load(save(tmp_path, "b", "minbpe v1\n\n1\n<e> 300\n97 9"))
    assert "matches no special token" in notices(basic)
    assert "may have been cut" in notices(basic)
    assert (basic.encode("<e>"), basic.decode([300])) == ([60, 101, 62], "<e>")


def test_llama2c_ends_at_a_nul_and_keeps_a_typed_marker(tmp_path):
    result = tokviz.load(save(tmp_path, "tok512.bin", BIN)).inspect("▁\0a")
    assert [token.piece for token in result.tokens] == ["<s>", " ", "<0xE2>", "<0x96>", "<0x81>"]
    assert result.losses == [("dropped", 3, 5)]


def test_rwkv_never_runs_a_line(tmp_path):
    line = f"300 'a' + str(open({str(tmp_path / 'ran')!r}, 'w')) + 'b' 2\n"
    with pytest.raises(TokvizError, match="line 257: it is not an id, a piece in quotes"):
        tokviz.load(save(tmp_path, RWKV_FILE, RWKV + line))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CafÃ©", "café"),
        ("It’s “ΟΔΟΣ”", 'it\'s "οδος"'),
        ("&amp;amp;amp;lt; &EACUTE; &rsquo;", "< é '"),
        ("<b>\n&amp;amp;amp; &rsquo;", "<b>\n&amp; ’"),
        ("\x1b[31mｶﾞ\x00ŉǆﬅ\x93", "ガ'ndžſt\""),
    ],
)
def test_clip_cleans_as_ftfy_does(text, expected):
    assert cleaned(text) == expected


def test_clip_unpacks_only_so_much(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TOKENIZER_FILE_BYTES", limits.MB)
    with pytest.raises(TokvizError, match="unpacked, is larger than the limit"):
        tokviz.load(save(tmp_path, cases.CLIP_FILE, gzip.compress(b"\n" * 2 * limits.MB)))


def test_whisper_takes_its_number_of_languages(tmp_path):
    file = save(tmp_path, "multilingual.tiktoken", many_ranks(50_256) + b"= 50256\n")
    text = "<|startoftranscript|><|su|><|translate|><|30.00|>"
    assert tokviz.load(file).encode(text) == [50258, 50357, 50358, 51864]
    large_v3 = tokviz.load(file, assume={"languages": 100})
    assert large_v3.encode(text + "<|yue|>") == [50258, 50357, 50359, 51865, 50358]


def test_gpt2s_ranks_are_whispers_only_beside_its_other_file(tmp_path):
    file = save(tmp_path / "alone", "gpt2.tiktoken", many_ranks(50_256))
    assert tokviz.load(file).vocab_size == 50_257
    assert "Whisper's English models differ" in notices(tokviz.load(file))
    save(tmp_path, "multilingual.tiktoken", "")
    beside = tokviz.load(save(tmp_path, file.name, file.read_bytes()))
    assert beside.encode("<|endoftext|><|startoftranscript|>") == [50256, 50257]


@pytest.mark.slow
def test_the_specials_of_each_llama(tmp_path):
    file = save(tmp_path, "tokenizer.model", many_ranks(128_000))
    assert "Llama 3.1 and later differ" in notices(tokviz.load(file))
    reserved = "reserved_special_token_{}".format
    for chosen, names in {
        None: [reserved(3), reserved(4), "eot_id", reserved(5), reserved(250)],
        "llama3.1": [reserved(2), "eom_id", "eot_id", "python_tag", reserved(247)],
        "llama-models": ["step_id", "eom_id", "eot_id", "python_tag", reserved(245)],
    }.items():
        tokenizer = tokviz.load(file, assume={"specials": chosen} if chosen else {})
        ids = tokenizer.encode("".join(f"<|{name}|>" for name in names))
        assert ids == [128005, 128008, 128009, 128010, 128255]


def test_a_vocab_txt_takes_a_pattern(tmp_path):
    plain = save(tmp_path / "plain", "vocab.txt", "[UNK]\nA\nC\nGT\n")
    assert "pattern" not in notices(tokviz.load(plain))
    assert tokviz.load(plain, assume={"pattern": "GT|[A-Z]"}).encode("AGTX c") == [1, 3, 0]
    with pytest.raises(TokvizError, match="No pattern is called 'smile'"):
        tokviz.load(plain, assume={"pattern": "smile"})
    with pytest.raises(TokvizError, match="no assumption called 'pattern'"):
        tokviz.load(plain, assume={"pattern": "gpt2"})
    smiles = save(tmp_path, "vocab.txt", cases.smiles()[0])
    assert "pattern=smiles (by its pieces)" in notices(tokviz.load(smiles))
    assert tokviz.load(smiles, assume={"pattern": "bert"}).encode("CCl") == [2, 1, 3]


def test_a_pattern_for_a_rank_file_leaves_word_pieces_alone(tmp_path, run):
    pieces = save(tmp_path, "vocab.txt", "[UNK]\na\n##b\n")
    ranks = save(tmp_path, "ranks", cases.whisper()[0])
    _, shown = run("show", pieces, ranks, "--text", "ab", "--assume", r"pattern=\w+", "--json")
    assert [token["id"] for token in shown["results"][0]["tokens"]] == [1, 2]


@pytest.mark.parametrize(
    "name", slow.params(["minbpe", "rwkv", "smiles", "clip-merges"], cases.QUICK)
)
def test_files_as_editors_save_them(name, tmp_path):
    file_name, make = cases.FILES[name]
    data, encode = make()
    saved = [b"\xef\xbb\xbf" + data, data.replace(b"\n", b"\r\n"), data + b"\n\n", data.rstrip()]
    for number, content in enumerate(saved):
        folder = save(tmp_path / str(number), "renamed.txt", content).parent
        assert tokviz.load(folder).encode(cases.TEXT, specials=False) == encode(cases.TEXT)
    with pytest.raises(TokvizError, match=r"UTF-(8|16)"):
        tokviz.load(save(tmp_path, file_name, data.decode().encode("utf-16")))


DAMAGED = [
    ("a.model", "minbpe v2\n\n0\n", "tokviz reads minbpe v1"),
    ("a.model", "minbpe v1", "ends before the number of special tokens"),
    ("a.model", "minbpe v1\n(\n0\n", "line 2: the pattern is not valid"),
    ("a.model", "minbpe v1\n(a)(b)\n0\n", "several groups"),
    ("a.model", "minbpe v1\n\n2\n<e> 300\n", "ends before a special token"),
    ("a.model", "minbpe v1\n\n1\n<e> 256\n1 2\n", "which a piece has too"),
    ("a.model", "minbpe v1\n\n1\n<e> 9999999999\n", "the limit is 2,000,000"),
    ("a.model", MINBPE + "97 98\n25", "line 5: '25' is not a merge"),
    ("a.model", MINBPE + "97 256\n", "no earlier line makes the id 256"),
    ("a.model", MINBPE + "97 98\n97 98\n", "makes the same piece"),
    ("a.model", MINBPE + "".join(f"{n} {n}\n" for n in range(255, 330)), "the limit is 4,096"),
    (RWKV_FILE, RWKV + "300 'ab", "line 257: it is not an id"),
    (RWKV_FILE, RWKV + "300 'é' 1", "length as 1, but the piece's is 2"),
    (RWKV_FILE, RWKV + "300 b'é' 2", "not a valid literal"),
    (RWKV_FILE, RWKV + "300 '\\ud800' 3", "not a valid literal"),
    (RWKV_FILE, RWKV + "3 'ab' 2", "has the same id"),
    (RWKV_FILE, RWKV + "9999999999 'ab' 2", "the limit is 2,000,000"),
    (RWKV_FILE, "\n".join(RWKV.split("\n")[:50]), "no piece for the byte 0x61"),
    ("tokenizer.bin", BIN[:-1], "it ends within piece"),
    ("tokenizer.bin", BIN[:17], "only 1 pieces"),
    ("tokenizer.bin", BIN + b"\xff" * 9, "length of piece 3.. is damaged"),
    ("tokenizer.bin", BIN + struct.pack("<fI", 0, 1) + b"\xff", "not UTF-8"),
    ("tokenizer.bin", BIN + struct.pack("<fI", 0, 1) + b"a", "'a' occurs twice"),
    ("tokenizer.bin", BIN.replace(b"<0x00>", b"no one"), "with byte fallback"),
    ("tokenizer.bin", cases.llama2c({"a": 0})[0], "no piece is a space"),
    ("tokenizer.bin", cases.llama2c({" ": 0, "<un": 0, "k>": 0})[0], "can be mistaken"),
    (cases.CLIP_FILE, gzip.compress(SUBWORD_NMT.encode())[:-9], "damaged or cut gzip"),
    (cases.CLIP_FILE, gzip.compress(b"a b"), "does not start with CLIP's"),
    (cases.CLIP_FILE, gzip.compress(SUBWORD_NMT.encode()), "only 6 of the 48,894 merges"),
    (cases.CLIP_FILE, gzip.compress(b"#version\n" + b"a b\n" * 50_000), "line 3: 'a b' does not"),
]


@pytest.mark.parametrize(("name", "content", "cause"), DAMAGED, ids=[row[2] for row in DAMAGED])
def test_a_damaged_file_names_itself_and_the_cause(name, content, cause, tmp_path):
    with pytest.raises(TokvizError, match=cause) as error:
        tokviz.load(save(tmp_path, name, content).parent).encode("a")
    assert name in str(error.value)


@pytest.mark.parametrize("name", ["minbpe", "llama2.c", "rwkv"])
def test_any_cut_or_wrong_byte_gives_ids_or_a_message(name, tmp_path):
    rng, data = random.Random(1), cases.FILES[name][1]()[0]
    for number in range(100):
        at = rng.randrange(len(data))
        rest = rng.randbytes(1) + data[at + 1 :] if number % 2 else b""
        with suppress(TokvizError):
            tokviz.load(save(tmp_path, str(number), data[:at] + rest)).inspect(cases.TEXT)


def test_corpora_and_weights_are_no_tokenizers(tmp_path):
    rng = np.random.default_rng(0)
    others = {
        "train.bin": rng.integers(0, 50_000, 999).astype("<u2").tobytes(),
        "val.bin": np.arange(3, 999, dtype="<u4").tobytes(),
        "tokenizer.bin": struct.pack("<7i", 288, 768, 6, 6, 6, 32000, 256) + rng.bytes(999),
        "notes.txt": "minbpe v1 is a format.\nSee bpe_simple_vocab_16e6.txt#version\n",
        "people.txt": "".join(f"{number} 'Ann' {30 + number}\n" for number in range(9)),
        "corpus.txt.gz": gzip.compress(cases.TEXT.encode()),
        "counts.txt": FAIRSEQ,
    }
    for name, content in others.items():
        save(tmp_path, name, content)
    assert detect.contents(tmp_path) == {}
    save(tmp_path / "llama", "tokenizer.bin", BIN)
    offered = {offer.path for offer in corpora_under(tmp_path, Role.OWNER).values()}
    assert offered == {tmp_path, *(tmp_path / name for name in others)}


@pytest.mark.parametrize(
    ("files", "format"),
    [
        ({"bpe.codes": FAST_BPE}, "fastBPE codes"),
        ({"merges.txt": FAST_BPE}, "fastBPE codes"),
        ({"vocab.json": '{"a": 0, "b": 1}', "merges.txt": FAST_BPE}, "fastBPE codes"),
        ({"codes.bpe": SUBWORD_NMT}, "subword-nmt codes"),
        ({"codes.de": SUBWORD_NMT, "codes.en": SUBWORD_NMT}, "subword-nmt codes"),
        ({"dict.en.txt": "\ufeff" + FAIRSEQ.replace("\n", "\r\n")}, "a fairseq dictionary"),
        ({"vocab.txt": FAIRSEQ, "bpe.codes": FAST_BPE}, "a fairseq dictionary"),
    ],
)
def test_a_format_that_is_not_read_is_named(files, format, tmp_path):
    paths = [save(tmp_path, name, content) for name, content in files.items()]
    for path in (paths[0], tmp_path):
        with pytest.raises(TokvizError, match=f"looks like {format}.*does not read.*exec:COMMAND"):
            tokviz.load(path)


def test_nanochats_pickle_is_refused_with_two_lines_that_export_it(tmp_path, monkeypatch, run):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"12": 256, b"123": 257}
    specials = {"<|bos|>": 258, "<|user_start|>": 259}
    pattern = r"\p{L}++|\p{N}{1,2}|[^\p{L}\p{N}]"
    encoding = tiktoken.Encoding(
        "a", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials
    )
    file = save(tmp_path, "tokenizer.pkl", pickle.dumps(encoding))
    with monkeypatch.context() as patch:
        patch.setattr(tiktoken.Encoding, "__setstate__", lambda *_: pytest.fail("unpickled"))
        for name in (file, tmp_path):
            with pytest.raises(TokvizError, match="never loads a pickle"):
                tokviz.load(name)
    status, message = run("show", file, "--text", "a")
    assert status == 2
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        exec("\n".join(message.split("`")[1::2]))
    text = "<|bos|>é 123"
    assert tokviz.load("exported").encode(text) == encoding.encode(text, allowed_special="all")


REPEATED = ("clip-merges", "minbpe-basic")
"""Formats that open as the same kind of backend as another."""


@pytest.mark.parametrize(
    "name", [thorough(n) if n in REPEATED else slow.params([n])[0] for n in cases.NAMES[:-1]]
)
@pytest.mark.usefixtures("fewer_probes")
def test_the_commands_work_or_refuse(name, tmp_path, run):
    file = cases.build(name, tmp_path)[0]
    assert run("show", file, "--text", cases.TEXT, "--explain")[0] == 0
    assert run("lint", file, "--json")[0] in (0, 1)
    assert run("diff", file, file)[0] == 0
    assert run("diff", file, "demo:bpe")[0] == 1
    status, output = run("convert", file, "--to", "huggingface", "--out", tmp_path / "out")
    if name in ("minbpe", "minbpe-basic", "smiles"):
        assert (tmp_path / "out" / "tokenizer.json").is_file()
    else:
        assert status == 2
        assert "cannot hold it" in output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "witness"),
    [
        (MINBPE + "97 98\n", MINBPE + "97 98\n256 99\n", "abc"),
        (RWKV, RWKV + "257 'ab' 2\n", "ab"),
        (BIN, cases.llama2c(cases.llama2c_scores() | {"ss": 0})[0], "ss"),
    ],
    ids=["minbpe", "rwkv", "llama2.c"],
)
def test_diff_finds_a_new_piece(old, new, witness, tmp_path, run):
    status, diff = run("diff", save(tmp_path, "old", old), save(tmp_path, "new", new), "--json")
    assert (status, [cause["witness"] for cause in diff["causes"]]) == (1, [witness])
