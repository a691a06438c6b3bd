"""Layers: frozen descriptions with pure `init` and `apply`. They work alone or in a `Net`."""

from jaxnet.layers._activations import Activation, Linear, Relu, Sigmoid, Tanh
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
    volume,
)
from jaxnet.layers._conv import Conv
from jaxnet.layers._dense import Dense
from jaxnet.layers._dropout import Dropout
from jaxnet.layers._input import Input
from jaxnet.layers._losses import SVM, Loss, Regression, Softmax, Targets
from jaxnet.layers._normalization import LocalResponseNorm
from jaxnet.layers._pool import Maxout, Pool
from jaxnet.layers._weighted import Weighted
from jaxnet.layers._window import Slide, Window

__all__ = [
    "REGISTRY",
    "SVM",
    "Activation",
    "Arrays",
    "Context",
    "Conv",
    "Decay",
    "Dense",
    "Dropout",
    "Input",
    "Layer",
    "Linear",
    "LocalResponseNorm",
    "Loss",
    "Maxout",
    "Pool",
    "Regression",
    "Relu",
    "Shape",
    "Sigmoid",
    "Slide",
    "Softmax",
    "Tanh",
    "Targets",
    "Weighted",
    "Window",
    "check_size",
    "flatten",
    "register",
    "volume",
]
