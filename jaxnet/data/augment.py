"""Random crops, shifts and flips of images, drawn inside the compiled step."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.errors import DefError, check_flag, check_int, required_arguments
from jaxnet.layers import Each, Shape, Targets, on_values, unpadded


@dataclass(frozen=True)
class Augment:
    """A function of a key and a batch of images, which changes each image in its own way.

    Attributes:
        crop: The side, or ``(sy, sx)``, of a window cut anywhere inside the image.
        flip: Whether half of the images are mirrored from left to right.
        shift: How many pixels the window may also move past each edge, where it sees zeros.
    """

    crop: int | tuple[int, int] | None = None
    flip: bool = False
    shift: int = 0

    def __post_init__(self) -> None:
        if self.crop is not None:
            object.__setattr__(self, "crop", tuple(np.resize(self.crop, 2).tolist()))
            for side in self.size((1, 1)):
                check_int("crop", side)
        check_flag("flip", self.flip)
        check_int("shift", self.shift, 0)

    def size(self, shape: Shape) -> Shape:
        """The height and width that images of `shape` come out with."""
        return self.crop if isinstance(self.crop, tuple) else shape[:2]

    def __call__(self, key: Array, x: Array) -> Array:
        size = self.size(x.shape[1:])
        room = np.subtract(x.shape[1:3], size) + 2 * self.shift
        draws = jax.random.bits(key, (len(x), 3), jnp.uint32) % np.uint32([*(room + 1), 2])
        dy, dx, mirror = draws.astype(jnp.int32).T
        return cut(x, size, dy - self.shift, dx - self.shift, mirror * self.flip)


def cut(x: Array, size: Shape, dy: Array, dx: Array, flip: Array) -> Array:
    """ConvNetJS's `augment`, with a corner ``(dy, dx)`` and a `flip` for each image."""
    down, across = np.arange(size[0]), np.arange(size[1])
    rows = dy[:, None] + down
    columns = dx[:, None] + jnp.where(flip[:, None], across[::-1], across)

    def along(x: Array, places: Array, axis: int) -> Array:
        places = jnp.where(places < 0, x.shape[axis], places)
        return jax.vmap(lambda a, i: jnp.take(a, i, axis - 1, mode="fill", fill_value=0))(x, places)

    return along(along(x, rows, 1), columns, 2)


def moves_targets(augment: Any) -> bool:
    """Whether a user's function takes and returns the targets as well."""
    return required_arguments(augment) > 2


def augmented(augment: Any, key: Array, x: Any, y: Targets) -> tuple[Any, Targets]:
    """A batch after `augment`. Targets at each pixel go with their pixels."""
    if isinstance(augment, Augment) and isinstance(y, Each):
        return augment(key, x), Each(*(augment(key, array) for array in y))
    if not moves_targets(augment):
        return on_values(lambda values: augment(key, jnp.asarray(values)), x), y
    is_each = isinstance(y, Each)
    given = y.values if is_each else y
    values, targets = augment(key, jnp.asarray(unpadded(x)[0]), given)
    if np.shape(targets) == np.shape(given) and _are_whole(given) and not _are_whole(targets):
        raise DefError("augment does arithmetic on class indices. To mix them, give one-hot y.")
    return on_values(lambda _: values, x), y._replace(values=targets) if is_each else targets


def _are_whole(y: Targets) -> bool:
    return all(jnp.issubdtype(array.dtype, jnp.integer) for array in jax.tree.leaves(y))


def check_in_place(augment: Any, shape: Shape) -> None:
    """Raises `DefError` if a function of images alone moves a bright pixel off its place."""
    x, place = np.zeros((32, *shape), np.float32), (shape[0] // 4, shape[1] // 3)
    x[:, *place] = 1e4
    y = np.abs(augment(jax.random.key(0), jnp.asarray(x))).max(axis=-1)
    if (y.max(axis=(1, 2)) > 100 + 2 * y[:, *place]).any():
        raise DefError(
            "augment moves each image but not its targets. Use an Augment, or a function that "
            "takes (key, x, y) and returns (x, y)."
        )
