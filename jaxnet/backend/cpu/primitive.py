"""One JAX primitive, which means a plain function and may run as a kernel.

Its derivatives of every order come from the plain function. Only where that is a first gradient
is there a second kernel to run in its place.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax import Array, ShapeDtypeStruct
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jaxnet.layers import Arrays

if TYPE_CHECKING:
    from jaxnet.backend.cpu.codegen import Kernel, View

Views = dict[str, "View"]
Types = dict[str, ShapeDtypeStruct]

FOR_GRADIENTS = ("winners", "kept")


@dataclass(frozen=True)
class Operation:
    """A function from named float32 arrays to "y", and to others that have no gradient."""

    def plain(self, inputs: Arrays) -> Arrays:
        raise NotImplementedError

    def types(self, inputs: Types) -> Types:
        """Those of what `plain` gives, without the time that tracing it takes."""
        raise NotImplementedError

    def forward(self, k: Kernel, inputs: Views, outputs: Views) -> None:
        """Writes the `outputs`, which lack those `FOR_GRADIENTS` unless one will follow."""
        raise NotImplementedError

    def backward(self, k: Kernel, saved: Views, dy: View, grads: Views) -> None:
        """Writes `grads` for the inputs that need one. `saved` has the inputs and the outputs."""
        raise NotImplementedError

    def __call__(self, **inputs: Array) -> Arrays:
        given = {name: ShapeDtypeStruct(a.shape, a.dtype) for name, a in inputs.items()}
        outputs = {
            name: kind for name, kind in self.types(given).items() if name not in FOR_GRADIENTS
        }
        results = Forward.of(self, given, outputs)(*inputs.values())
        return dict(zip(outputs, results, strict=True))


class Form:
    """What the primitive computes: a hashable function between lists of arrays."""

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def results(self) -> list[ShapeDtypeStruct]:
        raise NotImplementedError

    @property
    def aliases(self) -> dict[int, int]:
        """The results that take the memory of arguments."""
        return {}

    def plain(self, *arrays: Array) -> Sequence[Array]:
        raise NotImplementedError

    def emit(self, k: Kernel) -> None:
        raise NotImplementedError

    def __call__(self, *arrays: Array) -> list[Array]:
        return list(_call.bind(*arrays, form=self))


@dataclass(frozen=True)
class Pass(Form):
    """An operation, or a derivative of it."""

    operation: Operation
    inputs: tuple[tuple[str, ShapeDtypeStruct], ...]
    outputs: tuple[tuple[str, ShapeDtypeStruct], ...]
    varied: tuple[str, ...] = ()
    """The inputs by which it is differentiated."""

    @property
    def name(self) -> str:
        return type(self.operation).__name__ + super().name

    def named(self, arrays: Sequence[Any]) -> dict[str, Any]:
        """The inputs, and any outputs that follow them."""
        return dict(zip(dict(self.inputs + self.outputs), arrays, strict=False))

    def around(self, arrays: Sequence[Array]) -> tuple[Any, list[Array]]:
        """`y` as a function of the varied inputs, and their values."""
        inputs = self.named(arrays[: len(self.inputs)])

        def y(*varied: Array) -> Array:
            return self.operation.plain(inputs | dict(zip(self.varied, varied, strict=True)))["y"]

        return y, [inputs[name] for name in self.varied]


class Forward(Pass):
    """From the inputs to the outputs."""

    @classmethod
    def of(cls, operation: Operation, inputs: Types, outputs: Types) -> Forward:
        return cls(operation, tuple(inputs.items()), tuple(outputs.items()))

    @property
    def results(self) -> list[ShapeDtypeStruct]:
        return [kind for _, kind in self.outputs]

    def plain(self, *arrays: Array) -> Sequence[Array]:
        outputs = self.operation.plain(self.named(arrays))
        return [outputs[name] for name, _ in self.outputs]

    def emit(self, k: Kernel) -> None:
        outputs = dict(zip(dict(self.outputs), k.outputs, strict=True))
        self.operation.forward(k, self.named(k.inputs), outputs)


class Tangent(Pass):
    """From the inputs, the outputs and changes in the varied inputs to the change in `y`."""

    @property
    def results(self) -> list[ShapeDtypeStruct]:
        return [dict(self.outputs)["y"]]

    def plain(self, *arrays: Array) -> Sequence[Array]:
        return [jax.jvp(*self.around(arrays), list(arrays[-len(self.varied) :]))[1]]


class Gradient(Pass):
    """From the inputs, the outputs and the gradient of `y` to those of the varied inputs."""

    @property
    def results(self) -> list[ShapeDtypeStruct]:
        return [dict(self.inputs)[name] for name in self.varied]

    def plain(self, *arrays: Array) -> Sequence[Array]:
        y, varied = self.around(arrays)
        return list(jax.vjp(y, *varied)[1](arrays[-1]))

    def emit(self, k: Kernel) -> None:
        grads = dict(zip(self.varied, k.outputs, strict=True))
        self.operation.backward(k, self.named(k.inputs[:-1]), k.inputs[-1], grads)


def _jvp(primals: Sequence[Array], tangents: Sequence[Any], *, form: Form) -> Any:
    if not isinstance(form, Forward):
        return jax.jvp(form.plain, list(primals), list(map(ad.instantiate_zeros, tangents)))
    whole = Forward.of(form.operation, dict(form.inputs), form.operation.types(dict(form.inputs)))
    results = whole(*primals)
    changes = {k: t for k, t in form.named(tangents).items() if not isinstance(t, ad.Zero)}
    tangent = Tangent(form.operation, form.inputs, whole.outputs, tuple(changes))
    (dy,) = tangent(*primals, *results, *changes.values())
    named = dict(zip(dict(whole.outputs), results, strict=True))
    outputs = {name: named[name] for name, _ in form.outputs}
    return list(outputs.values()), [
        dy if name == "y" else ad.Zero(jax.typeof(array).to_tangent_aval())
        for name, array in outputs.items()
    ]


def _transpose(cotangents: Sequence[Any], *arrays: Any, form: Pass) -> Any:
    """A tangent and a gradient are each other's transposes."""
    saved = len(form.inputs + form.outputs)
    other = (Gradient if isinstance(form, Tangent) else Tangent)(**vars(form))
    results = other(*arrays[:saved], *map(ad.instantiate_zeros, cotangents))
    pairs = zip(arrays[saved:], results, strict=True)
    return [None] * saved + [r if ad.is_undefined_primal(given) else None for given, r in pairs]


def _batch(arrays: Sequence[Array], axes: Sequence[int | None], *, form: Form) -> Any:
    """One kernel call after another, which beats XLA's batched convolutions."""

    def one(mapped: dict[int, Array]) -> Any:
        return form(*(dict(enumerate(arrays)) | mapped).values())

    if isinstance(form, Tangent):
        results = jax.vmap(form.plain, tuple(axes))(*arrays)
    else:
        moved = {i: jnp.moveaxis(arrays[i], a, 0) for i, a in enumerate(axes) if a is not None}
        results = jax.lax.map(one, moved)
    return results, [0] * len(results)


def _lower(ctx: Any, *arrays: Any, form: Form, on_cpu: bool = False) -> Any:
    """Exported code must run without us, and XLA cannot divide a kernel among devices."""
    from jaxnet.backend.cpu import calling

    module = ctx.module_context
    is_alone = getattr(module.axis_context, "num_devices", 1) == 1
    is_kernel = on_cpu and is_alone and not module.lowering_parameters.for_export
    has_kernel = is_kernel and not isinstance(form, Tangent)
    function = functools.partial(calling.call, form) if has_kernel else form.plain
    return mlir.lower_fun(function, multiple_results=True)(ctx, *arrays)


_call = Primitive("jaxnet_kernel")
_call.multiple_results = True
_call.def_impl(lambda *arrays, form: form.plain(*arrays))
_call.def_abstract_eval(
    lambda *_, form: [jax.core.ShapedArray(kind.shape, kind.dtype) for kind in form.results]
)
ad.primitive_jvps[_call] = _jvp
ad.primitive_transposes[_call] = _transpose
batching.primitive_batchers[_call] = _batch
mlir.register_lowering(_call, _lower)
mlir.register_lowering(_call, functools.partial(_lower, on_cpu=True), platform="cpu")
