"""The first layer of a net for tables."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.errors import DefError, check_flag, check_int, check_number
from jaxnet.layers._base import Arrays, Decay, Layer, Shape, register

MIXTURES, VECTOR = 4, 4
SPAN = 3.5
"""Steps start evenly spread over this range round 0, as a column's ranks are."""


def wave(turns: Array) -> Array:
    """Two parabolas that follow ``sin(2 * pi * turns)``, at a fraction of its cost."""
    phase = turns - jnp.round(turns)
    return 8 * phase * (1 - 2 * jnp.abs(phase))


def ramp(x: Array) -> Array:
    return jnp.where(jnp.abs(x) < 1, x, jnp.sign(x))


@register("columns")
@dataclass(frozen=True)
class Columns(Layer):
    """Spreads a row of numbers and category codes out, so that fc layers can tell values apart.

    The output is each number times a learned `scale`; then four learned mixtures of `curves`
    for each embedded number; then each code as a one-hot or a learned vector. L1 decay acts on
    the scales, the mixtures and the vectors, and so switches off what does not help.

    Attributes:
        embedded: How many of the first inputs get curves.
        levels: The last inputs are codes from 0, with this many levels each. Any other code,
            such as -1, gives zeros.
        frequency: The spread of the waves' starting frequencies, in turns per unit. For steps,
            how steep they start: at 2, each ends where the next begins.
        most_one_hot: A code with more levels than this gets four learned numbers for each.
        curves: How many each embedded number gets.
        steps: Whether the curves are ramps from -1 to 1, which suit thresholds, and not waves.
        scale_levels: Whether each output of a code has a learned scale too.
    """

    embedded: int = 0
    levels: tuple[int, ...] = ()
    frequency: float = 0.5
    most_one_hot: int = 2**24
    curves: int = 8
    steps: bool = False
    scale_levels: bool = False

    def __post_init__(self) -> None:
        check_int("embedded", self.embedded, 0)
        if not isinstance(self.levels, tuple):
            raise DefError(f"levels must be a list of counts, got {self.levels!r}.")
        for count in self.levels:
            check_int("levels", count, high=2**24)
        check_number("frequency", self.frequency, 0)
        check_int("most_one_hot", self.most_one_hot, 0)
        check_int("curves", self.curves, high=1024)
        check_flag("steps", self.steps)
        check_flag("scale_levels", self.scale_levels)

    def out_shape(self, in_shape: Shape) -> Shape:
        numbers = in_shape[-1] - len(self.levels)
        if len(in_shape) > 1 or numbers < self.embedded:
            least = self.embedded + len(self.levels)
            raise DefError(f"it needs a flat input of {least} or more, got {in_shape}.")
        return (numbers + MIXTURES * self.embedded + sum(self._widths),)

    @property
    def _widths(self) -> list[int]:
        return [VECTOR if count > self.most_one_hot else count for count in self.levels]

    def sources(self, inputs: int) -> np.ndarray:
        """For each output, the one of so many `inputs` that it comes from."""
        numbers, codes = np.split(np.arange(inputs), [inputs - len(self.levels)])
        mixtures = numbers[: self.embedded].repeat(MIXTURES)
        return np.concatenate([numbers, mixtures, codes.repeat(np.array(self._widths, int))])

    def init(self, key: Array, in_shape: Shape) -> Arrays:
        numbers = in_shape[-1] - len(self.levels)
        params = {"scale": jnp.ones(numbers)} if numbers else {}
        if self.embedded:
            draws = jax.random.normal(key, ((2 + MIXTURES) * self.curves, self.embedded))
            frequency, phase, *mix = jnp.split(draws, 2 + MIXTURES)
            params |= self.first_curves(frequency, phase)
            params["mix"] = jnp.stack(mix) / self.curves**0.5
        for i, count in enumerate(self.levels, start=numbers):
            if count > self.most_one_hot:
                params[f"vectors{i}"] = jnp.zeros((count, VECTOR))
        if self.scale_levels and self.levels:
            params["level_scale"] = jnp.ones(sum(self._widths))
        return params

    def first_curves(self, frequency: Any, phase: Any) -> Arrays:
        """From standard normal draws, ``(curves, embedded)``."""
        if not self.steps:
            return {"frequency": self.frequency * frequency, "phase": phase}
        places = phase / 4 + np.arange(self.curves, dtype=phase.dtype)[:, None]
        return {
            "frequency": 0 * frequency + self.frequency * self.curves / SPAN,
            "phase": self.frequency * ((self.curves - 1) / 2 - places),
        }

    def curve(self, params: Arrays, x: Array) -> Array:
        return ramp(x) if self.steps else wave(x)

    def decay(self, name: str) -> Decay:
        return Decay(float(name not in ("frequency", "phase")), 0.0)

    def apply(self, params: Arrays, x: Array) -> Array:
        numbers = x.shape[1] - len(self.levels)
        parts = [x[:, :numbers] * params["scale"]] if numbers else []
        if self.embedded:  # With the batch last, every loop is long enough to vectorize.
            frequency, phase = (params[name].T[..., None] for name in ("frequency", "phase"))
            curves = self.curve(params, frequency * x.T[: self.embedded, None] + phase)
            parts.append((params["mix"].transpose(2, 0, 1) @ curves).reshape(-1, len(x)).T)
        if self.levels:
            codes = [self._of_code(params, x, *pair) for pair in enumerate(self.levels, numbers)]
            parts.append(jnp.concatenate(codes, axis=1) * params.get("level_scale", 1))
        return jnp.concatenate(parts, axis=1).astype(jnp.result_type(*params.values() or [x]))

    def _of_code(self, params: Arrays, x: Array, i: int, count: int) -> Array:
        code = jnp.round(x[:, i, None])
        if count <= self.most_one_hot:
            return (code == np.arange(count)).astype(x.dtype)
        found = params[f"vectors{i}"].at[code[:, 0].astype(int)].get(mode="clip")
        return jnp.where((code >= 0) & (code < count), found, 0)
