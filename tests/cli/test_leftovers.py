"""However a command ends, its workers end too, and no copy of the corpus stays."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.processes import TOKVIZ, heed_signals, wait_until
from tokviz.runtime import workers
from tokviz.runtime.errors import TransientError
from tokviz.runtime.resources import SAMPLE_TEXTS
from tokviz.runtime.scratch import Scratch

ENGLISH = SAMPLE_TEXTS / "parallel" / "eng_Latn.txt"
STUCK_IN_NATIVE_CODE = """
import functools, re, sys
from tokviz.runtime import workers
pool = workers.Pool(1)
print(pool.run(__import__("os").getpid, ""), flush=True)
pool.run(functools.partial(re.match, "(a+)+b", "a" * 99), "", 10**12)
"""


def have_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return wait_until(lambda: all(map(has_ended, processes)), 20)


def train(corpus, out):
    return [*TOKVIZ, "train", "char", "--corpus", corpus, "--out", out]


@pytest.fixture
def training(tmp_path):
    """A run that has its scratch, and waits for the rest of its corpus."""
    words = train("/dev/stdin", tmp_path / "out")
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, preexec_fn=heed_signals, **pipes) as process:
        assert wait_until(lambda: [*tmp_path.glob(".*/files/corpus")], 60)
        yield process


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGTERM, signal.SIGINT])
@pytest.mark.slow
def test_a_signal_is_like_ctrl_c(ending, training, tmp_path):
    children = psutil.Process(training.pid).children()
    training.send_signal(ending)
    assert training.wait(30) > 128
    assert (training.stderr.read(), [*tmp_path.iterdir()]) == (b"", [])
    assert children
    assert have_ended(children)


@pytest.mark.slow
def test_the_next_run_removes_a_killed_runs_scratch_and_no_live_one(training, tmp_path):
    (scratch,) = tmp_path.iterdir()
    assert scratch.stat().st_mode & 0o077 == 0
    Scratch(tmp_path / "out").remove()
    assert scratch.exists()
    training.kill()
    training.wait()
    subprocess.run(train(ENGLISH, tmp_path / "other"), check=True, capture_output=True)
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_nohup_keeps_a_run_going(tmp_path):
    words = ["nohup", *train("/dev/stdin", tmp_path / "out")]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert wait_until(lambda: [*tmp_path.glob(".*/files/corpus")], 60)
        process.send_signal(signal.SIGHUP)
        process.communicate(b"some text\n")
    assert process.returncode == 0


def test_a_worker_that_holds_the_gil_ends_with_its_killed_parent():
    with subprocess.Popen([sys.executable, "-c", STUCK_IN_NATIVE_CODE], stdout=-1) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        idle = worker.cpu_times().user
        assert wait_until(lambda: worker.cpu_times().user > idle + 0.1, 30)
        parent.kill()
    assert have_ended([worker])


def stop_self():
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_worker_is_not_the_inputs_fault():
    pool = workers.Pool(1)
    with pytest.raises(TransientError, match="stopped from outside") as error:
        pool.run(stop_self, "my/tokenizer.json")
    assert "tokenizer.json" not in str(error.value)
    with pytest.raises(workers.WorkerError, match=r"tokenizer\.json: the tokenizer crashed"):
        pool.run(os.abort, "my/tokenizer.json")
