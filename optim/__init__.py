"""ConvNetJS's methods, and Rprop. Each works wherever an Optax optimizer does."""

from jaxnet.optim._adam import Adam as Adam
from jaxnet.optim._adam import AdamConvNetJS as AdamConvNetJS
from jaxnet.optim._adam import AdamW as AdamW
from jaxnet.optim._adaptive import Adadelta as Adadelta
from jaxnet.optim._adaptive import Adagrad as Adagrad
from jaxnet.optim._adaptive import Windowgrad as Windowgrad
from jaxnet.optim._base import Method as Method
from jaxnet.optim._base import OptState as OptState
from jaxnet.optim._base import Scalar as Scalar
from jaxnet.optim._base import Schedule as Schedule
from jaxnet.optim._decay import add_decay as add_decay
from jaxnet.optim._decay import decay_losses as decay_losses
from jaxnet.optim._momentum import SGD as SGD
from jaxnet.optim._momentum import Nesterov as Nesterov
from jaxnet.optim._rprop import Rprop as Rprop

METHODS: dict[str, type[Method]] = {
    "sgd": SGD,
    "nesterov": Nesterov,
    "adagrad": Adagrad,
    "windowgrad": Windowgrad,
    "adadelta": Adadelta,
    "adam": Adam,
    "adamw": AdamW,
    "adam_convnetjs": AdamConvNetJS,
    "rprop": Rprop,
}
