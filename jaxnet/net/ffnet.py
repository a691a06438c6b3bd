"""Shark's feed-forward network, as defs."""

from collections.abc import Sequence

from jaxnet.errors import DefError, check_choice, check_int, check_number
from jaxnet.layers import Loss, types_of
from jaxnet.net.defs import Def
from jaxnet.net.net import Net

NEURONS = {
    "logistic": "sigmoid",
    "tanh": "tanh",
    "fast_sigmoid": "fast_sigmoid",
    "relu": "relu",
    "linear": "linear",
}
"""Each neuron, and the layer that computes it."""

CONNECTIONS = ("normal", "shortcut", "full")
SHORTCUT = "shortcut"
"""The name of the fc layer that leads from the input straight to the output."""


def FFNet(
    layers: Sequence[int],
    hidden: str = "tanh",
    output: str = "linear",
    connections: str = "normal",
    bias: bool = True,
    drop_prob: float = 0,
    output_drop_prob: float = 0,
    loss: str = "regression",
) -> Net:
    """A net of fully connected layers.

    Args:
        layers: The number of neurons in each layer, from the input to the output.
        hidden: The hidden neurons: logistic, tanh, fast_sigmoid, relu or linear.
        output: The output neurons, likewise.
        connections: "normal" feeds each layer from the one before, and "full" from all before.
            "shortcut" is normal, plus weights from the input to the output.
        bias: Whether neurons have biases.
        drop_prob: The chance that a hidden neuron is silent in training. When predicting, its
            response is multiplied by ``1 - drop_prob``.
        output_drop_prob: The same for output neurons.
        loss: The type of the loss that takes the output neurons' responses.
    """
    if not hasattr(layers, "__len__") or len(layers) < 2:
        raise DefError(f"layers must list the input's size and the output's, got {layers!r}.")
    for i, size in enumerate(layers):
        check_int(f"layers[{i}]", size)
    check_choice("hidden neuron", hidden, NEURONS)
    check_choice("output neuron", output, NEURONS)
    check_choice("connections", connections, CONNECTIONS)
    check_number("drop_prob", drop_prob, 0, below=1)
    check_number("output_drop_prob", output_drop_prob, 0, below=1)
    check_choice("loss", loss, types_of(Loss))
    if connections == "shortcut" and len(layers) == 3:
        connections = "full"  # The same function. Shark stores it so, which orders its weights.

    defs: list[Def] = [{"type": "input", "name": "input1", "out_depth": layers[0]}]
    responses = ["input1"]
    for i, size in enumerate(layers[1:], start=1):
        is_output = i == len(layers) - 1
        neuron, p = (output, output_drop_prob) if is_output else (hidden, drop_prob)
        fc: Def = {"type": "fc", "num_neurons": size, "bias": bias}
        activation: Def = {"type": NEURONS[neuron], "name": f"neurons{i}"}
        wiring = {"inputs": [*responses], "merge": "concat"}
        defs.append(fc | wiring if connections == "full" and i > 1 else fc)
        if is_output and connections == "shortcut":
            defs.append(fc | {"name": SHORTCUT, "inputs": ["input1"], "bias": False})
            activation |= {"inputs": [f"fc{i}", SHORTCUT], "merge": "sum"}
        defs.append(activation)
        if p:
            defs.append({"type": "dropout", "name": f"dropout{i}", "drop_prob": p, "scale": 1 - p})
        responses.append(defs[-1]["name"])
    return Net([*defs, {"type": loss, "fc": False}])
