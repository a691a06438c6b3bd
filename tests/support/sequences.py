"""Short ways to write nets for sequences, and data for them."""

import numpy as np

from jaxnet import Net
from tests.support.nets import conv, softmax


def signal(length, depth):
    return {"type": "input", "length": length, "out_depth": depth}


def tokens(length, vocabulary):
    return {"type": "input", "length": length, "vocabulary": vocabulary}


def layer(kind, **fields):
    return {"type": kind, **fields}


def signals(lengths, depth, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(length, depth)) for length in lengths]


SIGNALS = Net([signal(12, 2), conv(3, 4, pad="same"), layer("global_avgpool"), softmax(2)])
TAGGER = Net([tokens(12, 5), layer("embedding", num_neurons=4), softmax(2, each=True)])


def sentences(rows=96, seed=0):
    """Ids, and for each whether it is above 2."""
    rng = np.random.default_rng(seed)
    x = [rng.integers(5, size=rng.integers(1, 13)) for _ in range(rows)]
    return x, [(ids > 2).astype(int) for ids in x]
