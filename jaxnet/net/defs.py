"""From a list of defs to checked, desugared layers, and back."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxnet.errors import DefError, check_choice, check_flag, located
from jaxnet.layers import (
    REGISTRY,
    Activation,
    Dense,
    Dropout,
    Embedding,
    Input,
    Layer,
    Linear,
    Loss,
    Maxout,
    Shape,
    Weighted,
    check_size,
    types_of,
)
from jaxnet.net import transformer
from jaxnet.net.graph import MERGES, Node, check_lengths, check_output, merged_shape

Def = dict[str, Any]

MAX_DEFS = 5_000
WIRING = ("type", "name", "inputs", "merge", "frozen")
SUGAR = ("activation", "drop_prob")
ADDED_BY_CONVNETJS = ("in_sx", "in_sy", "in_depth")
"""What `makeLayers` writes into its caller's defs. The shapes are worked out afresh here."""


def parse(defs: Sequence[Mapping[str, Any]]) -> tuple[Node, ...]:
    """The layers that `defs` stand for. Raises `DefError`, naming the def at fault."""
    if not isinstance(defs, list | tuple) or not defs:
        raise DefError(f"defs must be a list of dicts, one for each layer, got {defs!r:.60}.")
    if len(defs) > MAX_DEFS:
        raise DefError(f"there are {len(defs):,} defs; the limit is {MAX_DEFS:,}.")
    builder = _Builder()
    for index, d in enumerate(defs):
        if not isinstance(d, Mapping) or "type" not in d:
            raise DefError(f"defs[{index}] must be a dict with a 'type', got {d!r:.60}.")
        with located(f"defs[{index}] ({d.get('name', d['type'])})"):
            builder.add({key: _plain(value) for key, value in d.items()})
    return builder.finish()


def unparse(nodes: Sequence[Node], *, defaults: bool = False) -> list[Def]:
    """One def for each layer. Files spell out the `defaults`, which a later version may change."""
    defs: list[Def] = []
    counts: Counter[str] = Counter()
    for index, node in enumerate(nodes):
        layer = node.layer
        counts[layer.type] += 1
        d: Def = {"type": layer.type}
        if node.name != f"{layer.type}{counts[layer.type]}":
            d["name"] = node.name
        if index and node.inputs != (nodes[index - 1].name,):
            d["inputs"] = list(node.inputs)
        for field in dataclasses.fields(layer):
            if (value := getattr(layer, field.name)) != field.default or defaults:
                d[field.name] = list(value) if isinstance(value, tuple) else value
        d |= {key: value for key in ("merge", "frozen") if (value := getattr(node, key))}
        defs.append(d | {"fc": False} if isinstance(layer, Loss) else d)
    return defs


def check_dicts(defs: object) -> None:
    """Raises `DefError` unless `defs`, which may still lack layers, is a list of dicts."""
    if not isinstance(defs, list | tuple) or not all(isinstance(d, Mapping) for d in defs):
        raise DefError(f"defs must be a list of dicts, one for each layer, got {defs!r:.60}.")


def completed(defs: Sequence[Mapping[str, Any]], first: list[Def], loss: Def) -> list[Any]:
    """`defs` with what the data implies: `first` if it has no input, and the `loss` or its size."""
    check_dicts(defs)
    whole = [*defs] if defs and defs[0].get("type") == Input.type else [*first, *defs]
    if whole[-1].get("type") not in types_of(Loss):
        return [*whole, loss]
    sizes = {key: value for key, value in loss.items() if key != "type"}
    if not sizes.keys() <= set(_keys(REGISTRY[whole[-1]["type"]])):
        raise DefError(f"the defs end in {whole[-1]['type']}, but the targets need {loss}.")
    if any(whole[-1].get(key, size) != size for key, size in sizes.items()):
        raise DefError(f"the defs end in {whole[-1]}, but the targets need {sizes}.")
    return [*whole[:-1], {**whole[-1], **sizes}]


def _plain(value: Any, nested: bool = False) -> Any:
    """`value` as hashable, built-in data, so that equal defs give equal nets and can be saved."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple) and not nested:
        return tuple(_plain(item, nested=True) for item in value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise DefError(f"a value must be a number, a string or a list of them, got {value!r:.60}.")


def _keys(cls: type[Layer]) -> list[str]:
    fields = dataclasses.fields(cls)
    return [key for field in fields for key in cls.aliases.get(field.name, [field.name])]


def _make(cls: type[Layer], d: Def) -> Layer:
    """A layer from the keys of `d` that are its own."""
    options = {}
    for field in dataclasses.fields(cls):
        given = [d[key] for key in cls.aliases.get(field.name, [field.name]) if key in d]
        if given:
            is_whole = field.type is float and type(given[0]) is int and abs(given[0]) < 1e38
            options[field.name] = float(given[0]) if is_whole else given[0]
        elif field.default is field.default_factory is dataclasses.MISSING:
            raise DefError(f"{field.name!r} is missing.")
    return cls(**options)


def _expand(d: Def, in_shape: Shape) -> list[Layer]:
    """The layers of one def: itself, its activation and its dropout; or an fc and a loss."""
    cls = REGISTRY[d["type"]]
    if issubclass(cls, Loss):
        return _expand_loss(cls, d, in_shape)
    activation = d.get("activation")
    if activation is not None:
        check_choice("activation", activation, types_of(Activation, Maxout))
    extra = _keys(REGISTRY[activation]) if activation else []
    for key in d:
        check_choice("key", key, [*_keys(cls), *WIRING, *SUGAR, *ADDED_BY_CONVNETJS, *extra])
    if issubclass(cls, Weighted) and activation == "relu" and d.get("bias", True):
        d = {"bias_pref": 0.1} | d
    layers = [_make(cls, d)]
    if activation:
        layers.append(_make(REGISTRY[activation], d))
    if "drop_prob" in d and "drop_prob" not in _keys(cls):
        layers.append(Dropout(d["drop_prob"]))
    return layers


def _expand_loss(cls: type[Loss], d: Def, in_shape: Shape) -> list[Layer]:
    check_flag("fc", has_fc := d.get("fc", True))
    if misplaced := [key for key in SUGAR if key in d]:
        raise DefError(
            f"a loss comes last, so it takes no {misplaced[0]}. Move it to a def before."
        )
    fc_keys = _keys(Weighted) if has_fc else []
    for key in d:
        check_choice("key", key, [*_keys(cls), *WIRING, *ADDED_BY_CONVNETJS, "fc", *fc_keys])
    if not has_fc:
        return [
            _make(cls, {cls.size_key: in_shape[-1] if d.get("each") else math.prod(in_shape)} | d)
        ]
    loss = _make(cls, d)
    return [_make(Dense, d | {"num_neurons": d[cls.size_key]}), loss]


class _Builder:
    """Names and wires the layers of one def after another."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.outputs: dict[str, Node] = {}  # What each name stands for in a later `inputs`.
        self.counts: Counter[str] = Counter()

    def add(self, d: Def) -> None:
        check_choice("layer type", d["type"], [*REGISTRY, transformer.TYPE])
        if (d["type"] == Input.type) != (not self.nodes):
            raise DefError("the first def, and no other, must be the input.")
        if self.nodes and isinstance(self.nodes[-1].layer, Loss):
            raise DefError(f"nothing may follow the {self.nodes[-1].layer.type} loss.")
        check_flag("frozen", d.get("frozen", False))
        inputs, merge = self.wiring(d)
        if d["type"] not in REGISTRY:
            self.add_block(d, inputs, merge)
            return
        d = self.with_vocabulary(d, inputs)
        first, *rest = _expand(d, merged_shape(inputs, merge) if inputs else ())
        frozen = bool(d.get("frozen"))
        node = self.place(first, d.get("name"), inputs, merge, frozen)
        for layer in rest:
            self.place(layer, None, self.nodes[-1:], None, frozen)
        self.outputs[node.name] = self.nodes[-1]

    def add_block(self, d: Def, inputs: list[Node], merge: str | None) -> None:
        for key in d:
            check_choice("key", key, [*transformer.KEYS, *WIRING])
        name = self.name_for(d["type"], d.get("name"))
        if merge:
            inputs = [self.place(Linear(), f"{name}.input", inputs, merge, False)]
        for part in transformer.block(d, name, inputs[0]):
            self.add(part | {"frozen": d.get("frozen", False)})

    def with_vocabulary(self, d: Def, inputs: list[Node]) -> Def:
        """Token ids go to embeddings, and to nothing else."""
        sizes = [node.layer.vocabulary for node in inputs if isinstance(node.layer, Input)]
        if not issubclass(REGISTRY[d["type"]], Embedding):
            if any(sizes):
                raise DefError("its input is token ids. Put an embedding before it.")
            return d
        if not any(sizes) or len(inputs) > 1 or d.get("vocabulary", sizes[0]) != sizes[0]:
            raise DefError("it must follow an input with a 'length' and its 'vocabulary'.")
        return d | {"vocabulary": sizes[0]}

    def wiring(self, d: Def) -> tuple[list[Node], str | None]:
        names = d.get("inputs", ())
        names = names if isinstance(names, tuple) else (names,)
        if "inputs" in d and not (names and self.nodes):
            raise DefError("inputs must name earlier layers.")
        for name in names:
            check_choice("earlier layer", name, self.outputs)
        if len(names) > 1:
            if "merge" not in d:
                raise DefError(f"several inputs need a 'merge', one of {list(MERGES)}.")
            check_choice("merge", d["merge"], MERGES)
        elif "merge" in d:
            raise DefError("merge needs two or more inputs. Name them all in 'inputs'.")
        return [self.outputs[name] for name in names] or self.nodes[-1:], d.get("merge")

    def name_for(self, kind: str, name: Any) -> str:
        self.counts[kind] += 1
        if name is None:
            numbered = (f"{kind}{n}" for n in itertools.count(self.counts[kind]))
            name = next(free for free in numbered if free not in self.outputs)
        if not isinstance(name, str) or not name or "/" in name or not name.isprintable():
            raise DefError(f"a name must be printable text without '/', got {name!r}.")
        if name in self.outputs:
            raise DefError(f"the name {name!r} is taken by an earlier layer.")
        return name

    def place(
        self, layer: Layer, name: Any, inputs: list[Node], merge: str | None, frozen: bool
    ) -> Node:
        name = self.name_for(layer.type, name)
        in_shape = merged_shape(inputs, merge) if inputs else layer.out_shape(())
        out_shape = tuple(layer.out_shape(in_shape))
        check_size("one example's output", out_shape)
        sources = tuple(node.name for node in inputs)
        node = Node(name, layer, sources, merge, False, in_shape, out_shape)
        shapes = [*node.param_shapes.values(), *node.state_shapes.values()]
        for shape in shapes:
            check_size("weights", shape)
        check_output(node)
        node = dataclasses.replace(node, frozen=frozen and bool(shapes))
        self.nodes.append(node)
        self.outputs[name] = node
        return node

    def finish(self) -> tuple[Node, ...]:
        body = self.nodes[:-1]
        if not body:
            raise DefError("there is only an input. Add layers, and a loss to train them by.")
        used = {name for node in self.nodes for name in node.inputs}
        if unused := [node.name for node in body if node.name not in used]:
            name = next(name for name, node in self.outputs.items() if node.name == unused[0])
            raise DefError(f"nothing uses the output of {name!r}. Name it in some 'inputs'.")
        check_lengths(self.nodes)
        return tuple(self.nodes)
