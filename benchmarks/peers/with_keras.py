"""Keras on its JAX backend, with many steps per call where that is faster."""

import functools

import keras
import numpy as np

from benchmarks.peers import Job
from benchmarks.workloads import NUM_CLASSES, Def, Workload

OPTIMIZERS = {
    "sgd": lambda: keras.optimizers.SGD(0.01, momentum=0.9),
    "adam": lambda: keras.optimizers.Adam(0.001),
    "adadelta": lambda: keras.optimizers.Adadelta(1.0, rho=0.95, epsilon=1e-8),
}


def layers(d: Def) -> list[keras.Layer]:
    if d["type"] == "pool":
        return [keras.layers.MaxPool2D(d["sx"], d["stride"])]
    if d["type"] == "conv":
        padding = "same" if d["pad"] else "valid"
        return [keras.layers.Conv2D(d["filters"], d["sx"], d["stride"], padding, activation="relu")]
    return [keras.layers.Flatten(), keras.layers.Dense(d["num_neurons"], activation="relu")]


def fit(work: Workload) -> Job:
    hidden = [layer for d in work.hidden for layer in layers(d)]
    head = [keras.layers.Flatten(), keras.layers.Dense(NUM_CLASSES)]
    model = keras.Sequential([keras.Input(work.shape), *hidden, *head])
    model.compile(
        OPTIMIZERS[work.method](),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        steps_per_execution=50 if len(work.shape) == 1 else 1,
    )

    def train(x: np.ndarray, y: np.ndarray) -> object:
        model.fit(x, y, batch_size=work.batch_size, epochs=1, verbose=0)
        return model.get_weights()

    return functools.partial(train, *work.data())
