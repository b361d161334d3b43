"""A real scheduler with two worker processes, on loopback."""

import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

import pytest

from tests.processes import TOKVIZ, free_port
from tokviz.analysis.stats.stats import stats
from tokviz.corpus import lines
from tokviz.corpus.reading import Corpus
from tokviz.loading.handle import open_spec
from tokviz.loading.names import locate
from tokviz.runtime.resources import SAMPLE_TEXTS
from tokviz.runtime.samples import parallel_samples

pytestmark = pytest.mark.slow

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    from distributed import Client

    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    commands = [["scheduler", "--port", str(port)], *[["worker", address, "--no-nanny"]] * 2]
    with ExitStack() as stack:
        processes = []
        for words in commands:
            command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
            processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(processes[-1].wait)
            stack.callback(processes[-1].kill)
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1:]


def test_the_same_results_though_a_worker_is_killed(cluster, run, monkeypatch, tmp_path):
    address, workers = cluster
    monkeypatch.setattr(lines, "CHARACTERS", 1500)

    def kill_midway(done, total):
        if done > total / 2:
            workers[0].kill()

    handles = [open_spec(locate(name)) for name in ("demo:unigram", "demo:small-bpe")]
    corpus = Corpus([SAMPLE_TEXTS / "parallel"], progress=kill_midway, scheduler=address)
    assert stats(handles, corpus) == stats(handles, Corpus(corpus.paths))
    assert workers[0].wait() == -signal.SIGKILL

    texts = ["--corpus", SAMPLE_TEXTS / "topics"]
    run("snapshot", "demo:bpe", *texts, "--out", tmp_path / "snapshot")
    for words in (
        ["audit", "demo:instruct", SAMPLE_TEXTS / "faulty_data"],
        ["diff", "demo:bpe", "demo:regressed", *texts],
        ["check", "demo:regressed", tmp_path / "snapshot"],
    ):
        assert run(*words, "--json", "--scheduler", address) == run(*words, "--json")


def test_no_scheduler(run, monkeypatch):
    monkeypatch.setenv("TOKVIZ_TIMEOUT", "1")
    words = ["stats", "bytes", "--corpus", SAMPLE_TEXTS, "--scheduler", f"127.0.0.1:{free_port()}"]
    assert "no Dask scheduler answers" in run(*words)[1]


@pytest.mark.parametrize(
    "words", [["stats", "demo:bpe"], ["train", "bpe", "--vocab-size", "999", "--out", "out"]]
)
def test_ctrl_c_leaves_nothing_behind(words, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path}
    # A run in the background ignores SIGINT, and the command would inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*TOKVIZ, *words, "--corpus", "/dev/stdin"]
    with subprocess.Popen(command, preexec_fn=heed, **pipes) as process:
        process.stdin.write("".join(parallel_samples().values()).encode() * 40)
        process.stdin.flush()
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"")
    assert [*tmp_path.iterdir()] == []
