"""How models and runs lie in a file: a description, and arrays keyed by path."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxnet import storage
from jaxnet.errors import DefError
from jaxnet.layers import REGISTRY, is_built_in
from jaxnet.model import migration
from jaxnet.storage import FORMAT_VERSION, FilePath, Saved


def check_suffix(path: FilePath) -> None:
    """Refuses a name that promises another format than jaxnet's own."""
    for suffix, module in (".json", "convnetjs"), (".onnx", "onnx"):
        if storage.has_suffix(path, suffix):
            raise DefError(f"for a file such as {path}, use jaxnet.{module}.save.")


def write(path: FilePath, kind: str, saved: Saved) -> None:
    check_suffix(path)
    storage.check_replaceable(path, ".jaxnet", b"format_version")
    storage.write(path, {"kind": kind, **saved[0]}, saved[1])


def read(path: FilePath) -> Saved:
    """What `write` saved, in today's format."""
    description, arrays = storage.read(path)
    with storage.damage_errors(path):
        return migration.upgraded(description, arrays)


def stamped(kind: str, saved: Saved) -> dict[str, Any]:
    """What a pickle holds. It is a file's contents, so that later versions can open it."""
    description = {"format_version": FORMAT_VERSION, "kind": kind, **saved[0]}
    return {"saved": (description, saved[1])}


def unpickled(state: Mapping[str, Any]) -> Saved:
    return migration.upgraded(*(state.get("saved") or migration.of_pickle(state)))


def flattened(tree: Any, *path: str) -> dict[str, np.ndarray]:
    """The arrays of a pytree by their paths, such as ``params/fc1/w``. Lists count as arrays."""
    leaves = jax.tree.leaves_with_path(tree, is_leaf=_is_figures)
    return {
        _key(path, keys): np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)
        for keys, leaf in leaves
    }


def under(arrays: Mapping[str, Any], path: str) -> dict[str, Any]:
    """The arrays whose paths start with `path`, by the rest of their paths."""
    start = f"{path}/"
    return {key.removeprefix(start): a for key, a in arrays.items() if key.startswith(start)}


def nested(arrays: Mapping[str, Any], path: str) -> dict[str, Any]:
    """The inverse of `flattened`, for an array or a dict of arrays under each name."""
    tree: dict[str, Any] = {}
    for key, array in under(arrays, path).items():
        name, _, rest = key.partition("/")
        tree[name] = tree.get(name, {}) | {rest: array} if rest else array
    return tree


def restored(like: Any, arrays: Mapping[str, Any], path: str) -> Any:
    """The inverse of `flattened`, for any tree `like` the one that was saved."""
    fresh = flattened(like)
    saved = migration.by_path(under(arrays, path), list(fresh))
    if _forms(saved) != _forms(fresh):
        raise DefError("it was saved with another optimizer or another float type.")
    leaves = [saved[key].reshape(array.shape) for key, array in fresh.items()]
    tree = jax.tree.unflatten(jax.tree.structure(like), leaves)
    return jax.tree.map(
        lambda a, old: jax.random.wrap_key_data(a) if _is_key(old) else a, tree, like
    )


def _key(path: tuple[str, ...], keys: Any) -> str:
    return "/".join([*path, jax.tree_util.keystr(keys, simple=True, separator="/")])


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and bool(jax.numpy.issubdtype(leaf.dtype, jax.dtypes.prng_key))


def _is_figures(node: Any) -> bool:
    return isinstance(node, list) and all(isinstance(item, float) for item in node) and bool(node)


def _forms(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {key: (array.size, array.dtype) for key, array in arrays.items()}


def check_layers(description: Mapping[str, Any]) -> None:
    """Raises `DefError` unless each type in a file is the user's own now if it was then."""
    for name in (d["type"] for d in description["defs"]):
        was_own = name in description.get("own_layers", ())
        if name not in REGISTRY or (was_own and is_built_in(REGISTRY[name])):
            raise DefError(
                f"it uses the layer type {name!r}, which is not registered. Import the module "
                "that defines that class, and then load again. The command takes --import."
            )
        if not (was_own or is_built_in(REGISTRY[name])):
            raise DefError(f"it uses our layer type {name!r}, which your own class has replaced.")
