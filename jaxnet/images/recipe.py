"""A convnet and a way to train it that suit most small image sets."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxnet import train
from jaxnet.data import Images
from jaxnet.data.augment import Augment
from jaxnet.errors import DataError, check_int
from jaxnet.layers import Shape, volume
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.net.defs import Def, completed

BATCH_SIZE = 32
EXAMPLES = 100_000
"""By default a net sees about this many, in 3 to 60 epochs."""


def convnet(shape: Shape) -> list[Def]:
    """Hidden layers that halve images of `shape` until they are under 8 pixels across."""
    defs: list[Def] = []
    side, filters = min(shape[:2]), 16
    while side >= 8 or not defs:
        defs.append({"type": "conv", "sx": 3 if defs else 5, "filters": filters, "pad": "same"})
        defs += [{"type": "pool", "sx": 2}] * (side >= 2)
        defs.append({"type": "batchnorm", "activation": "relu"})
        side, filters = side // 2, min(128, 2 * filters)
    return [*defs, {"type": "fc", "num_neurons": 128, "activation": "relu", "drop_prob": 0.2}]


def fit(
    images: Images,
    defs: Sequence[Mapping[str, Any]] | None = None,
    *,
    flip: bool = False,
    **options: Any,
) -> tuple[Model, train.History]:
    """`jaxnet.fit` with `convnet` or your `defs`, small shifts, and a rate that rises and falls.

    The input and the loss may be left out of `defs`. A smaller input than the images takes random
    crops of them. `flip` suits photos, but not writing. `options` override any of this.
    """
    if images.y is None:
        raise DataError("some images have no label. Put each in a subfolder named for its class.")
    (rows, sy, sx, depth), classes = images.x.shape, images.classes
    if len(classes) < 2:
        raise DataError(
            f"all images are of the class {classes[0]!r}, so there is nothing to learn."
        )
    first = [{"type": "input", "out_sy": sy, "out_sx": sx, "out_depth": depth}]
    loss = {"type": "softmax", "num_classes": len(classes)}
    net = Net(completed(convnet((sy, sx)) if defs is None else defs, first, loss))
    usual: dict[str, Any] = {
        "epochs": int(np.clip(EXAMPLES // rows, 3, 60)),
        "batch_size": BATCH_SIZE,
    }
    options = {**usual, "standardize": True, "classes": classes, **options}
    for name in usual:
        check_int(name, options[name])
    crop = None if net.in_shape[:2] == (sy, sx) else volume(net.in_shape)[:2]
    options.setdefault("augment", Augment(crop, flip, shift=0 if crop else min(sy, sx) // 14))
    if options.get("method", "adam") == "adam":
        steps = max(10, options["epochs"] * math.ceil(rows / options["batch_size"]))
        import optax

        options.setdefault("learning_rate", optax.cosine_onecycle_schedule(steps, 0.004, 0.15))
    return train.fit(net, images.x, images.y, **options)
