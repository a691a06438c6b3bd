"""jaxnet's interfaces, with nothing set but the workload."""

import functools
from typing import Any

import jax
import numpy as np

import jaxnet
from benchmarks.peers import Job
from benchmarks.peers.with_jax import step_by_step
from benchmarks.workloads import Workload


def fit(work: Workload) -> Job:
    def train(x: np.ndarray, y: np.ndarray) -> object:
        net = jaxnet.Net(work.defs)
        model, _ = jaxnet.fit(
            net, x, y, method=work.method, batch_size=work.batch_size, epochs=1, progress=False
        )
        return jax.block_until_ready(model.params)

    return functools.partial(train, *work.data())


def own_step(work: Workload) -> Job:
    """A user's jitted step over `train_loss`, with Optax."""
    net = jaxnet.Net(work.defs)
    state = net.init_state()

    def loss(params: Any, x: jax.Array, y: jax.Array, i: int) -> jax.Array:
        return net.train_loss(params, state, x, y, jax.random.key(i))[0]

    return step_by_step(work, loss)


def one_by_one(work: Workload) -> Job:
    trainer, (x, y) = jaxnet.Trainer(jaxnet.Net(work.defs), method=work.method), work.data()
    return lambda: [trainer.train(*example) for example in zip(x, y, strict=True)]


def untrained(work: Workload) -> jaxnet.Model:
    net = jaxnet.Net(work.defs)
    return jaxnet.Model(net, net.init(jax.random.key(0)), net.init_state())


def predict(work: Workload) -> Job:
    model, x = untrained(work), work.data()[0]
    return lambda: [model.predict(batch) for batch in x.reshape(-1, work.batch_size, *work.shape)]


def save_and_load(work: Workload, folder: str) -> Job:
    model, path = untrained(work), f"{folder}/model.jaxnet"
    return lambda: (model.save(path), jaxnet.load(path))


def export(work: Workload, folder: str) -> Job:
    return functools.partial(jaxnet.onnx.save, untrained(work), f"{folder}/model.onnx")


def read_table(path: str) -> Job:
    def read() -> object:
        table = jaxnet.tables.read(path)
        return [jaxnet.tables.numbers.roughly(values) for _, values in table.items()]

    return read


def read_images(folder: str) -> Job:
    return functools.partial(jaxnet.images.load, folder, 64)
