"""Users' sources of batches: loaders, and generator functions."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from jaxnet.errors import DataError, required_arguments


def is_source(given: Any) -> bool:
    """Whether `given` yields batches, as opposed to being rows itself."""
    if isinstance(given, list) and given and isinstance(given[0], tuple) and given[0]:
        return len(getattr(given[0][0], "shape", ())) > 1
    if hasattr(given, "shape") or isinstance(given, str | list | tuple | Mapping):
        return False
    return callable(given) or isinstance(given, Iterable)


def check_alone(y: Any, sample_weight: Any) -> None:
    if y is not None or sample_weight is not None:
        raise DataError("a source takes no y or weights. Let it give (x, y, weights) batches.")


def batches(source: Any, epoch: int = 1) -> Iterator[Any]:
    """One pass over `source`. A function that needs an argument gets the epoch, from 1."""
    if not isinstance(source, Iterable):
        source = source(epoch) if required_arguments(source) else source()
    empty = True
    for batch in source:
        empty = False
        yield batch
    if empty:
        raise DataError(f"the source gave no batches on pass {epoch}.")


def unpack(batch: Any) -> tuple[Any, Any, Any]:
    """A batch's inputs, targets, and weights or None."""
    if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
        raise DataError(f"a batch must be (x, y) or (x, y, weights), got {type(batch).__name__}.")
    return batch[0], batch[1], batch[2] if len(batch) == 3 else None


def first_batch(source: Any) -> tuple[Any, Any, Any]:
    if isinstance(source, Iterator):
        raise DataError(
            "an iterator can be read only once, and training reads its data again and again. "
            "Pass the generator function itself, or the loader."
        )
    return unpack(next(batches(source)))
