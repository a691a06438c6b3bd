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
    def defs(self) -> list[Def]:
        sy, sx, depth = (1, 1, *self.shape)[-3:]
        first = {"type": "input", "out_sx": sx, "out_sy": sy, "out_depth": depth}
        return [first, *self.hidden, {"type": "softmax", "num_classes": NUM_CLASSES}]

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        """Noise plus a pattern per class, so that there is something to learn."""
        rng = np.random.default_rng(0)
        y = rng.integers(NUM_CLASSES, size=self.rows)
        patterns = rng.standard_normal((NUM_CLASSES, *self.shape), np.float32)
        noise = rng.standard_normal((self.rows, *self.shape), np.float32)
        return noise + patterns[y] / 2, y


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
