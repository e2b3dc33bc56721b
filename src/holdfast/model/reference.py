"""What a model remembers of its training rows, to compare new ones with. It keeps no row."""

from dataclasses import dataclass, field

import numpy as np

from holdfast.model.conformal import Distance
from holdfast.model.ensemble import Adjustment


@dataclass(frozen=True)
class Variation:
    """The most that one of training's own sites or periods differed from the rest, in a column."""

    # In a share of the rows: up to some value or of some category; and of the blanks.
    gap: float = 0.0
    blank_gap: float = 0.0
    # The largest share of one value, and of values that lay outside the rest's.
    commonest: float = 0.0
    unseen: float = 0.0
    # The log of the factor between the sizes of their numbers.
    log_factor: float = 0.0


@dataclass(frozen=True, eq=False)
class Profile:
    """One column's distribution. Of text and images, only the blanks are counted."""

    name: str
    blank: float
    # For numbers and dates, quantiles with the least and the greatest value. Otherwise empty.
    points: np.ndarray
    # Shares of the filled rows: below and up to each point in turn; or else of each category, and
    # last of the values that have no feature.
    shares: np.ndarray
    variation: Variation = Variation()
    # By "subject" and "day": the correlation of two rows that share one.
    likeness: dict[str, float] = field(default_factory=dict)
    # Of a date, the hour of the day, if that varied.
    hour: "Profile | None" = None


@dataclass(frozen=True)
class TimeColumn:
    """The column that divides rows into periods."""

    name: str
    # That of its dates. None for numbers.
    format: str | None
    # Whether the environment's values follow one another, and so are the periods.
    is_cut_by_env: bool = False


@dataclass(frozen=True, eq=False)
class Correlations:
    """Between the ranks of some columns: the weakest at any of training's sites or periods."""

    names: list[str]
    matrix: np.ndarray


@dataclass(frozen=True, eq=False)
class Moments:
    """The means, in each cell, of some scaled features and of their products with a score.

    A reversed tie can leave every mean as it was, but not those products.
    """

    features: np.ndarray
    # The score is along this direction from the centre, that in which the classes differ most.
    centre: np.ndarray
    direction: np.ndarray
    # [cells, statistics], and each one's variance over all rows.
    means: np.ndarray
    variances: np.ndarray
    rows: np.ndarray
    # How many independent ones they are worth.
    freedom: float


@dataclass(frozen=True, eq=False)
class CellModel:
    """A cell is a class with one of the `values` of the attributes, or else just a class."""

    attributes: list[str]
    values: list[str]
    # From the ensemble's outputs to the cells, calibrated on held-out rows with these shares.
    calibration: Adjustment
    shares: np.ndarray
    moments: Moments


@dataclass(frozen=True)
class Backtest:
    """A held-out site or period, or all held-out rows where none are declared."""

    rows: int
    # The accuracy that its probabilities promised, and that which it had.
    claimed: float
    accuracy: float


@dataclass(frozen=True, eq=False)
class Familiar:
    """What a column of texts or images was like."""

    name: str
    # Only an embedding has one.
    distance: Distance | None
    # One held-out row in twenty was stranger than this.
    limit: float


@dataclass(frozen=True)
class Rehearsal:
    """What a method of adapting without labels did to the accuracy of held-out rows."""

    method: str
    # The mean gain, the least at any site, and the least with the classes' shares skewed.
    gain: float
    least: float
    least_if_skewed: float
    sites: int


@dataclass(frozen=True, eq=False)
class Reference:
    # How many training rows were sampled for it.
    rows: int
    profiles: list[Profile]
    correlations: Correlations
    # How far a held-out row's scores lay from the mean of all. It is the unit of an effect.
    spread: float
    # On held-out rows, the share that was given each class; or the mean prediction.
    predicted: list[float]
    # Only classes have these.
    cells: CellModel | None
    backtests: list[Backtest]
    familiar: list[Familiar] = field(default_factory=list)
    rehearsals: list[Rehearsal] = field(default_factory=list)
    time: TimeColumn | None = None
    # By "subject" and "day": how many rows one had.
    repeats: dict[str, float] = field(default_factory=dict)
