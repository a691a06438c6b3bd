"""One net that can act as any candidate, so that a whole search compiles once.

A narrower candidate fills its spare weights with zeros. They get no gradient, as every
activation here is 0 at 0. All else that sets candidates apart is an array, and so is traced.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet import optim
from jaxnet.backend import cpu
from jaxnet.layers import REGISTRY, Arrays, Context, Dense, Shape, drop
from jaxnet.magic.space import ACTIVATIONS, METHODS, Candidate, Space
from jaxnet.net import Net
from jaxnet.net.defs import Def
from jaxnet.tables.examples import Examples
from jaxnet.train.options import first_state
from jaxnet.train.pure import Settings, TrainState

BETA2 = 0.95
WARM_UP = 0.05


@dataclass(frozen=True)
class Slot(Dense):
    """An fc layer whose state picks its activation and dropout, or passes the input on unused."""

    def init_state(self, in_shape: Shape) -> Arrays:
        return {name: jnp.zeros(()) for name in ("used", "activation", "drop_prob")}

    def apply(self, params: Arrays, x: Array) -> Array:
        z = y = cpu.apply(Dense(self.num_neurons), {name: params[name] for name in "wb"}, x)
        for i, name in enumerate(ACTIVATIONS):
            y = jnp.where(params["activation"] == i, REGISTRY[name]().apply({}, z), y)
        return jnp.where(params["used"], y, x) if x.shape == y.shape else y

    def train(self, params: Arrays, x: Array, ctx: Context) -> tuple[Array, Arrays]:
        return drop(ctx.key, self.apply(params | ctx.state, x), ctx.state["drop_prob"]), ctx.state


@dataclass(frozen=True)
class AnyMethod(optim.Method):
    """The one of `METHODS` that `index` picks. Its rate warms up and anneals as it progresses.

    Update `t` is ``progress + stride * t`` of the way through training.
    """

    index: optim.Scalar = 0.0
    learning_rate: optim.Scalar = 0.0
    momentum: optim.Scalar = 0.0
    progress: optim.Scalar = 0.0
    stride: optim.Scalar = 0.0

    num_moments = 2

    def rule(self, g: Array, moments: tuple[Array, ...], t: Array) -> tuple[Array, ...]:
        progress = jnp.minimum(1, self.progress + self.stride * t)
        shape = jnp.minimum(progress / WARM_UP, (1 + jnp.cos(jnp.pi * progress)) / 2)
        rate, momentum = self.learning_rate * shape, self.momentum
        adam = optim.Adam(rate, momentum, BETA2).rule(g, moments, t)
        nesterov = (*optim.Nesterov(rate, momentum).rule(g, moments, t), moments[1])
        step, square = optim.Windowgrad(rate, BETA2).rule(g, moments[1:], t)
        return tuple(
            jnp.where(self.index == 0, a, jnp.where(self.index == 1, b, c))
            for a, b, c in zip(adam, nesterov, (step, moments[0], square), strict=True)
        )


class Host:
    """The shared `net`, and the way from a candidate into it and out again."""

    def __init__(self, examples: Examples, space: Space) -> None:
        self.examples, self.batch_size = examples, space.batch_size[1]
        self.slots = [f"magic_slot{i + 1}" for i in range(space.depth[1])]
        widest = [{"type": "fc", "name": n, "num_neurons": space.neurons[1]} for n in self.slots]
        nodes = self._net(widest, frequency=1, name="fc1").nodes
        self.net = Net.of_nodes(
            [replace(n, layer=Slot(**vars(n.layer))) if n.name in self.slots else n for n in nodes]
        )

    def net_of(self, candidate: Candidate) -> Net:
        """The ordinary net that the host acts as."""
        return self._net(candidate.hidden, candidate.frequency or None)

    def _net(self, hidden: list[Def], frequency: float | None, **head: str) -> Net:
        """L1 decay is there to drop useless columns, so it ends with the first hidden layer."""
        later = (d | {"l1_decay_mul": 0} for d in [*hidden[1:], self.examples.loss_def | head])
        return Net([*self.examples.encoding.defs(frequency), hidden[0], *later])

    def settings(
        self, candidate: Candidate, progress: float = 0.0, stride: float = 0.0
    ) -> Settings:
        index = float(METHODS.index(candidate.method))
        method = AnyMethod(index, candidate.learning_rate, candidate.momentum, progress, stride)
        return Settings(method, candidate.l1_decay, candidate.l2_decay)

    def start(self, candidate: Candidate, seed: int, idle: Collection[str] = ()) -> TrainState:
        """It goes without the texts that are `idle`."""
        current = first_state(self.net, self.settings(candidate), seed)
        params = jax.tree.map(np.array, current.params)
        if "frequency" in params.get("columns1", {}):
            waves = params["columns1"]
            waves["frequency"] *= candidate.frequency
            if not candidate.frequency:  # It goes without waves.
                first, count = len(waves["scale"]), waves["mix"][:, 0].size
                waves["mix"][:] = params[self.slots[0]]["w"][first : first + count] = 0
        for name, places in self.examples.encoding.texts.items():
            unused = places if name in idle else places[round(candidate.text * len(places)) :]
            w = params[self.slots[0]]["w"]
            params["columns1"]["scale"][unused] = w[unused] = 0
            w *= (len(w) / max(1, len(w) - len(unused))) ** 0.5
        width = candidate.neurons
        for name in self.slots:
            params[name]["w"][:, width:] = 0
        for w in (params[name]["w"] for name in [*self.slots[1:], "fc1"]):
            w[width:] = 0
            w *= (len(w) / width) ** 0.5
        state = {
            name: {
                "used": np.float32(i < candidate.depth),
                "activation": np.float32(ACTIVATIONS.index(candidate.activation)),
                "drop_prob": np.float32(candidate.drop_prob * (i < candidate.depth)),
            }
            for i, name in enumerate(self.slots)
        }
        return current._replace(params=jax.device_put(params), state=jax.device_put(state))

    def extract(self, net: Net, params: Any) -> dict[str, dict[str, np.ndarray]]:
        """The params of `net_of` a candidate, from the host's."""
        *hidden, last = [name for name in net.param_shapes if name != "columns1"]
        sources = dict(zip(hidden, self.slots, strict=False)) | {last: "fc1"}
        return {
            layer: {
                name: np.asarray(params[sources.get(layer, layer)][name])[*map(slice, shape)]
                for name, shape in shapes.items()
            }
            for layer, shapes in net.param_shapes.items()
        }
