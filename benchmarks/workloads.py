"""The nets, methods and data sizes that the benchmarks train."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxnet import FFNet

Def = dict[str, Any]
NUM_CLASSES = 10


@dataclass(frozen=True)
class Workload:
    """One epoch over `rows` random examples of `shape`, ending in a 10-way softmax."""

    shape: tuple[int, ...]
    hidden: list[Def]
    method: str
    batch_size: int
    rows: int

    @property
    def is_dense(self) -> bool:
        return len(self.shape) == 1

    @property
    def defs(self) -> list[Def]:
        sy, sx, depth = (1, 1, *self.shape)[-3:]
        first = {"type": "input", "out_sx": sx, "out_sy": sy, "out_depth": depth}
        if len(self.shape) == 2:
            first = {"type": "input", "length": sx, "out_depth": depth}
        return [first, *self.hidden, {"type": "softmax", "num_classes": NUM_CLASSES}]

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        """Noise plus a pattern per class, so that there is something to learn."""
        rng = np.random.default_rng(0)
        y = rng.integers(NUM_CLASSES, size=self.rows)
        patterns = rng.standard_normal((NUM_CLASSES, *self.shape), np.float32)
        noise = rng.standard_normal((self.rows, *self.shape), np.float32)
        return noise + patterns[y] / 2, y


class Masks(Workload):
    """Images with a class at each pixel: whether it is bright."""

    @property
    def defs(self) -> list[Def]:
        return [*super().defs[:-1], {"type": "softmax", "num_classes": 2, "each": True}]

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        x = super().data()[0]
        return x, (x[..., 0] > 0).astype(int)


class Text(Workload):
    """Token ids, each of whose targets is the next id."""

    is_dense = False
    vocabulary = 65

    @property
    def defs(self) -> list[Def]:
        first = {"type": "input", "length": self.shape[0], "vocabulary": self.vocabulary}
        last = {"type": "softmax", "num_classes": self.vocabulary, "each": True}
        return [first, *self.hidden, last]

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        """A walk through the vocabulary in small steps."""
        steps = np.random.default_rng(0).integers(8, size=(self.rows, self.shape[0] + 1))
        ids = steps.cumsum(axis=1) % self.vocabulary
        return ids[:, :-1].copy(), ids[:, 1:].copy()


def fc(num_neurons: int) -> Def:
    return {"type": "fc", "num_neurons": num_neurons, "activation": "relu"}


def conv(sx: int, filters: int, **options: Any) -> Def:
    sizes = {"sx": sx, "filters": filters, "stride": 1, "pad": sx // 2}
    return {"type": "conv", **sizes, "activation": "relu", **options}


def pool(sx: int, stride: int | None = None) -> Def:
    return {"type": "pool", "sx": sx, "stride": stride or sx}


MNIST = [conv(5, 8), pool(2), conv(5, 16), pool(3)]
CIFAR = [conv(5, 16), pool(2), conv(5, 20), pool(2), conv(5, 20), pool(2)]
VGG = [conv(3, 32), conv(3, 32), pool(2), conv(3, 64), conv(3, 64), pool(2), fc(128)]


def normed(filters: int, name: str, **options: Any) -> list[Def]:
    plain = {"type": "conv", "sx": 3, "filters": filters, "pad": "same", "bias": False}
    return [plain | options, {"type": "batchnorm", "name": name, "activation": "relu"}]


def added(*names: str) -> Def:
    return {"inputs": list(names), "merge": "sum"}


RESIDUAL = [
    *normed(16, "stem"),
    pool(2) | {"name": "half"},
    *normed(16, "a1"),
    *normed(16, "a2"),
    *normed(32, "quarter", stride=2, **added("half", "a2")),
    *normed(32, "b1"),
    *normed(32, "b2"),
    {"type": "avgpool", "sx": 3, **added("quarter", "b2")},
]
FULL = FFNet([64, 48, 32, 16], output="tanh", connections="full").defs[1:-1]

WORKLOADS = {
    "tiny": Workload((16,), [fc(20), fc(20), fc(20)], "sgd", 5, 25_000),
    "small": Workload((576,), [fc(20), fc(20)], "adadelta", 8, 24_000),
    "wide": Workload((784,), [fc(512), fc(512)], "adam", 128, 38_400),
    "mnist": Workload((24, 24, 1), MNIST, "adadelta", 20, 12_000),
    "cifar4": Workload((32, 32, 3), CIFAR, "adadelta", 4, 2_400),
    "cifar64": Workload((32, 32, 3), CIFAR, "adadelta", 64, 3_840),
    "vgg": Workload((32, 32, 3), VGG, "adam", 64, 1_920),
}
LRN = {"type": "lrn", "k": 2, "n": 3, "alpha": 0.1, "beta": 0.75}
DROPOUT = {"type": "dropout", "drop_prob": 0.3}
MAXOUT, TANH = {"activation": "maxout"}, {"activation": "tanh"}

OTHERS = {
    "residual": Workload((28, 28, 1), RESIDUAL, "adam", 64, 3_200),
    "ffnet": Workload((64,), FULL, "adam", 32, 64_000),
    "tanh": Workload((40,), [fc(64) | TANH, fc(48) | TANH], "adam", 32, 96_000),
    "online": Workload((100,), [fc(64), fc(32)], "sgd", 1, 4_000),
    "dropout": Workload((300,), [fc(256), DROPOUT, fc(128), DROPOUT], "adam", 64, 32_000),
    "normed": Workload((50,), [fc(128), {"type": "batchnorm"}, fc(128)], "adam", 512, 128_000),
    "maxout": Workload((21, 21, 2), [conv(4, 16, pad=0, **MAXOUT), pool(2)], "sgd", 32, 12_800),
    "alex": Workload(
        (35, 35, 3),
        [conv(7, 24, stride=2), LRN, pool(3, 2), conv(3, 32), pool(3, 2), fc(64)],
        "sgd",
        48,
        4_800,
    ),
    "strip": Workload((12, 70, 1), [conv(3, 12), pool(2), conv(5, 24), pool(2)], "adam", 16, 4_800),
    "strided": Workload(
        (40, 30, 3), [conv(3, 16, stride=2), conv(3, 32, stride=2), conv(1, 16)], "adam", 256, 7_680
    ),
}
"""Nets of other kinds and shapes, to show whether the speed carries over."""

FRESH = {
    "lenet": Workload(
        (32, 32, 1),
        [conv(5, 6, pad=0, **TANH), pool(2), conv(5, 16, pad=0, **TANH), pool(2), fc(120), fc(84)],
        "sgd",
        32,
        9_600,
    ),
    "photos": Workload(
        (96, 96, 3),
        [conv(3, 24), pool(2), conv(3, 48), pool(2), conv(3, 96), pool(2), conv(3, 96), pool(3)],
        "adam",
        16,
        320,
    ),
    "deep": Workload(
        (30, 26, 3),
        [*normed(20, "a"), *normed(40, "b"), pool(2), *normed(72, "c"), *normed(72, "d"), pool(2)],
        "sgd",
        40,
        640,
    ),
    "spectra": Workload(
        (40, 101, 1),
        [conv(7, 18), pool(3), conv(3, 36), pool(2), DROPOUT, fc(50)],
        "adam",
        24,
        1_200,
    ),
    "funnel": Workload((180,), [fc(150), fc(90), fc(45)], "adam", 100, 80_000),
}
"""Nets that were timed only after the kernels were tuned."""


def separable(depth: int, filters: int, name: str, stride: int = 1) -> list[Def]:
    depthwise = normed(depth, f"{name}.depthwise", groups=depth, stride=stride)
    return [*depthwise, *normed(filters, name, sx=1, pad=0)]


def doubled(filters: int, skip: str) -> list[Def]:
    up = {"type": "deconv", "name": f"{skip}.up", "sx": 2, "stride": 2, "filters": filters}
    return [up, conv(3, filters, inputs=[skip, up["name"]], merge="concat"), conv(3, filters)]


LAST, MEAN = {"type": "last"}, {"type": "global_avgpool"}
SIGNAL = [conv(7, 32), pool(2), conv(5, 64), pool(2), conv(3, 64), pool(2), MEAN]
MOBILE = [
    *normed(16, "stem"),
    *separable(16, 32, "a"),
    *separable(32, 64, "b", stride=2),
    *separable(64, 64, "c"),
    *separable(64, 128, "d", stride=2),
    *separable(128, 128, "e"),
    MEAN,
]
UNET = [
    *[conv(3, 16), conv(3, 16, name="whole"), pool(2)],
    *[conv(3, 32), conv(3, 32, name="half"), pool(2)],
    *[conv(3, 64), conv(3, 64)],
    *doubled(32, "half"),
    *doubled(16, "whole"),
]
GPT = [
    {"type": "embedding", "num_neurons": 128},
    {"type": "positions"},
    *[{"type": "transformer", "heads": 4, "causal": True}] * 4,
    {"type": "layernorm"},
]

SEQUENCES_AND_MASKS = {
    "gru": Workload((64, 12), [{"type": "gru", "num_neurons": 64}, LAST], "adam", 32, 2_560),
    "lstm": Workload((64, 12), [{"type": "lstm", "num_neurons": 128}, LAST], "adam", 64, 5_120),
    "conv1d": Workload((256, 6), SIGNAL, "adam", 32, 6_400),
    "depthwise": Workload((32, 32, 3), MOBILE, "adam", 32, 1_600),
    "unet": Masks((32, 32, 1), UNET, "adam", 16, 800),
    "transformer": Text((64,), GPT, "adamw", 12, 360),
}
"""Nets for signals, text and pixels."""
