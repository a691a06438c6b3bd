"""jaxnet's `fit`, with nothing set but the workload."""

import functools

import jax
import numpy as np

import jaxnet
from benchmarks.peers import Job
from benchmarks.workloads import Workload


def fit(work: Workload) -> Job:
    def train(x: np.ndarray, y: np.ndarray) -> object:
        net = jaxnet.Net(work.defs)
        model, _ = jaxnet.fit(
            net, x, y, method=work.method, batch_size=work.batch_size, epochs=1, progress=False
        )
        return jax.block_until_ready(model.params)

    return functools.partial(train, *work.data())
