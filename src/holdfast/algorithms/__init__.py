"""Training algorithms, by the names that candidates use."""

from holdfast.algorithms.adjusted import ADJUSTED, BALANCED_ADJUSTED
from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import balanced
from holdfast.algorithms.cacm import BALANCED_CACM, CACM
from holdfast.algorithms.coral import CORAL
from holdfast.algorithms.dann import CDANN, DANN
from holdfast.algorithms.dfr import DFR
from holdfast.algorithms.groupdro import GROUPDRO
from holdfast.algorithms.irm import IRM
from holdfast.algorithms.mmd import CMMD, MMD
from holdfast.algorithms.multicause import MULTICAUSE
from holdfast.algorithms.rdm import RDM
from holdfast.algorithms.sam import SAM
from holdfast.algorithms.urm import URM
from holdfast.algorithms.vrex import VREX

ALGORITHMS = {
    "erm": Algorithm(),
    "irm": IRM,
    "vrex": VREX,
    "mmd": MMD,
    "coral": CORAL,
    "dann": DANN,
    "cmmd": CMMD,
    "cdann": CDANN,
    "cacm": CACM,
    "sam": SAM,
    "groupdro": GROUPDRO,
    "rdm": RDM,
    "urm": URM,
    "balanced": Algorithm(batches=balanced),
    "dfr": DFR,
    "multicause": MULTICAUSE,
    # Only `auto` uses these.
    "adjusted": ADJUSTED,
    "balanced-adjusted": BALANCED_ADJUSTED,
    "balanced-cacm": BALANCED_CACM,
}
