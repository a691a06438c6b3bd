"""Brings what format 1 stored up to date."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxnet.layers import RESERVED
from jaxnet.net import Net
from jaxnet.net.defs import unparse
from jaxnet.storage import Saved


def upgraded(description: dict[str, Any], arrays: dict[str, Any]) -> Saved:
    if description["format_version"] > 1:
        return description, arrays
    if "members" not in description:
        return _run(_model(description)), arrays
    members = list(map(_model, description["members"]))
    if "encoding" in description:  # It stood beside the members, as did the threshold.
        favour = description["favour"]
        priorities = favour if isinstance(favour, list) and len(set(favour)) > 1 else None
        for member in members:
            member["task"]["priorities"] = priorities
            del member["inputs"]
        encoding = description["encoding"]
        columns = [_column(column, encoding["decimal"]) for column in encoding["columns"]]
        members[0]["inputs"] = {"kind": "table", "columns": columns, "target": encoding["target"]}
    if description["kind"] == "table" and len(members) == 1:
        own = {key.removeprefix("0/"): array for key, array in arrays.items()}
        return members[0] | {"kind": "model"}, own
    kind = "ensemble" if description["kind"] == "table" else description["kind"]
    return description | {"kind": kind, "members": members}, arrays


def by_path(arrays: dict[str, Any], paths: Sequence[str]) -> dict[str, Any]:
    """A run's arrays were numbered in the order of their `paths`, which only the run knows."""
    if set(arrays) != set(map(str, range(len(paths)))):
        return arrays
    return {path: arrays[str(i)] for i, path in enumerate(paths)}


def of_pickle(model: Mapping[str, Any]) -> Saved:
    """The file of a model that was pickled with all its attributes, as in an estimator."""
    steps = vars(model["preprocessing"])
    standard = {side: steps[side]._asdict() for side in "xy" if steps[side]}
    trees = {"params": model["params"], "state": model["state"], "standard": standard}
    arrays = {
        f"{group}/{part}/{name}": array
        for group, tree in (trees | {"history": {"epochs": model["history"]}}).items()
        for part, own in tree.items()
        for name, array in own.items()
    }
    return steps | {"format_version": 1, "defs": unparse(model["net"].nodes)}, arrays


def _model(old: dict[str, Any]) -> dict[str, Any]:
    shape = Net([old["defs"][0], {"type": "regression", "fc": False}]).in_shape
    inputs = {"shape": shape, "names": old["columns"], "pixels": old["pixels"], "size": old["size"]}
    inputs |= {"codes": 0, "crops_files": True}
    task = {"classes": old["classes"], "priorities": None, "floor": None}
    own = sorted({d["type"] for d in old["defs"]} - RESERVED)
    return old | {"inputs": {"kind": "numbers", **inputs}, "task": task, "own_layers": own}


def _column(old: dict[str, Any], decimal: str | None) -> dict[str, Any]:
    """The decimal mark was the whole table's, and the order of dates was part of their kind."""
    spelling: dict[str, Any] = {}
    if old["kind"] == "number":
        median, _, knots, *_ = old["scales"][0]
        sizes = [abs(knot) for knot in knots or [median]]
        is_whole = bool(knots) and all(size % 1 == 0 for size in sizes)
        spelling = {"decimal": decimal, "span": [min(sizes), max(sizes)], "is_whole": is_whole}
    elif old["kind"].startswith("date"):
        spelling = {"order": old["kind"].partition("_")[2] or None, "has_dots": True}
    has_gaps = old["scales"][0][-1] if old["scales"] else "" in old["levels"]
    return old | {"spelling": spelling, "gaps": [""] * has_gaps}


def _run(model: dict[str, Any]) -> dict[str, Any]:
    if run := model.get("run"):
        has_classes = model["defs"][-1]["type"] in ("softmax", "svm")
        names = ["weight", "loss", "accuracy"][: 2 + has_classes]
        run["is_format_1"] = True
        run["totals"] = dict(zip(names, run["totals"], strict=False))
    return model
