"""Training recipes, by the names that candidates use."""

from holdfast.algorithms.adjusted import ADJUSTED, BALANCED_ADJUSTED
from holdfast.algorithms.batches import balanced
from holdfast.algorithms.cacm import BALANCED_CACM, CACM
from holdfast.algorithms.recipe import Algorithm

ALGORITHMS = {
    "erm": Algorithm(),
    "balanced": Algorithm(batches=balanced),
    "adjusted": ADJUSTED,
    "balanced-adjusted": BALANCED_ADJUSTED,
    "cacm": CACM,
    "balanced-cacm": BALANCED_CACM,
}
