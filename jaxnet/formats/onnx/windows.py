"""The layers for which ONNX wants channels first. A sequence is an image of one row."""

from collections.abc import Callable
from typing import Any

from jaxnet.formats.onnx.graph import Value, Weights
from jaxnet.formats.onnx.padding import filled, mean_of_real, padded, steps_of
from jaxnet.formats.onnx.sequences import last
from jaxnet.layers import Shape, volume

WINDOWS = {"conv": "Conv", "pool": "MaxPool", "avgpool": "AveragePool"}


def _on_planes(op: str, layer: Any, shape: Shape, x: Value, *inputs: Any, **options: Any) -> Value:
    """An operator on ``(batch, depth, sy, sx)``. A sequence keeps whatever depth it has."""
    if len(shape) == 2:
        planes = x.graph("Unsqueeze", x, [1]).transpose(0, 3, 1, 2)
        return x.graph(op, planes, *inputs, **options).reshape(0, -1).transpose(0, 2, 1)
    y = x.graph(op, x.reshape(*volume(shape)).transpose(0, 3, 1, 2), *inputs, **options)
    return y.transpose(0, 2, 3, 1).reshape(*layer.out_shape(shape))


def window(layer: Any, shape: Shape, p: Weights, x: Value, lengths: Value | None) -> Value:
    slides, weights = layer.slides(shape), [p["w"].transpose(3, 2, 0, 1), p.get("b")] if p else []
    options = {"kernel_shape": [s.window for s in slides], "strides": [layer.stride] * 2}
    options |= {"group": layer.groups, "dilations": [layer.dilation] * 2} if weights else {}
    if lengths is None:  # Runtimes refuse a margin that is wider than any window reaches.
        options["pads"] = [s.before for s in slides] + [s.least_after(s.stops) for s in slides]

    def slid(x: Value) -> Value:
        if lengths is not None:  # A batch that is too short for the window still gives a step.
            slide = layer.in_time(0)
            after = (slide.least_after(1) - steps_of(x)).clip(slide.after)
            x = padded(x, slide.before, after, layer.blank)
        return _on_planes(WINDOWS[layer.type], layer, shape, x, *weights, **options)

    return mean_of_real(slid, x, lengths) if layer.type == "avgpool" else slid(x)


def deconv(layer: Any, shape: Shape, p: Weights, x: Value, lengths: Value | None) -> Value:
    kept, sides = layer.kept(shape), zip(volume(shape)[:2], p["w"].shape[:2], strict=True)
    wholes = [(side - 1) * layer.stride + window for side, window in sides]
    cuts = [whole - span.stop for whole, span in zip(wholes, kept, strict=True)]
    options = {
        "strides": [layer.stride] * 2,
        "pads": [span.start for span in kept] + [max(0, cut) for cut in cuts],
        "output_padding": [max(0, -cut) for cut in cuts],
    }
    weights = p["w"].transpose(2, 3, 0, 1), p.get("b")
    return _on_planes("ConvTranspose", layer, shape, x, *weights, **options)


def upsample(layer: Any, shape: Shape, p: Weights, x: Value, lengths: Value | None) -> Value:
    if lengths is not None and layer.mode == "linear":  # It repeats each sequence's own end.
        x = filled(x, lengths, last(layer, shape, p, x, lengths).reshape(1, -1))
    scales = [1.0, 1.0, 1 if len(shape) == 2 else layer.factor, layer.factor]
    return _on_planes("Resize", layer, shape, x, None, scales, mode=layer.mode)


LAYERS: dict[str, Callable[[Any, Shape, Weights, Value, Value | None], Value]] = {
    **dict.fromkeys(WINDOWS, window),
    "deconv": deconv,
    "upsample": upsample,
}
