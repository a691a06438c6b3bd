"""timm's ResNets and MobileNetV3. The weights give the widths, the windows and the depths."""

import itertools
from collections.abc import Iterator
from typing import Any

from jaxnet.data import Numbers
from jaxnet.errors import DefError
from jaxnet.model import Model
from jaxnet.pretrained.files import Files
from jaxnet.pretrained.parts import Parts, pictures

RESNETS = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
MOBILENETS = {
    **{f"mobilenetv3_small_{width}": ((2, 2, 2, 1, 2), 2) for width in ("050", "075", "100")},
    "mobilenetv3_large_100": ((1, 2, 2, 2, 1, 2), 3),
}
"""Each stage's stride, and how many of the first stages have relu in place of hard_swish."""


def resnet(files: Files, config: Any, size: int | None) -> Model:
    parts, inputs = _start(files, config, size)
    parts.conv("conv1", stride=2)
    parts.norm("batchnorm", "bn1", activation="relu")
    parts.add("pool", "maxpool", sx=3, stride=2, pad=1)
    for stage in 1, 2, 3, 4:
        for block, stride in _blocks(parts, f"layer{stage}", "conv1", 2 if stage > 1 else 1):
            _residual(parts, block, stride)
    parts.add("global_avgpool", "global_pool")
    parts.dense("fc")
    return parts.model(inputs, "softmax")


def _residual(parts: Parts, block: str, stride: int) -> None:
    """Two 3x3 convolutions, or a bottleneck of three. The first 3x3 has the stride."""
    source = shortcut = parts.last
    if parts.has(f"{block}.downsample.0"):
        parts.conv(f"{block}.downsample.0", stride=stride)
        shortcut = parts.norm("batchnorm", f"{block}.downsample.1")
    count = 3 if parts.has(f"{block}.conv3") else 2
    for i in range(1, count + 1):
        parts.conv(f"{block}.conv{i}", stride=stride if i == count - 1 else 1, inputs=source)
        activation = "relu" if i < count else None
        source = parts.norm("batchnorm", f"{block}.bn{i}", activation=activation)
    parts.sum(block, shortcut, "relu")


def mobilenet(files: Files, config: Any, size: int | None) -> Model:
    parts, inputs = _start(files, config, size)
    strides, with_relu = MOBILENETS[config["architecture"]]
    parts.conv("conv_stem", stride=2)
    parts.norm("batchnorm", "bn1", activation="hard_swish")
    for stage, first_stride in enumerate(strides):
        for block, stride in _blocks(parts, f"blocks.{stage}", "conv_dw", first_stride):
            _inverted(parts, block, stride, "relu" if stage < with_relu else "hard_swish")
    parts.conv(f"blocks.{len(strides)}.0.conv")
    parts.norm("batchnorm", f"blocks.{len(strides)}.0.bn1", activation="hard_swish")
    parts.add("global_avgpool", "global_pool")
    parts.dense("conv_head", activation="hard_swish")
    parts.dense("classifier")
    return parts.model(inputs, "softmax")


def _inverted(parts: Parts, block: str, stride: int, activation: str) -> None:
    """Widens, filters each channel, perhaps weighs the channels, and narrows again."""
    source, depth = parts.last, _depth(parts)
    norms = (f"{block}.bn{i}" for i in itertools.count(1))
    if widens := parts.has(f"{block}.conv_pwl"):
        parts.conv(f"{block}.conv_pw")
        parts.norm("batchnorm", next(norms), activation=activation)
    parts.conv(f"{block}.conv_dw", is_depthwise=True, stride=stride)
    filtered = parts.norm("batchnorm", next(norms), activation=activation)
    if parts.has(f"{block}.se.conv_reduce"):
        parts.add("global_avgpool", f"{block}.se.pool")
        parts.dense(f"{block}.se.conv_reduce", activation="relu")
        gate = parts.dense(f"{block}.se.conv_expand", activation="hard_sigmoid")
        parts.add("linear", f"{block}.se", inputs=[filtered, gate], merge="product")
    parts.conv(f"{block}.conv_pwl" if widens else f"{block}.conv_pw")
    parts.norm("batchnorm", next(norms))
    if stride == 1 and _depth(parts) == depth:
        parts.sum(block, source)


def _depth(parts: Parts) -> int:
    return int(next(d["filters"] for d in reversed(parts.defs) if "filters" in d))


def _blocks(parts: Parts, stage: str, member: str, stride: int) -> Iterator[tuple[str, int]]:
    """The name and the stride of each block of a `stage`."""
    for i in itertools.count():
        if not parts.has(f"{stage}.{i}.{member}"):
            return
        yield f"{stage}.{i}", 1 if i else stride


def _start(files: Files, config: Any, size: int | None) -> tuple[Parts, Numbers]:
    if config.get("model_args") or config.get("global_pool", "avg") != "avg":
        raise DefError(
            f"its config changes {config['architecture']}, and only the plain one loads."
        )
    published = config["pretrained_cfg"]
    side = size or published["input_size"][-1]
    parts = Parts(files.weights())
    parts.add("input", "pixels", out_sx=side, out_sy=side, out_depth=3)
    return parts, pictures(side, published["crop_pct"], published["mean"], published["std"])
