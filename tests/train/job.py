"""A run for other tests to start, share out and kill: job.py FOLDER EPOCHS DEVICES [PORT INDEX]."""

import os
import signal
import sys
import time
from pathlib import Path

import jax
import numpy as np

import jaxnet
from jaxnet.train import checkpoint, chunks
from tests.support.nets import conv, fc, inputs, pool, softmax

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
folder, epochs, devices, *cluster = Path(sys.argv[1]), *map(int, sys.argv[2:])
jax.config.update("jax_num_cpu_devices", devices)
if cluster:
    address = f"127.0.0.1:{cluster[0]}"
    options = {"coordinator_bind_address": address, "cluster_detection_method": "deactivate"}
    jax.distributed.initialize(address, 2, cluster[1], heartbeat_timeout_seconds=10, **options)
mesh = jax.make_mesh((jax.device_count(),), ("batch",)) if jax.device_count() > 1 else None

# Chunks are short and saves are slow and frequent, so that a kill often lands in one.
chunks.CHUNK_SECONDS, checkpoint.FIRST_SAVE_SECONDS, checkpoint.COST = 0.001, 0, 0.5
os.fsync = lambda descriptor: time.sleep(0.01)

net = jaxnet.Net(
    [
        inputs(6, 6, 1),
        conv(3, 8, bias=False),
        {"type": "batchnorm"},
        pool(2),
        fc(8, "tanh", drop_prob=0.2),
        softmax(3),
    ]
)
y = np.arange(250) % 3
x = (
    np.random.default_rng(int(os.environ.get("DATA_SEED", 0))).normal(size=(250, 6, 6))
    + y[:, None, None]
)


def announce(model, history):
    print("epoch", len(history["loss"]), flush=True)
    time.sleep(0.01)


options = {"method": "sgd", "batch_size": 30, "validation": 0.1, "patience": epochs}
jaxnet.fit(
    net, x, y, epochs=epochs, callback=announce, mesh=mesh, checkpoint=folder / "run", **options
)
