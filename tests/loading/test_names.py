import os
import shutil

import pytest

import tokviz
from tests import real
from tokviz.loading.discovery import discover
from tokviz.loading.handle import open_spec
from tokviz.loading.loader import load_tokenizers, with_unique_names
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime.resources import DEMOS

JSON = (DEMOS / "yaml" / "tokenizer.json").read_bytes()
MODEL = (DEMOS / "unigram" / "sp.model").read_bytes()


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


@pytest.mark.slow
def test_a_hub_name_with_a_revision():
    tokenizer = tokviz.load("hf:google-t5/t5-small@main")
    assert (tokenizer.name, tokenizer.encode("the")) == ("t5-small", [8, 1])
    assert tokenizer.inspect("").notices == []  # Its spiece.model is the same tokenizer.


def test_content_decides_and_json_is_preferred(tmp_path):
    write(tmp_path / "a.bin", MODEL)
    assert tokviz.load(tmp_path).inspect("").format == "sentencepiece"
    write(tmp_path / "renamed.txt", JSON)
    write(tmp_path / "config.json", b'{"model_type": "gpt2"}')
    result = tokviz.load(tmp_path).inspect("")
    assert result.format == "huggingface"
    assert result.notices == ["Read renamed.txt. The directory also holds a.bin."]


def test_a_bom_and_cr_lf_change_nothing(tmp_path):
    data = b"\xef\xbb\xbf\r\n" + JSON.replace(b'{"', b'{\r\n"', 1)
    path = write(tmp_path / "é 'x'" / "tokenizer.json", data)
    assert tokviz.load(path.parent).encode("kind: Pod") == tokviz.load("demo:yaml").encode(
        "kind: Pod"
    )


def test_a_home_path_and_a_directory_called_bytes(tmp_path, monkeypatch):
    write(tmp_path / "bytes" / "sp.model", MODEL)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert tokviz.load("~/bytes").vocab_size == 3072
    assert tokviz.load((tmp_path / "bytes").relative_to(tmp_path)).vocab_size == 3072
    assert tokviz.load("bytes").vocab_size == 256


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (JSON[:500], "cut short"),
        (MODEL[:5000], "damaged or cut"),
        (JSON.decode().encode("utf-16"), "not UTF-8"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b'{"a": 1}', "not a tokenizer"),
        (b"\x00\x01", "not a tokenizer"),
        (b'{"model": {"type": "BPE"}}', "not a valid tokenizer"),
        (b'{"a":' * 100_000, "nested more than 100 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_with_its_cause(data, cause, tmp_path):
    path = write(tmp_path / "tokenizer.json", data)
    for name in (path, tmp_path):
        with pytest.raises(ValueError, match=cause) as error:
            tokviz.load(name)
        assert str(path) in str(error.value)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("/no/such/place", "no such file"),
        ("owner/model.json", "no such file"),
        ("demo:nope", "demo:unigram"),
        pytest.param("hf:a b/c/d", "not a Hub name", marks=pytest.mark.slow),
        ("", "empty"),
        ("x" * 5000 + "\0", "no such file"),
    ],
    ids=lambda value: value[:16],
)
def test_a_wrong_name(name, cause):
    with pytest.raises(ValueError, match=cause):
        tokviz.load(name)


def test_a_parent_directory_points_to_what_it_holds(tmp_path):
    write(tmp_path / "run" / "step-1" / "tokenizer.json", JSON)
    write(tmp_path / "run" / "step-1" / "sp.model", MODEL)
    (tmp_path / "run" / "loop").symlink_to(tmp_path / "run")
    with pytest.raises(ValueError, match="step-1"):
        tokviz.load(tmp_path / "run")
    assert list(discover(tmp_path / "run").values()) == ["run/step-1", "run/step-1/sp.model"]


@pytest.mark.slow
def test_a_hub_cache_is_listed_by_repository():
    repository = real.path("gpt2").parents[2]
    assert "openai-community/gpt2" in discover(repository).values()


def test_equal_names_are_told_apart(tmp_path):
    paths = [write(tmp_path / run / "final" / "tokenizer.json", JSON) for run in ("old", "new")]
    opened = [open_spec(TokenizerSpec(path)) for path in (*paths, None, None)]
    names = [handle.name for handle in with_unique_names(opened)]
    assert names == ["final (old)", "final (new)", "bytes (3)", "bytes (4)"]


def test_the_file_stamps_show_a_change_that_keeps_size_and_date(tmp_path):
    path = write(tmp_path / "tokenizer.json", JSON)
    before, stat = TokenizerSpec(tmp_path).file_stamps(), path.stat()
    assert TokenizerSpec(tmp_path).file_stamps() == before
    shutil.move(write(tmp_path / "new", JSON.replace(b"[PAD]", b"[DAP]")), path)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert TokenizerSpec(tmp_path).file_stamps() != before


def test_long_directories_that_differ_only_at_their_ends_keep_names_apart(tmp_path):
    runs = [f"a-rather-long-name-of-a-run-{number}" for number in range(2)]
    copies = [shutil.copytree(DEMOS / "char", tmp_path / run / "final") for run in runs]
    assert [handle.name for handle in load_tokenizers(copies)] == [f"final ({r})" for r in runs]
