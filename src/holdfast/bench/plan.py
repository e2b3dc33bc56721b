"""From the names that a user gives to the entrants of a sweep."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from holdfast.algorithms.custom import RESERVED
from holdfast.algorithms.lookup import checked_name, code_digest, shared_needs
from holdfast.algorithms.needs import Need, provided_by
from holdfast.algorithms.presets import SWEEP, find_preset, is_reference
from holdfast.algorithms.space import Space
from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import ENV, Dataset
from holdfast.bench.folder import AUTO, CONSTANT, LINEAR_RIVAL, MULTICAUSE, Entrant, Job
from holdfast.bench.papers import protocol
from holdfast.bench.sources import RowSource
from holdfast.bench.task_folder import TaskFolder
from holdfast.bench.trials import prepare_problem
from holdfast.errors import HoldfastError, naming, one_of, suggestion, warn

# In the order of the papers' tables.
PAPER_RIVALS = ("erm", "irm", "vrex", "mmd", "coral", "dann", "cmmd", "cdann")
IMC_RIVALS: tuple[str, ...] = ("erm", "erm-class-balanced", "sam", "sam-class-balanced", "groupdro")
IMC_RIVALS += ("irm", "vrex", "rdm", "urm")
# What runs where no algorithm is named.
FOR_SHIFTS = (
    *PAPER_RIVALS,
    "cacm",
    "sam",
    "groupdro",
    "rdm",
    "urm",
    "balanced",
    "dfr",
    LINEAR_RIVAL,
    AUTO,
)
FOR_CAUSES = (CONSTANT, *IMC_RIVALS, LINEAR_RIVAL, MULTICAUSE)
# As a domain: whichever attribute the dataset declares first.
ANY_ATTRIBUTE = "attribute"

_WHY_NOT = {
    Need.CLASSES: "is not for regression",
    Need.CONSTRAINTS: "has no constraint to enforce: task.json has no attribute that gives one",
    Need.DOMAINS: "compares domains, and the task has fewer than two. Name a column that varies "
    "as env or subject in task.json, or an attribute with --domain",
}

# Within the range of float32.
_SMALLEST, _LARGEST = 1e-30, 1e30
_LIMITS = {
    **dict.fromkeys(("beta1", "dropout", "warm_up"), (0, 0.999)),
    **dict.fromkeys(("c", "learning_rate", "discriminator_rate"), (_SMALLEST, _LARGEST)),
    "mask": (0, 1),
    "discriminator_steps": (1, 1000),
}


def dataset_names(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(one_of(name, DATASETS, "dataset") for name in names))


def plan_entrants(
    sources: Mapping[str, RowSource],
    algorithms: Sequence[str],
    domain: str | None,
    fixed: Mapping[str, float],
    single_cause: float | None = None,
    annotated: bool | None = None,
) -> list[Entrant]:
    """With no `algorithms`, the usual ones. A fixed setting goes to those that have it."""
    chosen = list(dict.fromkeys(checked_name(name, SWEEP) for name in algorithms))
    spaces: dict[Entrant, Space] = {}
    skipped = defaultdict(list)
    for name, source in sources.items():
        dataset = source.dataset
        entrants = [
            Entrant(
                name,
                algorithm,
                domain=_domain(name, dataset, algorithm, domain),
                data=source.digest,
                code=code_digest(algorithm) if is_reference(algorithm) else None,
            )
            for algorithm in chosen or (FOR_CAUSES if dataset.causes else FOR_SHIFTS)
        ]
        entrants = [with_causes(e, dataset, single_cause, annotated) for e in entrants]
        reasons = _why_not(source, entrants) if isinstance(source, TaskFolder) else {}
        spaces |= {e: protocol.space(e, dataset) for e in entrants if e not in reasons}
        for entrant, reason in reasons.items():
            skipped[entrant.algorithm].append(f"On {name}, {reason}")
    for algorithm in chosen:
        if len(skipped[algorithm]) == len(sources):
            raise HoldfastError(skipped[algorithm][0])
        for reason in skipped[algorithm]:
            warn(f"{reason} It is left out there.")
    known = sorted({name for space in spaces.values() for name in space})
    ours = {name for entrant, space in spaces.items() if entrant.code is None for name in space}
    for name, value in fixed.items():
        _check_setting(name, value, known, name in ours or name in RESERVED)
    return [
        replace(entrant, fixed=tuple(sorted(item for item in fixed.items() if item[0] in space)))
        for entrant, space in spaces.items()
    ]


def _why_not(task: TaskFolder, entrants: Sequence[Entrant]) -> dict[Entrant, str]:
    """The entrants that a task cannot serve. Reading it shows its faults before any work."""
    domain = next((entrant.domain for entrant in entrants if entrant.domain), None)
    plain = Entrant(task.name, CONSTANT, domain)
    with naming(task.path):
        data = prepare_problem(task.draw(Job(plain, 0, 0, 0)), plain, 0, "cpu").data
    # With nothing to balance, balancing trains plainly, and its row says so.
    provided, reasons = provided_by(data) | Need.WEIGHTS | Need.MASKS, {}
    for entrant in entrants:
        if lacking := shared_needs(entrant.algorithm) & ~provided:
            why = next(why for need, why in _WHY_NOT.items() if need in lacking)
            reasons[entrant] = f"{entrant.algorithm} {why}."
    return reasons


def with_causes(
    entrant: Entrant, dataset: Dataset, single_cause: float | None, annotated: bool | None
) -> Entrant:
    name = entrant.dataset
    if not dataset.causes and (single_cause, annotated) != (None, None):
        raise HoldfastError(
            f"{name} has one cause, so --single-cause and --annotations do not apply. Sweep it "
            "by itself, without them."
        )
    if dataset.causes and Need.CONSTRAINTS in shared_needs(entrant.algorithm):
        raise HoldfastError(
            f"{entrant.algorithm} has no constraint to enforce on {name}. Use multicause."
        )
    check_share(single_cause)
    # The dataset's own way is no variant, so that it resumes the same trials.
    annotated = None if annotated == dataset.annotated else annotated
    return replace(entrant, single_cause=single_cause, annotated=annotated)


def check_share(single_cause: float | None) -> None:
    if single_cause is not None and not 0 <= single_cause <= 1:
        raise HoldfastError(f"--single-cause is a share from 0 to 1, not {single_cause:g}.")


def _domain(name: str, dataset: Dataset, algorithm: str, domain: str | None) -> str | None:
    # A dataset's own domain is no variant, so it is None.
    known: dict[str, str | None] = (
        {ANY_ATTRIBUTE: next(iter(dataset.shifts))} if dataset.shifts else {}
    )
    known |= {**{attribute: attribute for attribute in dataset.shifts}, ENV: None}
    known |= {dataset.env: None} if dataset.env else {}
    folded = {spelling.casefold(): column for spelling, column in known.items()}
    column = folded[one_of(domain or ENV, folded, f"domain for {name}:")]
    preset, needs = find_preset(algorithm), shared_needs(algorithm)
    # The others take the attributes from the graph, whatever the domain.
    reads_domain = preset.record and not needs & (Need.WEIGHTS | Need.MASKS)
    return column if reads_domain and column != dataset.default_domain else None


def _check_setting(name: str, value: float, known: Sequence[str], is_ours: bool) -> None:
    if name not in known:
        remedy = suggestion(name, known) if known else "auto has its own list of settings."
        raise HoldfastError(f"No algorithm of this sweep has the setting {name!r}. {remedy}")
    least, most = _LIMITS.get(name, (0, _LARGEST)) if is_ours else (-_LARGEST, _LARGEST)
    if not least <= value <= most:
        raise HoldfastError(
            f"The setting {name} must be from {least:g} to {most:g}, not {value:g}."
        )
    if is_ours and name == "discriminator_steps" and value % 1:
        raise HoldfastError(f"The setting {name} must be a whole number, not {value:g}.")
