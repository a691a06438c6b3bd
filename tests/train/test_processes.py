"""Real processes, real signals, and several devices. All addresses are loopback."""

import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from jaxnet import storage
from tests.support.nets import assert_close, assert_same

pytestmark = pytest.mark.slow


@pytest.fixture
def start(tmp_path):
    jobs = []

    def start(name, *arguments, **variables):
        (tmp_path / name).mkdir(exist_ok=True)
        command = [sys.executable, "-m", "tests.train.job", tmp_path / name, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        jobs.append(subprocess.Popen(command, env=os.environ | variables, **pipes))
        return jobs[-1]

    yield start
    for job in jobs:
        job.kill()
        job.communicate()


def finish(*jobs):
    messages = [job.communicate(timeout=200)[1] for job in jobs]
    assert [job.returncode for job in jobs] == [0] * len(jobs), messages
    return messages


def wait_for_epochs(job, count=1):
    for _ in range(count):
        while not (line := job.stdout.readline()).startswith("epoch"):
            assert line, job.stderr.read()


def arrays(folder):
    return storage.read(folder / "run")[1]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_twenty_kills_change_no_bit(start, tmp_path):
    cache = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }

    def unfinished():
        return set((tmp_path / "killed").glob(".*.tmp"))

    finish(start("whole", 300, 1, **cache))
    in_a_save = 0
    for turn, delay in enumerate(np.random.default_rng(0).uniform(0.02, 0.15, 20)):
        wait_for_epochs(job := start("killed", 300, 1, **cache))
        before, end = unfinished(), time.perf_counter() + delay
        # A save is too brief to hit by chance, so every other kill comes as soon as one starts.
        while time.perf_counter() < end and not (turn % 2 and unfinished() - before):
            pass
        job.kill()
        assert job.wait() == -signal.SIGKILL
        in_a_save += bool(unfinished())
    assert "Resuming" in finish(start("killed", 300, 1, **cache))[0]
    assert_same(arrays(tmp_path / "killed"), arrays(tmp_path / "whole"))
    assert in_a_save
    assert [path.name for path in (tmp_path / "killed").iterdir()] == ["run"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops(start, tmp_path, number):
    wait_for_epochs(job := start("run", 10**6, 1), 3)
    job.send_signal(number)
    assert job.wait(60) == -number
    assert len(arrays(tmp_path / "run")["history/epochs/loss"]) >= 3


def test_four_devices_and_two_processes_match_one_device(start, tmp_path):
    finish(start("one", 3, 1), start("four", 3, 4))
    port = free_port()
    finish(*(start("two", 3, 1, port, index) for index in range(2)))
    assert_close(arrays(tmp_path / "four"), arrays(tmp_path / "one"), 1e-4)
    assert_close(arrays(tmp_path / "two"), arrays(tmp_path / "one"), 1e-4)


def test_when_one_process_is_killed_the_other_stops_and_both_resume(start, tmp_path):
    def pair(name):
        port = free_port()
        return [start(name, 40, 1, port, index) for index in range(2)]

    finish(*pair("whole"))
    leader, other = pair("killed")
    wait_for_epochs(other, 5)
    other.kill()
    assert leader.wait(100) != 0
    assert ["Resuming" in messages for messages in finish(*pair("killed"))] == [True, False]
    assert_same(arrays(tmp_path / "killed"), arrays(tmp_path / "whole"))


def test_processes_with_different_data_are_refused(start):
    port = free_port()
    for job in [start("run", 3, 1, port, index, DATA_SEED=str(index)) for index in range(2)]:
        assert "disagree on the training data" in job.communicate(timeout=100)[1]


SEQUENCES_ON_A_MESH = """
import jax
jax.config.update("jax_num_cpu_devices", 2)
from jaxnet import Net, fit
from tests.support.nets import assert_close, conv, softmax
from tests.support.sequences import layer, sentences, tokens

norm = [conv(3, 8, pad="causal", bias=False), layer("batchnorm")]
mixers = [layer("gru", num_neurons=4, bidirectional=True), layer("transformer", drop_prob=0.1)]
net = Net([tokens(40, 5), layer("embedding", num_neurons=8), *norm, *mixers, softmax(2, each=True)])
one, two = (
    fit(net, *sentences(50), method="sgd", batch_size=16, epochs=2, mesh=mesh)[0].params
    for mesh in (None, jax.sharding.Mesh(jax.devices(), "batch"))
)
assert_close(one, two, 1e-4)
"""


def test_unequal_sequences_train_alike_on_a_mesh():
    subprocess.run([sys.executable, "-c", SEQUENCES_ON_A_MESH], check=True)
