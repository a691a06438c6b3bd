"""Axes that several views share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from numpy.lib.stride_tricks import as_strided

from jaxnet.backend.cpu.codegen.view import View


class Axis(NamedTuple):
    """A length, and the stride along it in each view: 0 in one that lacks it."""

    size: int
    strides: tuple[int, ...]


def named(names: Sequence[str], *views: View) -> dict[str, Axis]:
    """The axis for each letter, if each of the `views` has the letters of one of `names`."""
    sizes: dict[str, int] = {}
    strides = []
    for letters, view in zip(names, views, strict=True):
        for letter, size in zip(letters, view.shape, strict=True):
            assert sizes.setdefault(letter, size) == size, f"{letter} has two sizes"
        strides.append(dict(zip(letters, view.strides, strict=True)))
    return {k: Axis(size, tuple(own.get(k, 0) for own in strides)) for k, size in sizes.items()}


def merged(axes: Sequence[Axis]) -> list[Axis]:
    """As few axes as reach the same places in the same order."""
    result: list[Axis] = []
    for axis in axes:
        if result and result[-1].strides == tuple(axis.size * s for s in axis.strides):
            result[-1] = Axis(result[-1].size * axis.size, axis.strides)
        elif axis.size > 1:
            result.append(axis)
    return result


def at_least(count: int, axes: list[Axis], views: int) -> list[Axis]:
    """`axes`, led by enough of length 1."""
    return [Axis(1, (0,) * views)] * (count - len(axes)) + axes


def along(axes: Sequence[Axis], *views: View) -> list[View]:
    """Each of the `views` with all the `axes`."""
    shape = [axis.size for axis in axes]
    return [
        replace(view, layout=as_strided(view.layout, shape, [axis.strides[i] for axis in axes]))
        for i, view in enumerate(views)
    ]


def simplified(*views: View) -> list[View]:
    """Views of one shape, with their axes merged."""
    strides = zip(*(view.strides for view in views), strict=True)
    axes = merged([Axis(*axis) for axis in zip(views[0].shape, strides, strict=True)])
    return along(at_least(1, axes, len(views)), *views)
