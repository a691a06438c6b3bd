"""ConvNetJS's methods, and Rprop. Each works wherever an Optax optimizer does."""

from jaxnet.optim._adam import Adam, AdamConvNetJS
from jaxnet.optim._adaptive import Adadelta, Adagrad, Windowgrad
from jaxnet.optim._base import Method, OptState, Scalar, Schedule
from jaxnet.optim._decay import add_decay, decay_losses
from jaxnet.optim._momentum import SGD, Nesterov
from jaxnet.optim._rprop import Rprop

METHODS: dict[str, type[Method]] = {
    "sgd": SGD,
    "nesterov": Nesterov,
    "adagrad": Adagrad,
    "windowgrad": Windowgrad,
    "adadelta": Adadelta,
    "adam": Adam,
    "adam_convnetjs": AdamConvNetJS,
    "rprop": Rprop,
}

__all__ = [
    "METHODS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamConvNetJS",
    "Method",
    "Nesterov",
    "OptState",
    "Rprop",
    "Scalar",
    "Schedule",
    "Windowgrad",
    "add_decay",
    "decay_losses",
]
