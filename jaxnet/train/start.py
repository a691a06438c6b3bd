"""Where `fit` and `Trainer` begin: a fresh net, or a model to carry on with."""

import functools
from typing import Any

import jax
import numpy as np

from jaxnet.errors import DefError, check_seed
from jaxnet.layers import BatchNorm
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.train.pure import Settings, TrainState, init, trainable


# It runs once, and optimizing its random draws would take seconds.
@functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 1})
def _init(net: Net, settings: Settings, seed: Any, *arrays: Any) -> TrainState:
    # As plain numbers, the key can be saved and shared like any other array.
    return init(net, settings, jax.random.key_data(jax.random.key(seed)), *arrays)


def net_of(start: Net | Model) -> Net:
    if not isinstance(start, Net | Model):
        hint = " Use jaxnet.Net(defs)." if isinstance(start, list | tuple) else ""
        raise DefError(f"expected a Net or a Model to train, got {type(start).__name__}.{hint}")
    net = start.net if isinstance(start, Model) else start
    if not trainable(net, net.param_shapes):
        raise DefError("there is nothing to train: the net has no params, or all are frozen.")
    return net


def check_batch_size(net: Net, batch_size: int) -> None:
    """Refuses single examples where batchnorm would have no statistics to take."""
    for node in net.nodes:
        is_flat = isinstance(node.layer, BatchNorm) and len(node.in_shape) == 1
        if is_flat and batch_size == 1 and not node.frozen:
            raise DefError(
                f"{node.name!r} cannot standardize one example at a time. Use fit with larger "
                "batches, or use layernorm."
            )


def first_state(start: Net | Model, settings: Settings, seed: int) -> TrainState:
    """Leaves a given model as it is, and takes its arrays in JAX's present float type."""
    check_seed(seed)
    arrays: tuple[Any, ...] = ()
    if isinstance(start, Model):
        copy = Model(start.net, start.params, start.state)
        arrays = (copy.params, copy.state)
    current: TrainState = _init(net_of(start), settings, np.uint32(seed), *arrays)
    return current
