"""From the names that a user gives to the entrants of a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from holdfast.bench import protocol
from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import ENV
from holdfast.bench.records import AUTO, BALANCING, LINEAR_RIVAL, Entrant
from holdfast.errors import HoldfastError, one_of, suggestion

# In the order of the papers' tables.
PAPER_RIVALS = ("erm", "irm", "vrex", "mmd", "coral", "dann", "cmmd", "cdann")
SWEPT = (*PAPER_RIVALS, "cacm", "sam", "groupdro", "rdm", "urm", "balanced", "dfr")
SWEPT_ALGORITHMS = (*SWEPT, LINEAR_RIVAL, AUTO)
# As a domain: whichever attribute the dataset declares first.
ANY_ATTRIBUTE = "attribute"

# Within the range of float32.
_SMALLEST, _LARGEST = 1e-30, 1e30
_LIMITS = {
    **dict.fromkeys(("beta1", "dropout", "warm_up"), (0, 0.999)),
    **dict.fromkeys(("c", "learning_rate", "discriminator_rate"), (_SMALLEST, _LARGEST)),
    "discriminator_steps": (1, 1000),
}


def dataset_names(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(one_of(name, DATASETS, "dataset") for name in names))


def plan_entrants(
    datasets: Sequence[str],
    algorithms: Sequence[str],
    domain: str | None,
    fixed: Mapping[str, float],
) -> list[Entrant]:
    """With no `algorithms`, all of them. A fixed setting goes to those that have it."""
    chosen = dict.fromkeys(one_of(name, SWEPT_ALGORITHMS, "algorithm") for name in algorithms)
    entrants = [
        Entrant(dataset, algorithm, domain=_domain(dataset, algorithm, domain))
        for dataset in dataset_names(datasets)
        for algorithm in chosen or SWEPT_ALGORITHMS
    ]
    known = sorted({name for entrant in entrants for name in protocol.space(entrant)})
    for name, value in fixed.items():
        _check_setting(name, value, known)
    return [
        replace(e, fixed=tuple(sorted(i for i in fixed.items() if i[0] in protocol.space(e))))
        for e in entrants
    ]


def _domain(dataset: str, algorithm: str, domain: str | None) -> str | None:
    attributes = list(DATASETS[dataset].shifts)
    name = one_of(domain or ENV, [ANY_ATTRIBUTE, *attributes, ENV], f"domain for {dataset}:")
    if algorithm in (AUTO, *BALANCING):
        # These take the attributes from the graph, whatever the domain.
        return None
    return {ENV: None, ANY_ATTRIBUTE: attributes[0]}.get(name, name)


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
