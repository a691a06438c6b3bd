"""Small and medium neural networks on JAX, from a short list of layer definitions."""

import sys

from jaxnet import errors, layers, optim, train
from jaxnet.ensemble import Ensemble
from jaxnet.ffnet import FFNet
from jaxnet.formats import convnetjs, shark
from jaxnet.formats.loading import load
from jaxnet.gradcheck import check_gradients
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.train import Trainer, fit

__all__ = [
    "Ensemble",
    "FFNet",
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
    "shark",
    "train",
]

# So that `import jaxnet.convnetjs` works too.
sys.modules |= {"jaxnet.convnetjs": convnetjs, "jaxnet.shark": shark}
