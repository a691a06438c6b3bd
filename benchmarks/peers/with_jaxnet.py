"""jaxnet's `fit`, with nothing set but the workload."""

import jax
import numpy as np

import jaxnet
from benchmarks.peers import Train
from benchmarks.workloads import Workload


def fit(work: Workload) -> Train:
    def train(x: np.ndarray, y: np.ndarray) -> object:
        net = jaxnet.Net(work.defs)
        model, _ = jaxnet.fit(
            net, x, y, method=work.method, batch_size=work.batch_size, epochs=1, progress=False
        )
        return jax.block_until_ready(model.params)

    return train
