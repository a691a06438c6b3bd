"""Layers: frozen descriptions with pure `init` and `apply`. They work alone or in a `Net`."""

from jaxnet.layers._activations import (
    Activation,
    FastSigmoid,
    Gelu,
    LeakyRelu,
    Linear,
    Relu,
    Sigmoid,
    Silu,
    Tanh,
)
from jaxnet.layers._base import (
    REGISTRY,
    Arrays,
    Context,
    Decay,
    Layer,
    Shape,
    check_size,
    flatten,
    register,
    types_of,
    volume,
)
from jaxnet.layers._columns import Columns
from jaxnet.layers._conv import Conv
from jaxnet.layers._dense import Dense
from jaxnet.layers._dropout import Dropout, drop
from jaxnet.layers._input import Input
from jaxnet.layers._losses import SVM, Huber, Loss, Multilabel, Regression, Softmax, Targets
from jaxnet.layers._normalization import BatchNorm, LayerNorm, LocalResponseNorm
from jaxnet.layers._pool import AveragePool, GlobalAveragePool, GlobalPool, Maxout, Pool
from jaxnet.layers._weighted import Weighted
from jaxnet.layers._window import Slide, Window

__all__ = [
    "REGISTRY",
    "SVM",
    "Activation",
    "Arrays",
    "AveragePool",
    "BatchNorm",
    "Columns",
    "Context",
    "Conv",
    "Decay",
    "Dense",
    "Dropout",
    "FastSigmoid",
    "Gelu",
    "GlobalAveragePool",
    "GlobalPool",
    "Huber",
    "Input",
    "Layer",
    "LayerNorm",
    "LeakyRelu",
    "Linear",
    "LocalResponseNorm",
    "Loss",
    "Maxout",
    "Multilabel",
    "Pool",
    "Regression",
    "Relu",
    "Shape",
    "Sigmoid",
    "Silu",
    "Slide",
    "Softmax",
    "Tanh",
    "Targets",
    "Weighted",
    "Window",
    "check_size",
    "drop",
    "flatten",
    "register",
    "types_of",
    "volume",
]
