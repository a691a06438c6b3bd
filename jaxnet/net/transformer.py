"""The defs that a transformer block stands for."""

from typing import Any

from jaxnet.errors import DefError
from jaxnet.layers import Attention
from jaxnet.net.graph import Node

TYPE = "transformer"
KEYS = ("heads", "causal", "drop_prob")
WIDENING = 4


def block(d: dict[str, Any], name: str, source: Node) -> list[dict[str, Any]]:
    """Attention and then an MLP, each of which takes a layernorm and is added to its input."""
    if len(source.out_shape) == 1 and getattr(source.layer, "vocabulary", None):
        raise DefError("its input is token ids. Put an embedding before it.")
    how: dict[str, Any] = {key: d[key] for key in ("heads", "causal") if key in d}
    depth = Attention(**how).out_shape(source.out_shape)[-1]
    dropped = {"drop_prob": d["drop_prob"]} if "drop_prob" in d else {}
    fc, attended, narrow = {"type": "fc", "each": True}, f"{name}.attention", f"{name}.narrow"
    middle = f"{name}.middle"
    return [
        {"type": "layernorm", "name": f"{name}.norm1", "inputs": (source.name,)},
        {"type": "attention", "name": attended, **how, **dropped},
        {"type": "linear", "name": middle, "inputs": (source.name, attended), "merge": "sum"},
        {"type": "layernorm", "name": f"{name}.norm2"},
        {**fc, "name": f"{name}.wide", "num_neurons": WIDENING * depth, "activation": "gelu"},
        {**fc, "name": narrow, "num_neurons": depth, "initializer": "zeros", **dropped},
        {"type": "linear", "name": name, "inputs": (middle, narrow), "merge": "sum"},
    ]
