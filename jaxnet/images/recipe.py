"""A way to train that suits most sets of images: from a backbone, or a convnet from scratch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from jaxnet import train
from jaxnet.data import Images, Label, Numbers
from jaxnet.data.augment import Augment
from jaxnet.data.labels import as_classes
from jaxnet.errors import DataError, DefError, FileError, check_int, check_positive, warn
from jaxnet.images import backbones
from jaxnet.images.transfer import ENDLESS, EPOCHS, Transfer, with_one_cycle
from jaxnet.layers import Shape, volume
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.net.defs import Def, completed
from jaxnet.train.checkpoint import Checkpoint
from jaxnet.train.fitting import check_names

BATCH_SIZE = 32
EXAMPLES = 100_000
"""By default a net sees about this many, in 3 to 60 epochs."""
FOR_THE_HEAD = ("validation", "class_weight", "sample_weight", "seed", "progress")
HOW = "It goes in backbone= or --backbone, where none turns this warning off."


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
    backbone: Any = "auto",
    time_limit: float | None = None,
    flip: bool = False,
    **options: Any,
) -> tuple[Model, train.History]:
    """Trains a head on a published net for photos, and a small convnet for other pictures.

    Args:
        images: What `load` gave.
        defs: A net to train from scratch. The input and the loss may be left out. A smaller input
            than the images takes random crops of them.
        backbone: A published net's name or folder, a model or its file, or None to train from
            scratch. "auto" picks one for photos, by their number and the `time_limit`.
        time_limit: The seconds to plan for with a backbone. Any to spare go to fine-tuning.
        flip: Whether training mirrors pictures, which suits photos but not writing.
        **options: Those of `jaxnet.fit`. With a backbone, any that is about the training loop,
            such as `epochs`, asks for fine-tuning; ``epochs=0`` rules it out.
    """
    if not isinstance(images, Images):
        raise DataError(f"expected what images.load gives, got {type(images).__name__}.")
    model = _trained(images, defs, backbone, time_limit, flip, options)
    model.inputs = replace(cast(Numbers, model.inputs), target=images.target)
    return model, model.history


def _trained(
    images: Images,
    defs: Any,
    backbone: Any,
    time_limit: float | None,
    flip: bool,
    options: dict[str, Any],
) -> Model:
    loss = _loss(images, options)
    if time_limit is not None:
        check_positive("time_limit", time_limit)
    is_auto = isinstance(backbone, str) and backbone == "auto"
    if backbone in (None, "none") or (is_auto and not _suits_backbone(images, defs, options)):
        if time_limit is not None:
            warn("the time limit is for a backbone. From scratch, the epochs set the time.")
        return _from_scratch(images, defs, loss, flip, options)
    if defs is not None:
        raise DefError("give defs or a backbone, not both. For another head, use with_head.")

    job = Transfer(**{name: options[name] for name in FOR_THE_HEAD if name in options})
    tuning = _tuning(options)
    if is_auto:
        rung, why = backbones.chosen(images, tuning.get("epochs", 0), time_limit)
        job.say(f"These are photos, so starting from {rung.name} at {rung.side} pixels: {why}.")
        try:
            base = backbones.opened(rung.name, rung.side)
        except FileError as error:
            warn(f"training from scratch, which is far less accurate on photos: {error} {HOW}")
            options = {k: v for k, v in options.items() if k != "epochs" or v}
            return _from_scratch(images, defs, loss, flip, options)
    else:
        base = backbones.opened(backbone, backbones.given_side(images))
    new = _named(base.with_head([loss]), options.get("classes", images.classes))
    return job.run(new, images, time_limit, tuning | {"flip": flip})


def _suits_backbone(images: Images, defs: Any, options: dict[str, Any]) -> bool:
    if defs is not None or not backbones.are_photos(images):
        return False
    held = options.get("validation")
    if images.original and not (held is None or np.isscalar(held) or isinstance(held, Images)):
        warn(
            "training from scratch, as validation holds arrays and not files. To start from a "
            "published net, which is far more accurate on photos, pass what images.load gave."
        )
        return False
    return True


def _loss(images: Images, options: dict[str, Any]) -> Def:
    if images.y is None:
        raise DataError("some images have no label. Put each in a subfolder named for its class.")
    if images.has_values:
        return {"type": "regression", "num_neurons": images.y.shape[1]}
    if (held := getattr(options.get("validation"), "tags", images.tags)) != images.tags:
        raise DataError(f"the labels are {images.tags}, but those for validation are {held}.")
    if len(classes := images.classes) < 2 and not images.tags:
        raise DataError(
            f"all images are of the class {classes[0]!r}, so there is nothing to learn."
        )
    return {"type": "multilabel" if images.tags else "softmax", "num_classes": len(classes)}


def _named(model: Model, classes: Sequence[Label]) -> Model:
    if classes:
        model.task = replace(model.task, classes=as_classes(classes, model.task.loss.size))
    return model


def _tuning(options: dict[str, Any]) -> dict[str, Any]:
    """The options for fine-tuning, checked before the features take their time."""
    tuning = {
        k: v for k, v in options.items() if k not in (*FOR_THE_HEAD, "classes", "standardize")
    }
    check_names(tuning)
    if tuning:
        check_int("epochs", tuning.setdefault("epochs", EPOCHS), 0)
        check_int("batch_size", tuning.get("batch_size", 1))
    return tuning


def _from_scratch(
    images: Images, defs: Any, loss: Def, flip: bool, options: dict[str, Any]
) -> Model:
    """With small shifts, and one cycle of the rate."""
    rows, sy, sx, depth = images.x.shape
    first = [{"type": "input", "out_sy": sy, "out_sx": sx, "out_depth": depth}]
    net = Net(completed(convnet((sy, sx)) if defs is None else defs, first, loss))
    usual: dict[str, Any] = {
        "epochs": int(np.clip(EXAMPLES // rows, 3, 60)),
        "batch_size": BATCH_SIZE,
    }
    classes = images.classes if loss["type"] == "softmax" else None
    options = {**usual, "standardize": True, "classes": classes, **options}
    for name in usual:
        check_int(name, options[name])
    if options.get("validation") and not _resumes_format_1(options.get("checkpoint")):
        options.setdefault("patience", ENDLESS)
    crop = None if net.in_shape[:2] == (sy, sx) else volume(net.in_shape)[:2]
    options.setdefault("augment", Augment(crop, flip, shift=0 if crop else min(sy, sx) // 14))
    options = with_one_cycle(options, rows, peak=0.004)
    model, _ = train.fit(net, images.x, images.y, **options)
    return _named(model, images.tags)


def _resumes_format_1(path: Any) -> bool:
    """Such a run kept no best epoch."""
    return path is not None and Checkpoint(path, is_leader=False).is_format_1
