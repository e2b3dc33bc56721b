"""What an algorithm may need, of the data or of a model."""

from enum import Flag, auto

from holdfast.base.groups import count
from holdfast.causal.constraints import why_no_constraint
from holdfast.data.data import Data
from holdfast.metrics.goal import WORST_GROUP
from holdfast.metrics.labels import Classes


class Need(Flag):
    NOTHING = 0
    # A label of classes, and not a number.
    CLASSES = auto()
    CONSTRAINTS = auto()
    # A tie that weights remove, and the same tie as logits.
    WEIGHTS = auto()
    OFFSETS = auto()
    # That tie is of attributes or causes, and not only the environment's share of each class.
    TIE = auto()
    # Two or more.
    DOMAINS = auto()
    GROUPS = auto()
    # Inputs whose parts can be hidden.
    MASKS = auto()
    # A hidden layer under the last one, to work on.
    HIDDEN_LAYER = auto()
    # A declared time, and the worst group as the aim.
    TIME = auto()
    WORST_GROUP = auto()


def provided_by(data: Data) -> Need:
    """A hidden layer is for the learner to provide, so no data lack one."""
    balancing = data.coded.for_training
    has = {
        Need.CLASSES: isinstance(data.label_kind, Classes),
        Need.CONSTRAINTS: bool(data.coded.constraints),
        Need.WEIGHTS: balancing is not None,
        Need.OFFSETS: balancing is not None and balancing.offsets is not None,
        Need.TIE: bool(data.coded.plan.attributes) or data.coded.causes is not None,
        Need.DOMAINS: count(data.coded.domains(data.spec.domain)) > 1,
        Need.MASKS: data.has_masks,
        Need.TIME: data.metadata.origins.time is not None,
        Need.WORST_GROUP: data.spec.goal.metric == WORST_GROUP,
    }
    provided = Need.GROUPS | Need.HIDDEN_LAYER
    for need, is_there in has.items():
        provided |= need if is_there else Need.NOTHING
    return provided


def why_unmet(name: str, lacking: Need, data: Data) -> str:
    graph = data.spec.graph
    if Need.CLASSES in lacking:
        return f"{name} is not for regression."
    if Need.CONSTRAINTS in lacking:
        return f"{name} has no constraint to enforce here; use auto. {why_no_constraint(graph)}"
    if Need.DOMAINS in lacking:
        column = data.spec.domain or graph.env
        found = "none are declared" if column is None else f"{column!r} has one value"
        return (
            f"{name} compares domains, and {found}. Name the environment with --env, or an "
            "attribute with --domain."
        )
    return (
        f"{name} has nothing to balance here: the graph has no correlation with the label that "
        "weights would remove. Declare one with --shift or --env, or use auto."
    )
