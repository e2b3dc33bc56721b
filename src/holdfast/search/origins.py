"""Finding a subject, a time or near copies that the user did not declare.

Each lets a model recognise held-out rows, and so flatters validation. A quick forest is scored on
the folds that the declarations give, and on careful ones. Those are used if it does clearly worse.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neighbors import NearestNeighbors

from holdfast.base.groups import (
    MISSING,
    Codes,
    Floats,
    combine,
    count,
    is_grouped,
    rank_of,
    renumber,
    sizes,
)
from holdfast.data.data import Data
from holdfast.data.metadata import Origins, read_time
from holdfast.data.spec import Roles
from holdfast.data.suspects import BIRTH_NAME, MOMENT_NAME, TIME_NAME, is_repeated_id
from holdfast.errors import HoldfastError, quietly, warn
from holdfast.features.encoding import TableEncoder
from holdfast.features.views import Matrix
from holdfast.search.splits import (
    Split,
    can_spare_a_site,
    forward_splits,
    kept_apart,
    leave_out_splits,
)
from holdfast.tables.cells import distinct, factorize, is_numeric
from holdfast.tables.dates import date_format
from holdfast.tables.quantities import typed

_FEWEST_PERIODS, _FEWEST_UNNAMED = 4, 20
_FEWEST_ROWS, _MOST_ROWS, _MOST_VALUES = 40, 3000, 300_000
_MOST_TARGETS, _FOLDS, _BLOCKS, _SAMPLES = 10, 3, 12, 3
_TREES, _FEW_TREES = 20, 4
_FEWEST_SUBJECTS, _LARGEST_SUBJECT, _LEAST_ROWS_SAMPLED, _MOST_TRIED = 10, 0.25, 8, 3
# A category with so many values, and so few rows for each, is hardly told from an id.
_VALUES_OF_AN_ID, _ROWS_OF_AN_ID = 30, 30
# Shares of the label's variance: what related rows must have in common to be tried, and what the
# careful folds must cost, by so many standard errors.
_LEAST_SHARED, _LEAST_COST, _ERRORS = 0.05, 0.1, 2.0
# A row's near copies are this many times closer than its next neighbour.
_GAP, _NEIGHBOURS = 1.5, 40
_MANY_PATTERNS, _FEW_ALONE = 200, 0.02
_DIMENSIONS, _ROWS_QUERIED, _MOST_COMPARED = 64, 1000, 100_000


class Found(NamedTuple):
    origins: Origins
    roles: Roles


def find_origins(data: Data) -> Found:
    """The declared ones, with those that the rows show."""
    found = Found(data.metadata.origins, data.spec.roles)
    if len(data) < _FEWEST_ROWS or not data.has_features or data.has_masks:
        return found
    probe = _Probe(data)
    if found.origins.subject is None:
        found = _with_subject(probe, found)
    if found.origins.time is None:
        found = _with_time(probe, found)
    if found.origins.subject is None and not set(found.roles.keep) - {*found.roles.origins}:
        found = _with_near_copies(probe, found)
    return found


def _with_subject(probe: "_Probe", found: Found) -> Found:
    ranked = sorted(probe.subjects(), key=lambda entry: -probe.shared(entry[1]))
    ranked = [entry for entry in ranked if probe.shared(entry[1]) > _LEAST_SHARED]
    # The same clinics need not mean the same patients, who then have more in common.
    kept = [probe.shared(codes) + _LEAST_COST for name, codes in ranked if name in found.roles.keep]
    ranked = [entry for entry in ranked if probe.shared(entry[1]) > max(kept, default=0)]
    for name, codes in ranked[:_MOST_TRIED]:
        careful, column = found.origins._replace(subject=codes), probe.columns[name]
        is_id = count(codes) >= max(_VALUES_OF_AN_ID, len(codes) / _ROWS_OF_AN_ID)
        is_id |= is_repeated_id(column, np.empty(0))
        if not is_id and count(codes) < _FEWEST_UNNAMED:
            continue
        if roles := probe.roles_if_flattering(found, careful, name, is_id):
            warn(
                f"Rows with one value of {name!r} give each other's labels away, so it is taken "
                f"for the subject{_and_no_feature(name, roles)}: each is kept in one fold, and the "
                f"estimate is for new ones. If the same ones will come again, pass --keep {name}."
            )
            return Found(careful, replace(roles, subject=name))

    return found


def _with_time(probe: "_Probe", found: Found) -> Found:
    times = [*probe.times()]
    if any(name in probe.data.spec.roles.keep for name, _, _ in times):
        return found
    for name, time, is_date in times[:_MOST_TRIED]:
        careful = found.origins._replace(time=time)
        roles, why = None, f"Models do clearly worse on rows that come later by {name!r}"
        if is_date and probe.has_periods(time):
            roles, why = found.roles, f"The environments are periods of {name!r}"
        elif probe.shared(_runs(time)) > _LEAST_SHARED:
            roles = probe.roles_if_flattering(found, careful, name, is_date)
        if roles:
            warn(
                f"{why}, so it is taken for the time{_and_no_feature(name, roles)}: validation "
                "is forward-chaining, and the estimate is for later rows. If new rows will come "
                f"from the same period, pass --keep {name}."
            )
            return Found(careful, replace(roles, time=name))
    return found


def _with_near_copies(probe: "_Probe", found: Found) -> Found:
    copies = probe.noisy_copies()
    careful = found.origins._replace(subject=probe.near_copies() if copies is None else copies)
    if careful.subject is None or not probe.flatters(found.origins, careful):
        return found
    warn(
        f"The {len(probe.data)} rows are near copies of {count(careful.subject)}. Each is kept in "
        "one fold with its copies, so the estimate is for rows unlike any in training. If new rows "
        "will be as near, name any feature with --keep."
    )
    return Found(careful, found.roles)


def _and_no_feature(name: str, roles: Roles) -> str:
    return "" if name in roles.keep else ", and is no feature"


def _runs(time: Floats) -> Codes:
    """A few rows in each, in the order of time."""
    return np.argsort(np.argsort(time, kind="stable")) // _LEAST_ROWS_SAMPLED


@dataclass(frozen=True)
class _Probe:
    data: Data

    @cached_property
    def _targets(self) -> Floats:
        """[rows, targets], with a variance of 1 in all, so that a loss is a share of it."""
        data, y = self.data, self.data.coded.y
        targets = y[:, None] == np.argsort(-np.bincount(y))[:_MOST_TARGETS]
        if len(data.prior) == 1:
            targets = rank_of(data.metadata.label)[:, None]
        centred = targets - targets.mean(axis=0)
        return centred / max(centred.var(axis=0).sum(), 1e-12) ** 0.5

    @cached_property
    def columns(self) -> dict[str, pd.Series]:
        """Dropped ones and the index too, since dropping an id keeps none of its rows together."""
        table, spec, found = self.data.inputs, self.data.spec, {}
        if not isinstance(table, pd.DataFrame):
            return {}
        declared = {*spec.graph.nuisances, *spec.roles.origins, *spec.roles.text, *spec.roles.image}
        levels = map(table.index.get_level_values, range(table.index.nlevels))
        indexed = [
            pd.Series(level, name=str(level.name or "index"))
            for level in levels
            if isinstance(level, pd.DatetimeIndex) or (level.name and level.has_duplicates)
        ]
        for column in (*indexed, *(table[name] for name in sorted(table.columns))):
            # A dropped column may hold anything.
            with suppress(HoldfastError):
                distinct(column)
                found[column.name] = typed(column)
        return {name: column for name, column in found.items() if name not in declared}

    def subjects(self) -> Iterator[tuple[str, Codes]]:
        for column in self.columns.values():
            if _has_fractions(column):
                continue
            codes = distinct(column)[0] if is_numeric(column) else factorize(column)[0]
            blank = codes == MISSING
            is_spread = not blank.all() and sizes(codes)[~blank].max() <= _LARGEST_SUBJECT * len(
                codes
            )
            if (
                _FEWEST_SUBJECTS <= count(codes) < 0.9 * len(codes)
                and is_spread
                and not _is_date(column)
            ):
                yield str(column.name), np.where(blank, codes.max() + blank.cumsum(), codes)

    def times(self) -> Iterator[tuple[str, Floats, bool]]:
        """With whether it is plainly a time, and not only numbers by which the rows are sorted."""
        for column in self.columns.values():
            name, is_date = str(column.name), _is_date(column)
            is_sorted = is_numeric(column) and (
                column.is_monotonic_increasing or column.is_monotonic_decreasing
            )
            is_named = is_numeric(column) and bool(TIME_NAME.search(name))
            is_moment = is_named and MOMENT_NAME.fullmatch(name.strip())
            if (is_date or is_sorted or is_moment) and not BIRTH_NAME.search(name):
                with quietly(), suppress(HoldfastError):
                    time = read_time(column)
                    y = self.data.coded.y[np.argsort(time, kind="stable")]
                    # A table that is sorted by its label has no order in time.
                    if not is_grouped(y) and len(np.unique(time)) > 3:
                        yield name, time, is_date or (is_sorted and is_named)

    def shared(self, unit: Codes) -> float:
        """The share of the label's variance that rows of one unit have in common."""
        others = np.column_stack([sizes(unit, own) - own for own in self._targets.T])
        return float(((self._targets * others).sum(axis=1) / (sizes(unit) - 1).clip(min=1)).mean())

    def has_periods(self, time: Floats) -> bool:
        """Whether the environments follow one another."""
        if (env := self.data.spec.graph.env) is None:
            return False
        codes = self.data.coded.codes[env]
        return count(codes) >= _FEWEST_PERIODS and is_grouped(codes[np.lexsort((codes, time))])

    def noisy_copies(self) -> Codes | None:
        """A code for each row, where rows seem repeated with noise in their fractional columns.

        The other columns then form many patterns, of which hardly any occurs once. Rows that were
        drawn one by one leave many such.
        """
        columns = [own for name, own in self.columns.items() if name in self.data.encoder.names]
        discrete = [distinct(own)[0] - MISSING for own in columns if not _has_fractions(own)]
        if not 1 < len(discrete) < len(columns):
            return None
        rows = np.bincount(codes := combine(discrete, len(self.data)))
        return codes if len(rows) >= _MANY_PATTERNS and (rows == 1).mean() < _FEW_ALONE else None

    def near_copies(self) -> Codes | None:
        """A code for each row, where a sample of them shares its label with near copies."""
        matrix, rng = self._measured, np.random.default_rng(0)
        if matrix.shape[1] < 3 or len(self.data) > _MOST_COMPARED:
            return None
        if sparse.issparse(matrix) or matrix.shape[1] > _DIMENSIONS:
            matrix = matrix @ rng.standard_normal((matrix.shape[1], _DIMENSIONS), np.float32)
        points, first, pattern = np.unique(matrix, return_index=True, return_inverse=True, axis=0)
        if len(points) <= _NEIGHBOURS:
            return None
        index = NearestNeighbors(n_neighbors=_NEIGHBOURS, algorithm="brute").fit(points)

        def nearest(rows: Codes) -> tuple[Codes, Codes]:
            """Each row's neighbours, and how many of them lie before a gap."""
            distances, places = (own[:, 1:] for own in index.kneighbors(points[rows]))
            gaps = distances[:, 1:] / distances[:, :-1].clip(min=1e-9)
            return places, (gaps.argmax(axis=1) + 1) * (gaps.max(axis=1) > _GAP)

        queried, targets = rng.permutation(len(points))[:_ROWS_QUERIED], self._targets[first]
        places, copies = nearest(queried)
        gained = targets[places[:, 0]] - targets[places[np.arange(len(queried)), copies]]
        if (targets[queried] * gained).sum(axis=1).mean() < _LEAST_COST:
            return None
        places, copies = nearest(np.arange(len(points)))
        rows, ranks = np.nonzero(np.arange(places.shape[1]) < copies[:, None])
        links = sparse.coo_array((ranks + 1, (rows, places[rows, ranks])), (len(points),) * 2)
        # Only mutual links, so that chance does not chain originals together.
        codes = connected_components(links.tocsr().multiply(links.T.tocsr()))[1][pattern.ravel()]
        return codes.astype(np.int64) if count(codes) >= _FEWEST_SUBJECTS else None

    @property
    def _measured(self) -> Matrix:
        """The basic features, but for those of categories, whose rows are alike by design."""
        encoder, (matrix, width) = self.data.encoder, self.data.views["scaled"]
        if not isinstance(encoder, TableEncoder):
            return matrix[:, :width]
        return matrix[:, encoder.basic_places("number", "date", "text", "image")]

    def roles_if_flattering(
        self, found: Found, careful: Origins, name: str, is_plain: bool
    ) -> Roles | None:
        """A column that `is_plain` looks like an id or a date. Any other may be an honest feature.

        So it takes both the looks, and other columns that flatter as well, to stop being one.
        """
        if not self.flatters(found.origins, careful):
            return None
        if name not in self.data.encoder.names:
            return found.roles
        through_others = self.flatters(found.origins, careful, without=name)
        if is_plain and through_others:
            return found.roles
        kept = replace(found.roles, keep=(*found.roles.keep, name))
        return kept if is_plain or through_others else None

    def flatters(self, usual: Origins, careful: Origins, without: str | None = None) -> bool:
        """On each of a few samples, since a forest on few rows may lose once by chance."""
        encoder, matrix = self.data.encoder, self.data.views["raw"].matrix
        if without is not None and isinstance(encoder, TableEncoder):
            owners = encoder.plan.owners("raw")
            matrix = matrix[:, np.flatnonzero(owners != encoder.names.index(without))]
        rngs = map(np.random.default_rng, range(_SAMPLES))
        costs = (self._costs(matrix, usual, careful, without is not None, rng) for rng in rngs)
        return matrix.shape[1] > 0 and all(costs)

    def _costs(
        self, matrix: Matrix, usual: Origins, careful: Origins, net: bool, rng: np.random.Generator
    ) -> bool:
        """For the `net` cost each fold is told its level, which any telling column moves."""
        is_of_time = careful.time is not usual.time
        unit = np.arange(len(self.data)) if careful.subject is None else careful.subject
        most = int(np.clip(_MOST_VALUES // matrix.shape[1], _MOST_ROWS // 3, _MOST_ROWS))
        rows = _whole_units(unit := rng.permutation(unit.max() + 1)[unit], most, rng)
        careful = careful if careful.subject is None else careful._replace(subject=unit)
        features = matrix[rows].astype(np.float32) if sparse.issparse(matrix) else matrix[rows]
        before, after = (self._splits(rows, own.take(rows), rng) for own in (usual, careful))
        if not (before and after):
            return False
        # Both learn from as many rows, so that only which rows they are makes a difference.
        size = int(np.mean([len(split.train) for split in after]))
        before = [split._replace(train=rng.permutation(split.train)[:size]) for split in before]
        losses = partial(self._losses, features, self._targets[rows], net)
        # On many rows, a few trees show when the cost is nowhere near enough.
        for trees in (_FEW_TREES, _TREES)[len(rows) < _MOST_ROWS // 3 :]:
            scored = ~np.isnan(cost := losses(after, trees) - losses(before, trees))
            if scored.sum() < _FEWEST_SUBJECTS or cost[scored].mean() < _LEAST_COST / 2:
                return False
        unit = unit[rows][scored]
        if is_of_time and careful.time is not None:
            unit = (_BLOCKS * rank_of(careful.time[rows][scored])).astype(int)
        mean = cost[scored].mean()
        error = np.linalg.norm(np.bincount(renumber(unit), cost[scored] - mean)) / scored.sum()
        return bool(mean > max(_LEAST_COST, _ERRORS * error))

    @staticmethod
    def _losses(
        features: Matrix, targets: Floats, net: bool, splits: list[Split], trees: int
    ) -> Floats:
        """NaN for a row that no fold holds out."""
        losses = np.full(len(targets), np.nan)
        if sparse.issparse(features):
            features.data = np.nan_to_num(features.data)
        else:
            features = np.nan_to_num(features.clip(-1e30, 1e30))
        share = "sqrt" if features.shape[1] > _DIMENSIONS else 0.7
        for train, out in splits:
            forest = ExtraTreesRegressor(
                trees, min_samples_leaf=2, max_features=share, random_state=0
            )
            forest.fit(features[train], targets[train].squeeze())
            predicted = forest.predict(features[out]).reshape(len(out), -1)
            if net:
                predicted += (targets[out] - predicted).mean(axis=0)
            losses[out] = np.square(predicted - targets[out]).sum(axis=1)
        return losses

    def _splits(self, rows: Codes, origins: Origins, rng: np.random.Generator) -> list[Split]:
        coded, env, splits = self.data.coded, self.data.spec.graph.env, None
        y = coded.y[rows]
        if origins.time is not None:
            splits = forward_splits(y, origins.time, rng) if np.isfinite(origins.time).any() else []
        elif env is not None and (not coded.plan.attributes or can_spare_a_site(coded.codes[env])):
            splits = leave_out_splits(y, coded.codes[env][rows], rng, len(self.data.prior) > 1)
        if splits is not None:
            return splits if origins.subject is None else kept_apart(splits, y, origins.subject)
        unit = renumber(np.arange(len(rows)) if origins.subject is None else origins.subject)
        fold = (rng.permutation(unit.max() + 1) % _FOLDS)[unit]
        parts = [fold == number for number in np.unique(fold)]
        return [Split(np.flatnonzero(~p), np.flatnonzero(p)) for p in parts if (~p).sum() > 1]


def _has_fractions(column: pd.Series) -> bool:
    return is_numeric(column) and bool((column.to_numpy(float, na_value=0) % 1).any())


def _is_date(column: pd.Series) -> bool:
    """Also as numbers like 20240131, or as seconds or milliseconds since 1970."""
    if is_numeric(column):
        numbers = column.dropna().to_numpy(float)
        month, day = numbers // 100 % 100, numbers % 100
        are_days = (abs(numbers - 2e7) < 1e6) & (abs(month - 6.5) < 6) & (abs(day - 16) < 16)
        are_seconds = ((abs(numbers / unit - 1.6e9) < 7e8).all() for unit in (1, 1000))
        return len(numbers) > 0 and (bool(are_days.all()) or any(are_seconds))
    with suppress(HoldfastError):
        return date_format(column) is not None
    return False


def _whole_units(unit: Codes, most: int, rng: np.random.Generator) -> Codes:
    """A sample of rows that has several of each unit in it."""
    rows = rng.permutation(len(unit))
    rank = pd.Series(unit[rows]).groupby(unit[rows]).cumcount().to_numpy()
    rows = rows[rank < max(most // count(unit), _LEAST_ROWS_SAMPLED)]
    return np.sort(rows[np.argsort(unit[rows], kind="stable")[:most]])
