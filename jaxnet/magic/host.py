"""One net that can act as any candidate of its kind, so that a search compiles little.

A narrower candidate fills its spare weights with zeros. They get no gradient, as every
activation here is 0 at 0. All else that sets candidates apart is an array, and so is traced.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, cast

import jax
import numpy as np

from jaxnet.data import Standard, Values
from jaxnet.layers import Columns, Dense, Layer, Prototypes, Regression
from jaxnet.magic import slots
from jaxnet.magic.space import METHODS, Candidate, Space
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.net.defs import Def
from jaxnet.net.graph import Node
from jaxnet.tables.examples import Examples
from jaxnet.train.options import first_state
from jaxnet.train.pure import Settings, TrainState

CURVES = 16
PROJECTED = 16
"""How many dimensions prototypes lie in."""

UNDROPPED: dict[str, Any] = {"drop_prob": 0, "input_drop": 0}

Weights = dict[str, dict[str, np.ndarray]]


class Host:
    """The `net` that candidates of a `kind` share, and the way from one into it and out again."""

    def __init__(self, examples: Examples, space: Space, kind: str, metric: str) -> None:
        self.examples, self.space, self.metric = examples, space, metric
        self.largest = replace(space.largest(kind), link="identity")
        bare = replace(self.largest, activation="linear", curves="waves", frequency=1, **UNDROPPED)
        last = [{"type": "linear", "name": "link"}] * isinstance(examples.task, Values)
        nodes = Net(self._defs(bare, "head", last)).nodes
        self.net = Net.of_nodes([replace(node, layer=self._varied(node)) for node in nodes])
        *self.hidden, _ = [node.name for node in nodes if isinstance(node.layer, Dense)]

    def _varied(self, node: Node) -> Layer:
        match layer := node.layer:
            case Columns():
                return slots.AnyColumns(**vars(layer))
            case Prototypes():
                return slots.AnyPrototypes(**vars(layer))
            case Dense() if node.name != "head" and self.largest.kind == "layers":
                return slots.Slot(**vars(layer), activations=self.space.activation)
            case Regression() if self.metric == "mae":
                return slots.Absolute(**vars(layer))
        return slots.Link() if node.name == "link" else layer

    def net_of(self, candidate: Candidate) -> Net:
        """The ordinary net that the host acts as, up to any link."""
        return Net(self._defs(candidate))

    def _defs(self, one: Candidate, head: str = "", link: Collection[Def] = ()) -> list[Def]:
        first, spread = self.examples.encoding.defs(one.frequency or None)
        spread |= {"scale_levels": True} | ({"drop_prob": one.input_drop} if one.input_drop else {})
        if "embedded" in spread:
            spread |= {"curves": CURVES, "steps": one.curves == "steps"}
        dropout = {"drop_prob": one.drop_prob} if one.drop_prob else {}
        if one.kind == "prototypes":
            nearest = {"type": "prototypes", "num_neurons": one.neurons, **dropout}
            hidden: list[Def] = [{"type": "fc", "num_neurons": PROJECTED}, nearest]
        else:
            d = {"type": "fc", "num_neurons": one.neurons, "activation": one.activation}
            hidden = [d | dropout] * one.depth
        loss = self.examples.loss_def
        hidden.append({"type": "fc", "num_neurons": self.examples.task.loss.size})
        hidden[-1] |= {"name": head} if head else {}
        # L1 decay is there to drop useless columns, so it ends with the first hidden layer.
        later = (d | {"l1_decay_mul": 0} if d["type"] == "fc" else d for d in hidden[1:])
        return [first, spread, hidden[0], *later, *link, loss | {"fc": False}]

    def settings(self, one: Candidate, progress: float = 0.0, stride: float = 0.0) -> Settings:
        own = {"weight_decay": one.weight_decay, "progress": progress, "stride": stride}
        method = slots.Annealed(one.learning_rate, one.momentum, **own)
        if self.space.method != ("adam",):
            method = slots.AnyMethod(**vars(method), index=float(METHODS.index(one.method)))
        return Settings(method, one.l1_decay, one.l2_decay)

    def start(
        self, one: Candidate, examples: Examples, seed: int, idle: Collection[str] = ()
    ) -> TrainState:
        """For the targets of `examples`. It goes without the texts that are `idle`."""
        current = first_state(self.net, self.settings(one), seed)
        params, state = jax.tree.map(np.array, (current.params, current.state))
        self._spread(one, params, idle)
        state["columns1"]["steps"][...] = one.curves == "steps"
        state["columns1"]["drop_prob"][...] = one.input_drop
        if one.kind == "prototypes":
            state["prototypes1"]["drop_prob"][...] = one.drop_prob
        else:
            self._narrow(one, params, state)
        if one.link == "log":
            mean, std = cast(Standard, examples.task.standard)
            state["link"]["log"][...], state["link"]["mean_over_std"][...] = 1, mean / std
            state["link"]["highest"][...] = _highest(examples)
        return current._replace(params=jax.device_put(params), state=jax.device_put(state))

    def _spread(self, one: Candidate, params: Weights, idle: Collection[str]) -> None:
        """Starts its curves, and cuts off the outputs of `columns` that it goes without."""
        spread, w = params.get("columns1", {}), params[self.hidden[0]]["w"]
        if "frequency" in spread:
            own = Columns(frequency=one.frequency, curves=CURVES, steps=one.curves == "steps")
            curves: Any = own.first_curves(spread["frequency"], spread["phase"])
            spread |= curves
            if not one.frequency:
                first, count = len(spread["scale"]), spread["mix"][:, 0].size
                spread["mix"][:] = w[first : first + count] = 0
        for name, places in self.examples.encoding.texts.items():
            unused = places if name in idle else places[round(one.text * len(places)) :]
            spread["scale"][unused] = w[unused] = 0
            w *= (len(w) / max(1, len(w) - len(unused))) ** 0.5

    def _narrow(self, one: Candidate, params: Weights, state: Weights) -> None:
        for i, name in enumerate(self.hidden):
            params[name]["w"][:, one.neurons :] = 0
            state[name]["used"][...] = used = i < one.depth
            state[name]["activation"][...] = self.space.activation.index(one.activation)
            state[name]["drop_prob"][...] = one.drop_prob * used
        for w in (params[name]["w"] for name in [*self.hidden[1:], "head"]):
            w[one.neurons :] = 0
            w *= (len(w) / one.neurons) ** 0.5

    def extract(self, net: Net, params: Any) -> Weights:
        """The params of `net_of` a candidate, from the host's."""
        *_, last = net.param_shapes
        return {
            layer: {
                name: np.asarray(params["head" if layer == last else layer][name])[
                    *map(slice, shape)
                ]
                for name, shape in shapes.items()
            }
            for layer, shapes in net.param_shapes.items()
        }

    def models(
        self, one: Candidate, examples: Examples, trained: list[Any], sharpness: float = 1.0
    ) -> list[Model]:
        """Ordinary models from the host's `trained` params, with `sharpness` times their logits."""
        task, link = examples.task, []
        if one.link == "log":
            mean, _ = cast(Standard, task.standard)
            task = replace(task, standard=Standard(0 * mean, mean))
            link = [{"type": "exp", "highest": _highest(examples)}]
        # Nets that differ only in how they started or trained share a compilation.
        plain = replace(one, frequency=float(bool(one.frequency)), **UNDROPPED)
        net, models = Net(self._defs(plain, link=link)), []
        *_, last = net.param_shapes
        for params in (self.extract(net, own) for own in trained):
            params[last] = {name: sharpness * a for name, a in params[last].items()}
            models.append(Model(net, params, inputs=examples.encoding, task=task))
        return models


def _highest(examples: Examples) -> float:
    """A log link's prediction stops at about twice the largest target."""
    mean, _ = cast(Standard, examples.task.standard)
    return float(np.log(2 * (examples.data.y.max(axis=0) / mean).max()))
