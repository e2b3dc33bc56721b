"""The CACM paper's studies. Each is a list of entrants, so it runs and resumes as any sweep."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import ENV, LABEL
from holdfast.bench.datasets.slab import SLABS
from holdfast.bench.folder import Entrant
from holdfast.bench.papers import protocol
from holdfast.bench.plan import PAPER_RIVALS, dataset_names
from holdfast.causal.constraints import derive_constraints
from holdfast.causal.graph import Constraint
from holdfast.errors import HoldfastError, listing, one_of

PENALTY_WEIGHTS = (0.1, 1.0, 10.0, 100.0)
TIES = (0.75, 0.9)


class Study(NamedTuple):
    entrants: Callable[[str], list[Entrant]]
    datasets: tuple[str, ...]


def study_entrants(name: str, datasets: Sequence[str]) -> list[Entrant]:
    study = STUDIES[one_of(name, STUDIES, "study")]
    names = dataset_names(datasets or study.datasets)
    for dataset in names:
        if not study.entrants(dataset):
            suited = [other for other in DATASETS if study.entrants(other)]
            raise HoldfastError(
                f"{dataset} lacks the attributes for this study. Choose from {listing(suited)}."
            )
    entrants = [entrant for dataset in names for entrant in study.entrants(dataset)]
    return [replace(entrant, data=DATASETS[entrant.dataset].revision) for entrant in entrants]


def _tied(dataset: str) -> list[str]:
    return [name for name, shift in DATASETS[dataset].shifts.items() if shift != "independent"]


def _enforcing(dataset: str, attribute: str, given: tuple[str, ...]) -> Entrant:
    graph = DATASETS[dataset].graph
    verdict = "correct" if graph.separated([graph.features], [attribute], given) else "incorrect"
    return Entrant(dataset, "cacm", constraints=(Constraint(attribute, given),), verdict=verdict)


def _constraints(dataset: str) -> list[Entrant]:
    """Tables 4, 5, 6 and 9."""
    conditions = ((), (ENV,), (LABEL,), (LABEL, ENV))
    return [_enforcing(dataset, name, given) for name in _tied(dataset) for given in conditions]


def _swapped(dataset: str) -> list[Entrant]:
    """Section 4.4: each attribute is declared with the other's shift type."""
    true = DATASETS[dataset]
    if len(true.shifts) != 2:
        return []
    mixed = dict(zip(true.shifts, reversed(list(true.shifts.values())), strict=True))
    derived = derive_constraints(replace(true, shifts=mixed).graph)
    wrong = tuple(constraint for constraint in derived if constraint.attribute != ENV)
    pairs = ((tuple(protocol.constraints(true)), "correct"), (wrong, "swapped"))
    return [Entrant(dataset, "cacm", constraints=c, verdict=verdict) for c, verdict in pairs]


def _domain(dataset: str) -> list[Entrant]:
    """Table 10."""
    if not _tied(dataset):
        return []
    domains = (None, _tied(dataset)[0])
    rivals = [Entrant(dataset, name, domain) for name in PAPER_RIVALS for domain in domains]
    return [*rivals, Entrant(dataset, "cacm")]


def _penalty(dataset: str) -> list[Entrant]:
    """Figure 3. The slabs keep their own rates, with which Table 4 contrasts the constraints."""
    return [
        replace(_enforcing(dataset, name, given), tie=tie, fixed=(("penalty", weight),))
        for name in _tied(dataset)
        for tie in ((None,) if dataset in SLABS else TIES)
        for given in ((LABEL, ENV), (ENV,))
        for weight in PENALTY_WEIGHTS
    ]


STUDIES = {
    "constraints": Study(_constraints, ("slab-causal", "slab-confounded", "mnist-causal")),
    "swapped": Study(_swapped, ("slab-both",)),
    "domain": Study(_domain, ("slab-causal",)),
    "penalty": Study(_penalty, ("slab-causal",)),
}
