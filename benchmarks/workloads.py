"""The nets, methods and data sizes that the benchmarks train."""

from dataclasses import dataclass
from typing import Any

import numpy as np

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

WORKLOADS = {
    "tiny": Workload((16,), [fc(20), fc(20), fc(20)], "sgd", 5, 25_000),
    "small": Workload((576,), [fc(20), fc(20)], "adadelta", 8, 24_000),
    "wide": Workload((784,), [fc(512), fc(512)], "adam", 128, 38_400),
    "mnist": Workload((24, 24, 1), MNIST, "adadelta", 20, 12_000),
    "cifar4": Workload((32, 32, 3), CIFAR, "adadelta", 4, 2_400),
    "cifar64": Workload((32, 32, 3), CIFAR, "adadelta", 64, 3_840),
    "vgg": Workload((32, 32, 3), VGG, "adam", 64, 1_920),
}
