"""The benchmark datasets, by name."""

from holdfast.bench.datasets.celeba import CELEBA_JEWELRY
from holdfast.bench.datasets.coco import COCO_BAG
from holdfast.bench.datasets.hatexplain import HATEXPLAIN
from holdfast.bench.datasets.mnist import MNISTS, ODDS_EVENS
from holdfast.bench.datasets.norb import NORBS
from holdfast.bench.datasets.playing_cards import PLAYING_CARDS
from holdfast.bench.datasets.slab import SLABS
from holdfast.bench.datasets.synthetic_nlp import SYNTHETIC_NLP

MULTI_CAUSE = {
    "synthetic-nlp": SYNTHETIC_NLP,
    "hatexplain": HATEXPLAIN,
    "playing-cards": PLAYING_CARDS,
    "odds-evens": ODDS_EVENS,
    "celeba-jewelry": CELEBA_JEWELRY,
    "coco-bag": COCO_BAG,
}
DATASETS = SLABS | MNISTS | NORBS | MULTI_CAUSE
