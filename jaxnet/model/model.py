"""A net with its weights, between the `Inputs` that it takes and the `Task` that it does."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
from jax import Array

from jaxnet import storage
from jaxnet.backend import Compiled, check_process, exact, float_type
from jaxnet.data import Dataset, Inputs, Label, Scaling, Scores, Task, new_inputs, task_of
from jaxnet.errors import DataError, DefError, check_seed
from jaxnet.layers import Padded, Shape, filled, is_built_in, unpadded
from jaxnet.model import running, saving
from jaxnet.net import Net, Params, State, Table, surgery
from jaxnet.net.defs import unparse

if TYPE_CHECKING:
    import pandas as pd

History = dict[str, list[float]]
"""One value an epoch: "loss", for classes "accuracy", and with validation the same after "val_"."""


@Compiled
def _logits(net: Net, scale: Scaling, params: Params, state: State, x: Array) -> Array:
    with exact():
        return net.logits(params, scale(x), state=state)


@Compiled
def _outputs(net: Net, scale: Scaling, params: Params, state: State, x: Array) -> Array:
    with exact():
        return net.apply(params, scale(x), state=state)


class Model:
    """Everything needed to predict. It keeps its own copy of the arrays that it is given.

    Its methods take what it was trained on: arrays or a source of batches as in `fit`, or for a
    model of a table any table. They work through any number of rows, and return NumPy arrays.
    Outputs at each step of unequal sequences come as a list, with an array for each.

    Attributes:
        inputs: How users' data becomes the net's input. By default, it is taken as it is.
        task: What the outputs mean.
        history: The figures of the `fit` that made it, if one did.
    """

    kind = "model"
    shares: tuple[float, ...] = (1.0,)

    def __init__(
        self,
        net: Net,
        params: Mapping[str, Any],
        state: Mapping[str, Any] | None = None,
        *,
        inputs: Inputs | None = None,
        task: Task | None = None,
        history: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(net, Net):
            raise DefError(f"net must be a Net, got {type(net).__name__}. Use jaxnet.Net(defs).")
        net.check_arrays(params, state)
        self.net = net
        self.params: Params = _private_copy("params", params)
        self.state: State = _private_copy("state", state or {})
        self.inputs, self.task = inputs or new_inputs(net), task or task_of(net)
        if (self.inputs.shape, self.task.loss) != (net.in_shape, net.loss_layer):
            raise DefError("these inputs or this task belong to a net of another shape.")
        self.history = {name: list(map(float, values)) for name, values in (history or {}).items()}

    def __repr__(self) -> str:
        net, loss = self.net, self.task.loss.type
        return f"<Model: {net.in_shape} to {loss} {net.out_shape}, {net.num_params:,} params>"

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The classes' names, if it has them. They then stand in for indices."""
        return self.task.classes

    @property
    def members(self) -> tuple[Model, ...]:
        """The models that it is made of. One with a single net is its own only member."""
        return (self,)

    @property
    def out_shape(self) -> Shape:
        """One row's `outputs`. With "each", the steps or pixels come first."""
        return self.members[0].net.out_shape

    def out_lengths(self, lengths: Any) -> Any:
        """How many steps come out for inputs of those `lengths`; None if they do not matter."""
        return self.members[0].net.out_lengths(lengths)

    def summary(self) -> Table:
        """What was understood of each column of a table; or else the net's layers."""
        return self.inputs.summary() or self.net.summary()

    def check_inputs(self, x: Any) -> Any:
        """`x` as an array of examples, or `Padded`. Raises `DataError` if it will not do."""
        return jax.tree.map(np.asarray, self.inputs.crop(self.inputs.check(x)))

    def examples(self, x: Any, y: Any = None, sample_weight: Any = None) -> Dataset:
        """Rows with their targets, checked once for several uses."""
        if isinstance(x, Dataset):
            return x
        return Dataset.of(self.inputs, self.task, x, y, sample_weight)

    def predict(self, x: Any) -> Any:
        """Each row's class, ``(rows,)``; or its values, ``(rows, n)``, or ``(rows,)`` if n is 1.

        A multilabel net gives ``(rows, n)``, with 1 for each class that is above its threshold.
        With "each", the steps or pixels follow the rows, as they did in `y`.
        """
        return self._collect(x, self.decide)

    def decide(self, outputs: Any) -> Any:
        """`predict`, from `outputs`."""
        if isinstance(outputs, list):
            return [self.decide(one[None])[0] for one in outputs]
        return self.task.decode(self.task.choose(outputs))

    def predict_proba(self, x: Any) -> Any:
        """``(rows, num_classes)``: each class's probability."""
        if not self.task.loss.gives_probabilities:
            raise DefError(
                f"a net that ends in {self.task.loss.type} gives no probabilities. Use predict, "
                "or outputs for its raw numbers."
            )
        return self.outputs(x)

    def outputs(self, x: Any) -> Any:
        """``(rows, n)``: the last layer's probabilities, svm scores or values."""
        return self._collect(x, lambda outputs: outputs)

    def _collect(self, x: Any, finish: Callable[[np.ndarray], np.ndarray]) -> Any:
        return running.collect(self.inputs, self, x, self.block_outputs, finish)

    def features(self, x: Any, layer: str | None = None) -> Any:
        """The outputs of the `layer` with that name; by default, what enters the head.

        The head is the loss and its fc layer. The names are those of `summary`.
        """
        part = surgery.up_to(self.net, layer)
        params = {name: self.params[name] for name in part.param_shapes}
        state = {name: self.state[name] for name in part.state_shapes}
        run = functools.partial(running.run, _outputs, part, self.inputs, params, state)
        return running.collect(self.inputs, part, x, run, lambda outputs: outputs)

    def apply(self, x: Any) -> Array:
        """`outputs` as a pure function of an array, scaling included, for `jit` and `grad`.

        It cannot check values. A model of a table takes what `check_inputs` makes of one.
        """
        x = x if isinstance(x, Array | np.ndarray | Padded) else self.check_inputs(x)
        arrays = self.params, self.state, self.inputs.traced(x)
        outputs = running.trimmed(self.net, _outputs.function(self.net, Scaling(), *arrays), x)
        return filled(self.task.restore(outputs), self.net.out_lengths(unpadded(x)[1]))

    def evaluate(self, x: Any, y: Any = None, sample_weight: Any = None) -> Scores:
        """The usual scores for the task, with those of a constant guess under "baseline".

        For a table, `y` may name a column, and defaults to the one of training.
        """
        return running.evaluate(self, x, y, sample_weight)

    def importance(self, x: Any, y: Any = None, *, repeats: int = 3, seed: int = 0) -> pd.Series:
        """How much the loss grows when each column is shuffled, largest first.

        Use rows that the model was not fitted on. For one value, the loss is the RMSE. For several
        it is 1 - R², so that their units do not matter.
        """
        return running.importance(self, self.examples(x, y), repeats, seed)

    def explain(self, table: Any, *, output: Any = None) -> pd.DataFrame:
        """What each column of a table adds to each row's prediction, or takes from it.

        A row adds up to its value or probability, less ``attrs["baseline"]``, which is about the
        average one in training. `output` names the class, or one of several targets. By default it
        is the positive of two classes. Of more, it is each row's predicted class, and the baseline
        is then a dict by class.
        """
        from jaxnet.model import explaining  # It loads pandas.

        return explaining.explain(self, table, output)

    def with_pixel_scaling(self, scale: float, offset: float = 0.0) -> Self:
        """A model that reads uint8 inputs as ``x * scale + offset``."""
        inputs = self.inputs.with_pixel_scaling(scale, offset)
        return type(self)(self.net, self.params, self.state, inputs=inputs, task=self.task)

    def with_threshold(self, threshold: Any = None, **aim: Any) -> Self:
        """A model that predicts the positive class, or each label, above that probability.

        A MagicNet's model takes a `recall`, `precision` or `cost` too, as in `choose_threshold`.
        """
        task = self.task.with_threshold(threshold, **aim)
        is_of_first = threshold is not None and task.positive == 0
        return self.with_task(task.with_threshold(1 - threshold) if is_of_first else task)

    def with_task(self, task: Task) -> Self:
        arrays = self.params, self.state
        return type(self)(self.net, *arrays, inputs=self.inputs, task=task, history=self.history)

    def freeze(self, *names: str) -> Model:
        """A model in which training leaves the named layers alone; all, if none is named."""
        return self._with_net(surgery.with_frozen(self.net, names, True))

    def unfreeze(self, *names: str) -> Model:
        """A model in which the named layers train again; all, if none is named."""
        return self._with_net(surgery.with_frozen(self.net, names, False))

    def _with_net(self, net: Net) -> Model:
        return Model(net, self.params, self.state, inputs=self.inputs, task=self.task)

    def with_head(
        self, defs: Sequence[Mapping[str, Any]], *, after: str | None = None, seed: int = 0
    ) -> Model:
        """A model that ends in `defs`, with random weights, and is otherwise the same.

        They follow the layer named `after`; by default they replace the loss and its fc layer.
        """
        check_seed(seed)
        net, kept = surgery.with_head(self.net, defs, after)
        new = Net.of_nodes([node for node in net.nodes if node.name not in kept])
        params = new.init(jax.random.key(seed)) | {k: self.params[k] for k in kept & {*self.params}}
        state = new.init_state() | {name: self.state[name] for name in kept & {*self.state}}
        return Model(net, params, state, inputs=self.inputs)

    def mixed(self, each: Iterable[Any]) -> Any:
        """The mean of `each` member's outputs, by the `shares`. Rounding could take it past 1."""
        total = sum(self.shares)
        mean: Any = sum(own * (share / total) for own, share in zip(each, self.shares, strict=True))
        return mean.clip(None, 1) if self.task.loss.gives_probabilities else mean

    def block_outputs(self, x: np.ndarray) -> np.ndarray:
        """The loss layer's outputs for checked examples, in the targets' units."""
        return self._run(_outputs, x)

    def block_logits(self, x: np.ndarray) -> np.ndarray:
        """The loss layer's inputs, likewise."""
        return self._run(_logits, x)

    def _run(self, method: Compiled, x: np.ndarray) -> np.ndarray:
        arrays = running.run(method, self.net, self.inputs, self.params, self.state, x)
        return np.asarray(self.task.restore(arrays))

    def save(self, path: storage.FilePath) -> None:
        """Writes one file, from which `jaxnet.load` restores everything."""
        saving.write(path, self.kind, self.to_saved())

    def to_saved(self) -> storage.Saved:
        (inputs, x), (task, y) = self.inputs.to_saved(), self.task.to_saved()
        defs, history = unparse(self.net.nodes, defaults=True), {"epochs": self.history}
        trees = {"params": self.params, "state": self.state, "standard": {"x": x, "y": y}}
        description = {"defs": defs, "inputs": {"kind": self.inputs.kind, **inputs}, "task": task}
        if own := {layer.type for layer in self.net.layers if not is_built_in(type(layer))}:
            description["own_layers"] = sorted(own)
        return description, saving.flattened(trees | {"history": history})

    @classmethod
    def from_saved(
        cls, description: Mapping[str, Any], arrays: Mapping[str, Any], inputs: Inputs | None = None
    ) -> Self:
        """The inverse of `to_saved`. Members of an ensemble may share `inputs`."""
        saving.check_layers(description)
        net, task = Net(description["defs"]), description["task"]
        params, state, x, y, history = (
            saving.nested(arrays, group)
            for group in ("params", "state", "standard/x", "standard/y", "history/epochs")
        )
        inputs = inputs or Inputs.from_saved(description["inputs"], x)
        task = task_of(net).restored(task, y)
        return cls(net, params, state, inputs=inputs, task=task, history=history)

    def __getstate__(self) -> dict[str, Any]:
        return saving.stamped(self.kind, self.to_saved())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.from_saved(*saving.unpickled(state))))


def model_of(given: Any) -> Model:
    """`given`, or the `model_` of a fitted MagicNet or scikit-learn estimator."""
    model = getattr(given, "model_", given)
    if not isinstance(model, Model):
        raise DefError(f"expected a trained model, got {type(given).__name__}.")
    return model


def _private_copy(group: str, tree: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Array]]:
    """Finite copies on the device, safe from the caller's later writes and donations."""
    check_process()
    copies: dict[str, dict[str, np.ndarray]] = {layer: {} for layer in tree}
    for layer, own in tree.items():
        for name, given in own.items():
            keeps_type = group == "state" and np.asarray(given).dtype.kind != "f"
            with np.errstate(over="ignore"):
                copies[layer][name] = array = np.array(given, None if keeps_type else float_type())
            if not np.isfinite(array).all():
                raise DataError(f"{group}[{layer!r}][{name!r}] is not finite in {array.dtype}.")
    on_device: dict[str, dict[str, Array]] = jax.device_put(copies)
    return on_device
