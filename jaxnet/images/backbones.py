"""Which trained net to start from."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import jax
import numpy as np

from jaxnet import pretrained, storage
from jaxnet.data import Images, Numbers
from jaxnet.errors import DefError
from jaxnet.model import Model, model_of, saving

LEAST_SIDE = 96
"""Pictures with fewer pixels than this square are not taken for photos."""
SECONDS = 90
"""The time for a job that is given no limit."""
FEATURE_SHARE = 0.7
"""Of the time, how much computing features may take."""
GPU_SPEEDUP = 20
EPOCH_COST = 4
"""Training on a picture takes as long as so many predictions."""


class Rung(NamedTuple):
    """A net, the side of its pictures, and how many of them two cores get through in a second."""

    name: str
    side: int
    speed: float


LADDER = (
    Rung("facebook/dinov2-small", 224, 12),
    Rung("facebook/dinov2-small", 154, 26),
    Rung("facebook/dinov2-small", 112, 48),
    Rung("timm/mobilenetv3_large_100.ra_in1k", 224, 110),
    Rung("timm/mobilenetv3_small_100.lamb_in1k", 224, 300),
)
"""From the most accurate to the fastest. The speeds are fixed, so that the choice repeats."""


def are_photos(images: Images) -> bool:
    """Of 8 bits, large enough, and either left to us to size or square already."""
    sy, sx, depth = images.x.shape[1:]
    is_plain = images.x.dtype == np.uint8 and depth in (1, 3) and (images.original or sy == sx)
    return bool(is_plain and np.prod(images.original or (sy, sx)) >= LEAST_SIDE**2)


def given_side(images: Images) -> int | None:
    """The size that the user loaded files at, if that is one for a published net."""
    sy, sx = images.x.shape[1:3]
    return sy if images.paths and not images.original and sy == sx >= 32 else None


def chosen(images: Images, epochs: int, time_limit: float | None) -> tuple[Rung, str]:
    """The best net that is quick enough, and the reason."""
    side, rows, seconds = given_side(images), len(images.x), time_limit or SECONDS
    rungs = [Rung(r.name, side, r.speed * (r.side / side) ** 2) if side else r for r in LADDER]
    work = rows * (1 + EPOCH_COST * epochs) / (1 if jax.default_backend() == "cpu" else GPU_SPEEDUP)
    quick = [rung for rung in rungs if work / rung.speed <= FEATURE_SHARE * seconds]
    if rungs[0] in quick:
        return rungs[0], "the most accurate of the default nets"
    job = f"{rows:,} photos" + f" and {epochs} epochs" * bool(epochs)
    why = f"the most accurate that suits {job} in {seconds:g} s"
    why = why if quick else f"the fastest, though {job} may still take over {seconds:g} s"
    return (quick or rungs[-1:])[0], f"{why}. A longer time limit allows a better one"


def opened(given: Any, side: int | None) -> Model:
    """A model for pictures, from a name, a folder, a saved model's file, or a model itself."""
    if not isinstance(given, str | Path):
        return _checked(model_of(given), side)
    if Path(given).expanduser().is_file() or storage.has_suffix(given, ".jaxnet"):
        description, arrays = saving.read(given)
        if description["kind"] != Model.kind:
            raise DefError(
                f"a backbone must be one model, and {given} holds {description['kind']}."
            )
        with storage.damage_errors(given):
            model = Model.from_saved(description, arrays)
        return _checked(model, side)
    model = _checked(pretrained.load(given, size=side))
    # What decides a user's label may lie anywhere, so the net gets to see the whole picture.
    inputs = replace(cast(Numbers, model.inputs), size=None, crops_files=False)
    return Model(model.net, model.params, model.state, inputs=inputs)


def _checked(model: Model, side: int | None = None) -> Model:
    inputs = model.inputs
    if not isinstance(inputs, Numbers) or inputs.shape[2:] not in ((1,), (3,)):
        raise DefError(f"a backbone must take pictures, not {inputs.kind} of {inputs.shape}.")
    if side and side not in (inputs.shape[0], inputs.whole_shape[0]):
        raise DefError(f"this backbone takes pictures of {inputs.shape[:2]}, so give no size.")
    return model
