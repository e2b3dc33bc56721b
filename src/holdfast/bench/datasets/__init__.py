"""The benchmark datasets, by name."""

from holdfast.bench.datasets.mnist import MNISTS
from holdfast.bench.datasets.norb import NORBS
from holdfast.bench.datasets.slab import SLABS

DATASETS = SLABS | MNISTS | NORBS
