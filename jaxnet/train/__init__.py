"""Training. `init` and `step` are the pure core of `fit`, for users' own loops."""

from jaxnet.model import History
from jaxnet.train.fitting import fit
from jaxnet.train.loop import Progress
from jaxnet.train.pure import Info, Settings, TrainState, init, step
from jaxnet.train.trainer import Trainer

__all__ = [
    "History",
    "Info",
    "Progress",
    "Settings",
    "TrainState",
    "Trainer",
    "fit",
    "init",
    "step",
]
