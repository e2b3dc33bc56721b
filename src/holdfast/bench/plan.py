"""From the names that a user gives to the entrants of a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from holdfast.algorithms.needs import Need, shared_needs
from holdfast.algorithms.presets import SWEEP, checked_name, find_preset
from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import ENV
from holdfast.bench.papers import protocol
from holdfast.bench.records import AUTO, CONSTANT, LINEAR_RIVAL, MULTICAUSE, Entrant
from holdfast.errors import HoldfastError, one_of, suggestion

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
    datasets: Sequence[str],
    algorithms: Sequence[str],
    domain: str | None,
    fixed: Mapping[str, float],
    single_cause: float | None = None,
    annotated: bool | None = None,
) -> list[Entrant]:
    """With no `algorithms`, the usual ones. A fixed setting goes to those that have it."""
    chosen = dict.fromkeys(checked_name(name, SWEEP) for name in algorithms)
    entrants = [
        with_causes(
            Entrant(dataset, algorithm, domain=_domain(dataset, algorithm, domain)),
            single_cause,
            annotated,
        )
        for dataset in dataset_names(datasets)
        for algorithm in chosen or (FOR_CAUSES if DATASETS[dataset].causes else FOR_SHIFTS)
    ]
    known = sorted({name for entrant in entrants for name in protocol.space(entrant)})
    for name, value in fixed.items():
        _check_setting(name, value, known)
    return [
        replace(e, fixed=tuple(sorted(i for i in fixed.items() if i[0] in protocol.space(e))))
        for e in entrants
    ]


def with_causes(entrant: Entrant, single_cause: float | None, annotated: bool | None) -> Entrant:
    name, dataset = entrant.dataset, DATASETS[entrant.dataset]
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


def _domain(dataset: str, algorithm: str, domain: str | None) -> str | None:
    attributes = list(DATASETS[dataset].shifts)
    known = [ANY_ATTRIBUTE, *attributes, ENV] if attributes else [ENV]
    name = one_of(domain or ENV, known, f"domain for {dataset}:")
    preset, needs = find_preset(algorithm), shared_needs(algorithm)
    if name == ENV or not preset.record or needs & (Need.WEIGHTS | Need.MASKS):
        # Those take the attributes from the graph, whatever the domain.
        return None
    return attributes[0] if name == ANY_ATTRIBUTE else name


def _check_setting(name: str, value: float, known: Sequence[str]) -> None:
    if name not in known:
        remedy = suggestion(name, known) if known else "auto has its own list of settings."
        raise HoldfastError(f"No algorithm of this sweep has the setting {name!r}. {remedy}")
    least, most = _LIMITS.get(name, (0, _LARGEST))
    if not least <= value <= most:
        raise HoldfastError(
            f"The setting {name} must be from {least:g} to {most:g}, not {value:g}."
        )
    if name == "discriminator_steps" and value % 1:
        raise HoldfastError(f"The setting {name} must be a whole number, not {value:g}.")
