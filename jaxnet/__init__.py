"""Small and medium neural networks on JAX, from a short list of layer definitions."""

import sys

from jaxnet import errors, layers, optim, train
from jaxnet.ensemble import Ensemble
from jaxnet.formats import convnetjs
from jaxnet.formats.loading import load
from jaxnet.gradcheck import check_gradients
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.train import Trainer, fit

__all__ = [
    "Ensemble",
    "Model",
    "Net",
    "Trainer",
    "check_gradients",
    "convnetjs",
    "errors",
    "fit",
    "layers",
    "load",
    "optim",
    "train",
]

sys.modules["jaxnet.convnetjs"] = convnetjs  # So that `import jaxnet.convnetjs` works too.
