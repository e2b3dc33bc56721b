"""LightGBM's trees as ONNX's `TreeEnsemble`."""

from collections import defaultdict
from typing import Any

import numpy as np

from holdfast.base.groups import TWO_LOGITS
from holdfast.export.graph import ML, Graph
from holdfast.model.forest import Forest

_AT_MOST, _MEMBER = 0, 6


def forest_outputs(graph: Graph, forest: Forest, features: str) -> str:
    outputs = len(forest.start)
    targets, lists = 1 if outputs == 2 else outputs, _Lists()
    for number, tree in enumerate(forest.trees()):
        lists.add_tree(tree, number % targets)
    if not lists.of["tree_roots"]:
        lists.add_tree({"leaf_value": 0.0}, 0)
    scores = graph("TreeEnsemble", features, domain=ML, n_targets=targets, **lists.attributes())
    return graph.affine(scores, TWO_LOGITS if outputs == 2 else 1, forest.start)


class _Lists:
    """The operator's attributes, which list the nodes and the leaves of all trees."""

    def __init__(self) -> None:
        self.of: defaultdict[str, list[Any]] = defaultdict(list)

    def attributes(self) -> dict[str, Any]:
        tensors = dict.fromkeys(["nodes_splits", "leaf_weights", "membership_values"], "float64")
        tensors["nodes_modes"] = "uint8"
        return {k: np.array(v, tensors[k]) if k in tensors else v for k, v in self.of.items()}

    def add_tree(self, root: dict[str, Any], target: int) -> None:
        if "leaf_value" in root:
            # A tree needs a node, so its one leaf lies on both sides of one.
            split = {"split_feature": 0, "threshold": 0, "decision_type": "<=", "missing_type": ""}
            root = split | {"left_child": root, "right_child": root}
        self.of["tree_roots"].append(self._add(root, target))

    def _add(self, node: dict[str, Any], target: int) -> int:
        """Its place among the leaves, or among the nodes."""
        if "leaf_value" in node:
            self.of["leaf_weights"].append(node["leaf_value"])
            self.of["leaf_targetids"].append(target)
            return len(self.of["leaf_weights"]) - 1
        place, is_category = len(self.of["nodes_modes"]), node["decision_type"] == "=="
        if is_category:
            self.of["membership_values"] += [*map(int, str(node["threshold"]).split("||")), np.nan]
        own = {
            "featureids": node["split_feature"],
            "modes": _MEMBER if is_category else _AT_MOST,
            "splits": 0 if is_category else node["threshold"],
            "missing_value_tracks_true": int(not is_category and _blank_goes_left(node)),
            "trueleafs": int("leaf_value" in node["left_child"]),
            "falseleafs": int("leaf_value" in node["right_child"]),
            "truenodeids": None,
            "falsenodeids": None,
        }
        for key, value in own.items():
            self.of[f"nodes_{key}"].append(value)
        self.of["nodes_truenodeids"][place] = self._add(node["left_child"], target)
        self.of["nodes_falsenodeids"][place] = self._add(node["right_child"], target)
        return place


def _blank_goes_left(node: dict[str, Any]) -> bool:
    """Where training had no blank, LightGBM reads one as 0."""
    return node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0
