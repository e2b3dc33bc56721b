"""LightGBM's trees, of any number of forests, as one `TreeEnsemble`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from holdfast.base.groups import Floats
from holdfast.export.graph import ML, Graph
from holdfast.features.number_column import LARGEST
from holdfast.model.predictors import Forest

_AT_MOST, _MEMBER = 0, 6
# The operator's attributes that are tensors.
_TYPES = dict.fromkeys(["nodes_splits", "leaf_weights", "membership_values"], "float64")
_TYPES["nodes_modes"] = "uint8"


class FeaturePlace(NamedTuple):
    """Where one of the forests' features is in the matrix."""

    place: int
    # What a blank there stands for. The splits then do what the plan's `Raw` step does.
    filling: float = np.nan


class Weighted(NamedTuple):
    forest: Forest
    # Its scores, times `factor`, are added to these columns of the result.
    targets: range
    factor: float


class _Split(NamedTuple):
    """A leaf is None."""

    place: int
    # The largest number that goes left, or the codes that do.
    cut: float | tuple[int, ...]
    blank_goes_left: bool
    left: "_Split | None"
    right: "_Split | None"


def forest_scores(
    graph: Graph,
    forests: Sequence[Weighted],
    matrix: str,
    sources: list[FeaturePlace],
    targets: int,
) -> str:
    """[rows, targets]. Checkpoints of one forest share their first trees, which run only once."""
    trees = defaultdict[tuple[_Split | None, int], Any](float)
    for forest, own_targets, factor in forests:
        read = [sources[column] for column in forest.columns]
        for number, root in enumerate(forest.trees()):
            leaves: list[float] = []
            key = _shape(root, read, leaves), own_targets[number % len(own_targets)]
            trees[key] += factor * np.array(leaves)
    lists = _Lists()
    for (shape, target), values in (trees or {(None, 0): np.zeros(1)}).items():
        lists.add_tree(shape, values, target)
    return graph("TreeEnsemble", matrix, domain=ML, n_targets=targets, **lists.attributes())


def _shape(node: dict[str, Any], sources: list[FeaturePlace], leaves: list[float]) -> _Split | None:
    """The values of its leaves go into `leaves`, from left to right."""
    if "leaf_value" in node:
        leaves.append(node["leaf_value"])
        return None
    (place, filling), cut = sources[node["split_feature"]], node["threshold"]
    left, right = (_shape(node[side], sources, leaves) for side in ("left_child", "right_child"))
    if node["decision_type"] == "==":
        return _Split(place, tuple(map(int, str(cut).split("||"))), False, left, right)
    # Where training had no blank, LightGBM reads one as 0.
    blank_goes_left = node["default_left"] if node["missing_type"] == "NaN" else cut >= 0
    if not np.isnan(filling):
        blank_goes_left = filling <= cut
    if abs(cut) > LARGEST:
        cut = np.inf if cut >= 0 else -np.inf
    return _Split(place, float(cut), blank_goes_left, left, right)


class _Lists:
    """The operator's attributes, which list the nodes and the leaves of all trees."""

    def __init__(self) -> None:
        self._of: defaultdict[str, list[Any]] = defaultdict(list)

    def attributes(self) -> dict[str, Any]:
        return {k: np.array(v, _TYPES[k]) if k in _TYPES else v for k, v in self._of.items()}

    def add_tree(self, root: _Split | None, leaves: Floats, target: int) -> None:
        if root is None:
            # A tree needs a node, so its one leaf lies on both sides of one.
            root, leaves = _Split(0, 0.0, False, None, None), leaves.repeat(2)
        self._of["tree_roots"].append(self._add(root, target))
        self._of["leaf_weights"] += leaves.tolist()

    def _add(self, node: _Split | None, target: int) -> int:
        """Its position among the leaves, or among the nodes."""
        if node is None:
            self._of["leaf_targetids"].append(target)
            return len(self._of["leaf_targetids"]) - 1
        position, is_category = len(self._of["nodes_modes"]), isinstance(node.cut, tuple)
        if isinstance(node.cut, tuple):
            self._of["membership_values"] += [*node.cut, np.nan]
        own = {
            "featureids": node.place,
            "modes": _MEMBER if is_category else _AT_MOST,
            "splits": 0 if is_category else node.cut,
            "missing_value_tracks_true": int(node.blank_goes_left),
            "trueleafs": int(node.left is None),
            "falseleafs": int(node.right is None),
            "truenodeids": None,
            "falsenodeids": None,
        }
        for key, value in own.items():
            self._of[f"nodes_{key}"].append(value)
        self._of["nodes_truenodeids"][position] = self._add(node.left, target)
        self._of["nodes_falsenodeids"][position] = self._add(node.right, target)
        return position
