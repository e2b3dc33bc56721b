"""From the names that a user gives to the entrants of a sweep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from holdfast.bench import protocol
from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import ENV
from holdfast.bench.records import AUTO, LINEAR_RIVAL, Entrant
from holdfast.errors import HoldfastError, one_of, suggestion

# In the order of the papers' tables.
PAPER_RIVALS = ("erm", "irm", "vrex", "mmd", "coral", "dann", "cmmd", "cdann")
SWEPT = (*PAPER_RIVALS, "cacm", "sam", "groupdro", "rdm", "urm", "balanced", "dfr")
SWEPT_ALGORITHMS = (*SWEPT, LINEAR_RIVAL, AUTO)
# As a domain: whichever attribute the dataset declares first.
ANY_ATTRIBUTE = "attribute"

_SHARES = ("beta1", "dropout", "warm_up")
_POSITIVE = ("c", "discriminator_steps")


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
        Entrant(dataset, algorithm, domain=_domain(dataset, domain))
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


def _domain(dataset: str, domain: str | None) -> str | None:
    attributes = list(DATASETS[dataset].shifts)
    name = one_of(domain or ENV, [ANY_ATTRIBUTE, *attributes, ENV], f"domain for {dataset}:")
    return {ENV: None, ANY_ATTRIBUTE: attributes[0]}.get(name, name)


def _check_setting(name: str, value: float, known: Sequence[str]) -> None:
    if name not in known:
        remedy = suggestion(name, known) if known else "auto has its own list of settings."
        raise HoldfastError(f"No algorithm of this sweep has the setting {name!r}. {remedy}")
    least = "above 0" if name in _POSITIVE else "0 or more"
    below = 1 if name in _SHARES else math.inf
    if not 0 <= value < below or (value == 0 and name in _POSITIVE):
        allowed = f"{least} and below 1" if name in _SHARES else f"finite and {least}"
        raise HoldfastError(f"The setting {name} must be {allowed}, not {value:g}.")
