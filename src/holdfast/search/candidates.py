"""The fixed list of candidates, the most useful first, so that any budget takes a prefix."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from scipy import sparse

from holdfast.data.trainset import Task
from holdfast.learners.learner import Architecture, Candidate
from holdfast.search.splits import FOLDS

# The algorithms whose settings are drawn from their own search space.
DRAWN: tuple[str, ...] = ("irm", "vrex", "mmd", "coral", "dann", "cmmd", "cdann")
DRAWN += ("sam", "groupdro", "rdm", "urm", "dfr")
_FOR_SHIFTS = ("balanced", "erm", "adjusted", "balanced-adjusted", "balanced-cacm", "cacm")
# For each value of the `algorithm` option, the algorithms that it may choose from.
FAMILIES = {
    "auto": (*_FOR_SHIFTS, "multicause"),
    "trees": _FOR_SHIFTS,
    **{name: (name,) for name in ("multicause", "cacm", "erm", "balanced", *DRAWN)},
}

_EARLY = (0.15, 0.35, 1.0)
LINEAR = Architecture("linear", (), False, 0.05, 256, 400)
ADDITIVE = Architecture("additive", (), True, 0.05, 256, 400)
MLP = Architecture("mlp", (64, 64), False, 0.01, 128, 800, _EARLY)
ADDITIVE_MLP = Architecture("additive-mlp", (64, 64), True, 0.01, 128, 800, _EARLY)
# The rate is that of all rounds together.
TREES = Architecture("trees", (), False, 40.0, 0, 300, (0.2, 0.45, 1.0), kind="trees")

# With their first setting, these lead the list.
_OPENING = (
    ("balanced", LINEAR),
    ("adjusted", ADDITIVE),
    ("balanced-adjusted", MLP),
    ("balanced-cacm", TREES),
    ("balanced-cacm", MLP),
    ("erm", ADDITIVE),
    ("cacm", MLP),
    ("balanced-cacm", ADDITIVE),
    ("erm", MLP),
)
_FEW_ROWS = 300
_ROWS_FOR_STRONG_L2 = 1500


def candidates(
    task: Task, algorithms: Sequence[str], folds: int, steps: int | None = None
) -> list[Candidate]:
    """The candidates of those algorithms that the task allows, with `steps` for each if given."""
    ranked = []
    for algorithm, shape in product(algorithms, [*_architectures(task), TREES]):
        if _applies(algorithm, task) and (shape is not TREES or _has_trees(algorithm, task)):
            sized = replace(shape, steps=steps or _steps(shape, len(task.y), folds))
            opening = (algorithm, shape)
            lead = _OPENING.index(opening) if opening in _OPENING else len(_OPENING)
            for rank, setting in enumerate(_settings(algorithm, shape, task, len(algorithms) == 1)):
                ranked.append(((rank, lead), Candidate(algorithm, sized, setting)))
    return [candidate for _, candidate in sorted(ranked, key=lambda entry: entry[0])]


def drawn_candidates(
    task: Task,
    algorithm: str,
    settings: Sequence[Mapping[str, float]],
    needs_hidden: bool,
    folds: int,
    steps: int | None,
) -> list[Candidate]:
    """Each setting on each model that suits the algorithm, with that model's usual `l2`."""
    found = [
        Candidate(
            algorithm,
            replace(shape, steps=steps or _steps(shape, len(task.y), folds)),
            {**next(_settings(algorithm, shape, task, alone=True)), **setting},
        )
        for setting, shape in product(settings, reversed(_architectures(task)))
        if shape.hidden or not needs_hidden
    ]
    return list(dict.fromkeys(found))


def _applies(algorithm: str, task: Task) -> bool:
    if algorithm == "multicause":
        return task.masks is not None
    parts = algorithm.split("-")
    if "cacm" in parts and not task.constraints:
        return False
    if "adjusted" in parts:
        return task.tie is not None and task.tie.offsets is not None
    return "balanced" not in parts or task.tie is not None


def _has_trees(algorithm: str, task: Task) -> bool:
    """Adjusting a regression would take a tree for each bin of the label."""
    binned = task.targets is not None and "adjusted" in algorithm
    return task.for_trees and algorithm in _FOR_SHIFTS and not binned


def _architectures(task: Task) -> list[Architecture]:
    matrix, basic_width = task.features
    if matrix.shape[1] == basic_width:
        return [LINEAR, MLP]
    return [LINEAR, ADDITIVE, MLP] + ([] if sparse.issparse(matrix) else [ADDITIVE_MLP])


def _settings(
    algorithm: str, shape: Architecture, task: Task, alone: bool
) -> Iterator[Mapping[str, float | str]]:
    """`l2` is the weight of half the squared weights against the loss summed over rows."""
    if shape.kind == "trees":
        yield from _tree_settings(algorithm, task, alone)
        return
    if sparse.issparse(task.features.matrix):
        strengths = [3.0] if shape.hidden else [1.0, 10.0, 0.1]
    elif shape.hidden:
        # On few rows, a strong L2 term flattens an MLP before it finds any interaction.
        strengths = [10.0, 30.0 if len(task.y) >= _ROWS_FOR_STRONG_L2 else 2.0]
    else:
        strengths = [10.0, 100.0, 1.0, 1000.0]
    if algorithm == "multicause":
        yield from _masked_settings(strengths, task, alone)
        return
    if not algorithm.endswith("cacm"):
        yield from ({"l2": l2} for l2 in strengths)
        return
    penalties = [("mean", 3.0), ("mean", 0.3)]
    # With no balancing beside it, the penalty does all the work and needs a wider range.
    if alone or task.tie is None:
        penalties += [("mean", 15.0), ("mean", 1.0)]
    if alone and shape.hidden:
        penalties += [("rbf", 10.0), ("rbf", 3.0)]
    for l2, (kernel, weight) in product(strengths[:2], penalties):
        yield {"l2": l2, "kernel": kernel, "penalty": weight}


def _tree_settings(algorithm: str, task: Task, alone: bool) -> Iterator[Mapping[str, float | str]]:
    # Beside balancing a light penalty is enough, and trees with the penalty alone never win.
    unaided = (1.0, 3.0, 10.0) if alone or task.tie is None else ()
    for leaves in (6.0, 20.0):
        if not algorithm.endswith("cacm"):
            yield {"leaves": leaves}
            continue
        for weight in unaided if algorithm == "cacm" else (0.2, 1.0):
            yield {"leaves": leaves, "kernel": "mean", "penalty": weight}


def _masked_settings(
    strengths: Sequence[float], task: Task, alone: bool
) -> Iterator[Mapping[str, float | str]]:
    variants: list[dict[str, float | str]] = [{"decoupling": 0.0}, {"decoupling": 0.1}]
    if task.tie is not None and task.tie.offsets is not None:
        variants = [v | {"adjustment": 0.5} for v in variants] + [
            variants[0] | {"adjustment": 0.75}
        ]
    if task.constraints:
        variants = [variant | {"kernel": "mean", "penalty": 0.3} for variant in variants]
        variants.insert(1, variants[0] | {"penalty": 3.0})
    # The weakest L2 term first: masks regularise, and a strong one flattens a rare cause.
    for mask, l2, variant in product(
        (1.0, 0.5) if alone else (1.0,), sorted(strengths[:3]), variants
    ):
        yield {"l2": l2, "mask": mask, **variant}


def _steps(shape: Architecture, rows: int, folds: int) -> int:
    """Many rows need few folds, and the time saved goes into longer training."""
    if shape.kind == "trees":
        return shape.steps
    if rows < _FEW_ROWS:
        return shape.steps // 2
    return round(shape.steps * min(max(FOLDS / folds, 1), max(rows / 10_000, 1)))
