"""A GGUF file on the Hub opens from its header."""

import struct

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants

import tokviz
from tests import gguf_files
from tests.hub_mock import REPOSITORY, hub
from tokviz.formats.gguf.header import header_bytes, read_header
from tokviz.loading.discovery import discover
from tokviz.loading.hub_cache import cache_directory
from tokviz.loading.names import locate
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

pytestmark = pytest.mark.slow

FILE = "Q4 K/model.gguf"
NAME = f"hf:{REPOSITORY}/{FILE}"
FIELDS = gguf_files.small_bpe()
SIZE = len(FIELDS["tokens"])


def model(path, rows=SIZE, **more):
    tensors = {"token_embd.weight": np.zeros((rows, 8), np.float32)} if rows else {}
    return gguf_files.write(path, tensors=tensors, **FIELDS | more).read_bytes()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A header of 2.5 MB, which takes several requests, before 30 MB of weights."""
    path = tmp_path_factory.mktemp("gguf") / "model.gguf"
    path.write_bytes(model(path, other={"general.description": "é" * 1_250_000}) + bytes(30 << 20))
    return path


@pytest.fixture(scope="module")
def files(local):
    return {"README.md": b"", FILE: local.read_bytes()}


@pytest.fixture
def server(files, tmp_path, monkeypatch):
    with hub([files], tmp_path) as server:
        server.serve_this_process(monkeypatch)
        yield server


@pytest.mark.parametrize("ranges", ["honoured", "ignored", "once", "short"])
def test_only_the_header_comes(ranges, server, local):
    server.ranges, server.is_a_mirror = ranges, ranges == "short"
    header = locate(NAME).path
    assert local.read_bytes().startswith(header.read_bytes())
    assert read_header(header).shapes == {"token_embd.weight": (8, SIZE)}
    # What a server pushes into the socket before the client hangs up is not tokviz's to limit.
    assert server.sent < (25 if ranges in ("ignored", "once") else 6) * limits.MB
    assert tokviz.diff(local, NAME).verdict == "identical"


def test_addresses_share_one_download_that_no_other_program_sees(server):
    commit, start = next(iter(server.commits)), f"https://huggingface.co/{REPOSITORY}"
    path, requests = locate(NAME).path, len(server.downloaded)
    for name in [
        f"{start}/blob/main/Q4%20K/model.gguf",
        f"{start}/resolve/{commit}/Q4%20K/model.gguf?download=true",
        f"{NAME}@{commit[:7]}",
    ]:
        assert locate(name).path == path
    assert len(server.downloaded) == requests
    assert tokviz.load(NAME).name == "model.gguf"
    assert huggingface_hub.try_to_load_from_cache(REPOSITORY, FILE) is None
    assert not huggingface_hub.scan_cache_dir(cache_directory()).warnings
    assert not discover(cache_directory())


def test_the_token_does_not_follow_a_redirect(server, files, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    with hub([files], tmp_path) as server.cdn:
        assert tokviz.load(NAME).inspect("abc").ids
    assert set(server.tokens) == {"Bearer hf_made_up"}
    assert set(server.cdn.tokens) == {None}
    assert server.cdn.sent < 6 * limits.MB


def test_no_verdict_rests_on_an_old_header(server, local, tmp_path, monkeypatch):
    locate(NAME)
    server.commit({FILE: model(tmp_path / "new.gguf", eos_token_id=0)})
    server.failure, server.failing = 503, "GET.*resolve"
    with pytest.raises(TokvizError, match=r"503.*HF_HUB_OFFLINE=1"):
        tokviz.diff(local, NAME)
    assert "may be out of date" in locate(NAME, or_cached=True).doubt.notice
    server.failure = None
    assert tokviz.diff(local, NAME).verdict == "different"
    server.requests.clear()
    assert tokviz.diff(local, f"{NAME}@{next(iter(server.commits))}").verdict == "identical"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert tokviz.diff(local, NAME).verdict == "different"
    assert not server.requests


def test_a_whole_file_in_the_cache_serves_and_stays_the_clients(server, tmp_path, monkeypatch):
    server.commit({FILE: model(tmp_path / "old.gguf")})
    whole = huggingface_hub.hf_hub_download(REPOSITORY, FILE)
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        assert locate(NAME).path.samefile(whole)
    server.commit({FILE: model(tmp_path / "new.gguf", eos_token_id=0)})
    newer = locate(NAME).path
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert locate(NAME).path == newer
    assert huggingface_hub.try_to_load_from_cache(REPOSITORY, FILE) == whole


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("gated", "gated"),
        (403, "403"),
        (404, "404"),
        (429, "429"),
        ("cut", "broke off"),
        ("html", "not one that the Hub gives"),
        ("hanging", "did not answer"),
        ("shifted", "not one that the Hub gives"),
    ],
)
def test_a_failed_download_leaves_nothing(failure, cause, server, monkeypatch):
    server.failure, server.failing, server.ranges = failure, "GET.*resolve", failure
    if failure == "hanging":
        monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.2)
    with pytest.raises(TokvizError, match=f"^{NAME}: .*{cause}"):
        locate(NAME, or_cached=True)
    assert not [*cache_directory().rglob("*.gguf")]


def test_files_that_hold_no_tokenizer(server, files, tmp_path):
    huge = b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1 << 60)
    later = gguf_files.write(tmp_path / "later.gguf", other={"split.no": 1}).read_bytes()
    cases = {
        "cut.gguf": (files[FILE][:1_500_000], "cut.gguf: a damaged GGUF file: it is cut short"),
        "empty.gguf": (b"", "cut short"),
        "huge.gguf": (huge + files[FILE][-(4 << 20) :], "cut short"),
        "text.gguf": (b"version https://git-lfs", "not a GGUF file"),
        "m-00002-of-00002.gguf": (later, "Open the file whose name has -00001-of-"),
    }
    server.commit({name: data for name, (data, _) in cases.items()})
    for name, (_, message) in (cases | {"absent.gguf": (0, "Check the path")}).items():
        with pytest.raises(TokvizError, match=message):
            tokviz.load(f"hf:{REPOSITORY}/{name}")
    assert server.downloaded.count("huge.gguf") == 1
    with pytest.raises(TokvizError, match=r"Name one of its GGUF files.*cut\.gguf"):
        tokviz.load(f"hf:{REPOSITORY}")


def test_a_header_past_the_limit_is_refused_before_it_is_fetched(server, monkeypatch):
    monkeypatch.setattr(limits, "TOKENIZER_FILE_BYTES", 2 * limits.MB)
    with pytest.raises(TokvizError, match="past the limit of 2 MB"):
        locate(NAME)
    assert server.downloaded == [FILE]


@pytest.mark.parametrize("rows", [SIZE, SIZE - 1, 0])
def test_lint_knows_the_embeddings_rows_or_says_that_it_does_not(rows, server, tmp_path):
    server.commit({FILE: model(tmp_path / "a.gguf", rows, other={"split.count": 2})})
    for result in (tokviz.lint(NAME), tokviz.lint(tmp_path / "a.gguf")):
        assert ("embedding-rows" in [f.code for f in result.findings]) == (rows == SIZE - 1)
        assert ("embedding-rows-not-checked" in [n.code for n in result.notices]) == (rows == 0)


def test_a_branch_that_moves_during_the_download_is_not_cached(server, files, monkeypatch):
    def read_while_it_moves(*arguments):
        server.commit(files)
        return header_bytes(*arguments)

    server.is_a_mirror = True
    monkeypatch.setattr("tokviz.loading.hub.header_bytes", read_while_it_moves)
    with pytest.raises(TokvizError, match="changed while it was read"):
        locate(NAME)
    assert not [*cache_directory().rglob("*.gguf")]
