"""A balancing plan's weights on the rows at hand, whatever kind its attributes are of.

No row's own label takes part in its estimate. Otherwise a rare row would explain itself away, and
get too little weight.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from holdfast.base.groups import MISSING, Codes, Floats, combine, count, renumber, sizes
from holdfast.causal.balancing import BalancingPlan, untied
from holdfast.causal.graph import CausalGraph

_FOLDS = 5
_MOST_ROWS = 20_000
_PIECES, _PIECES_IN_PAIRS = 24, 4
_MOST_CURVES, _MOST_DENSE_COLUMNS = 20, 100
_C_VALUES = (0.03, 0.3, 3.0)
_PRIOR_ROWS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_LEAST_KINDS = 6

_FEW_VALUES = 20
_VALUES_FOR_A_CLASS = 4
# With more of the balanced distribution than this in cells with data, counting is the more exact.
_FULL_COVERAGE = 0.95
_HEAVIEST = 8.0
_MOST_VALUES_BY_LABEL = 50


def smooth_shares(y: Codes, group: Codes, ranks: Sequence[Floats], weights: Floats) -> Floats:
    """P(class | a row's group and ranks), [rows, classes], each from the other folds' rows.

    The log-odds are piecewise linear, and held-out loss decides how much they may bend.
    """
    from sklearn.linear_model import LogisticRegression

    design, prior = _design(renumber(group), ranks), np.bincount(y, weights) / weights.sum()
    # Ramps have no zeros, and a dense product is several times quicker.
    design = design.toarray() if design.shape[1] <= _MOST_DENSE_COLUMNS else design
    order = np.random.default_rng(0).permutation(len(y))
    fold = np.argsort(order[np.argsort(y[order], kind="stable")]) % _FOLDS
    shares = np.zeros((len(_C_VALUES), len(y), len(prior)), dtype=np.float32)
    for number in range(min(_FOLDS, len(y))):
        train, held_out = order[fold[order] != number][:_MOST_ROWS], np.flatnonzero(fold == number)
        model = LogisticRegression(warm_start=True, max_iter=1000, tol=1e-3)
        for found, c in zip(shares, _C_VALUES, strict=True):
            if count(y[train]) > 1:
                model.set_params(C=c).fit(design[train], y[train], weights[train])
                found[np.ix_(held_out, model.classes_)] = model.predict_proba(design[held_out])
    # No class is ever ruled out, so that no single row can outweigh all others.
    doubt = min(10 / len(y) ** 0.75, 0.5)
    return _likeliest((1 - doubt) * shares + doubt * prior, y, weights)


def merge_by_tie(value: Codes, y: Codes, pool: Codes) -> Codes:
    """A few kinds in place of many values. Those of a kind go with the classes alike."""
    from sklearn.cluster import KMeans

    cell = combine([value, pool, y], len(y))
    known = np.flatnonzero(cell != MISSING)
    # All rows of a cell have the same other rows, so one stands for them.
    _, first, rows = np.unique(cell[known], return_index=True, return_counts=True)
    value, pool, y = (renumber(codes[known[first]]) for codes in (value, pool, y))
    shares = np.bincount(y, rows) / rows.sum()
    # A value's shares are drawn towards those of all rows, and in one pool towards the value's.
    for group in (value, combine([value, pool], len(y)))[: 1 + (count(pool) > 1)]:
        counts = np.zeros((group.max() + 1, y.max() + 1))
        np.add.at(counts, (group, y), rows)
        others = counts[group] - np.eye(counts.shape[1])[y]
        total = others.sum(axis=1, keepdims=True)
        guesses = np.array([(others + n * shares) / (total + n) for n in _PRIOR_ROWS])
        shares = _likeliest(guesses, y, rows)
    points = shares**0.5
    kinds = min(max(2 * count(y), _LEAST_KINDS), len(np.unique(points.round(6), axis=0)))
    kind = KMeans(kinds, random_state=0).fit_predict(points, sample_weight=rows)
    return np.append(kind, MISSING)[cell]


def _likeliest(guesses: Floats, y: Codes, rows: np.ndarray) -> Floats:
    return guesses[(rows * np.log(guesses[:, np.arange(len(y)), y])).sum(axis=1).argmax()]


def _design(group: Codes, ranks: Sequence[Floats]) -> sparse.csr_array:
    """Ramps, so that a ridge term asks neighbours to be alike. Each group may bend its own way."""
    one_hot = sparse.csr_array((np.ones(len(group), np.float32), (np.arange(len(group)), group)))
    blocks = [3 * one_hot]
    for rank in ranks:
        blocks += [_ramps(rank, _PIECES), 10 * _ramps(rank, 1)]
        if 1 < one_hot.shape[1] <= _MOST_CURVES:
            ramps = sparse.csr_array(_ramps(rank, _PIECES_IN_PAIRS))
            blocks += [ramps * one_hot[:, [code]] for code in range(one_hot.shape[1])]
    for pair in combinations(ranks, 2):
        first, second = (_ramps(rank, _PIECES_IN_PAIRS) for rank in pair)
        blocks.append((first[:, :, None] * second[:, None]).reshape(len(group), -1))
    return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")


def _ramps(rank: Floats, pieces: int) -> Floats:
    return ((rank[:, None] * pieces - np.arange(pieces)).clip(0, 1) - 0.5).astype(np.float32)


class Balancing(NamedTuple):
    # Factors on the rows' own weights that remove the tie; 0 where a value is blank.
    weights: Floats
    # The tie as logits, [rows, classes]. None where it runs through a confounder.
    offsets: Floats | None

    @property
    def training_weights(self) -> Floats:
        """A row with a blank attribute still trains the model, and counts once."""
        return np.where(self.weights > 0, self.weights, 1.0)


def weigh(
    plan: BalancingPlan,
    label: str,
    codes: Mapping[str, Codes],
    ranks: Mapping[str, Floats],
    row_weights: Floats,
) -> Balancing:
    """An attribute or a label with `ranks` is continuous, and its `codes` are bins.

    Bins are balanced exactly. A smooth estimate then spreads their weight over their rows.
    """
    weights = plan.weights(codes, row_weights)
    offsets = plan.label_offsets(codes, label, row_weights) if plan.given == (label,) else None
    known = weights > 0
    own = row_weights[known]

    def joint(*names: str) -> Codes:
        return renumber(combine([codes[name] for name in names], len(known))[known])

    if not ranks or count(stratum := joint(*plan.given)) < 2:
        return Balancing(weights, offsets)
    cell, rows = joint(*plan.attributes, *plan.given, *plan.within), np.arange(len(stratum))
    smooth, pool = np.ones(len(rows)), joint(*plan.within)
    if continuous := [ranks[name][known] for name in plan.attributes if name in ranks]:
        group = joint(*(name for name in (*plan.attributes, *plan.within) if name not in ranks))
        shares = smooth_shares(stratum, group, continuous, own)
        # Where a class is very rare, its few rows would decide everything. So that part of the
        # attribute's range counts for less, in all classes alike, which brings no tie back.
        say = (_HEAVIEST * shares / shares.mean(axis=0)).min(axis=1).clip(max=1)
        smooth *= say / shares[rows, stratum]
        weights[known] *= _means(say, joint(*plan.attributes, *plan.within), own) / say.mean()
        if offsets is not None and shares.shape[1] == offsets.shape[1]:
            offsets[known] = np.log([share / _means(share, pool, own) for share in shares.T]).T
    value = joint(*plan.attributes)
    if label in ranks and label in plan.given and count(value) <= _MOST_VALUES_BY_LABEL:
        smooth /= smooth_shares(value, pool, [ranks[label][known]], own)[rows, value]
    weights[known] *= smooth / _means(smooth, cell, own)
    return Balancing(weights, offsets)


def merge_sparse(graph: CausalGraph, codes: Mapping[str, Codes]) -> dict[str, Codes]:
    """The codes, with fewer values for each tied attribute that has too many to fill its cells."""
    within = () if graph.env is None else (graph.env,)
    free, merged = untied(graph, within), dict(codes)
    tied = tuple(name for name in graph.attributes if name not in free)
    plan = BalancingPlan(tied, (graph.label,), within)
    for name in sorted(tied, key=lambda name: -count(codes[name])):
        merged[name] = merged_if_sparse(name, plan, merged)
    return merged


def merged_if_sparse(name: str, plan: BalancingPlan, codes: Mapping[str, Codes]) -> Codes:
    """One of the plan's attributes. They are balanced jointly, so it is their cells that count."""
    value, y = codes[name], codes[plan.given[0]]
    few = count(value) <= max(_FEW_VALUES, _VALUES_FOR_A_CLASS * count(y))
    if few or not 0 < plan.coverage(codes) < _FULL_COVERAGE:
        return value
    return merge_by_tie(value, y, combine([codes[env] for env in plan.within], len(y)))


def _means(values: Floats, codes: Codes, weights: Floats) -> Floats:
    """For each row, the mean over those with its code."""
    return sizes(codes, values * weights) / sizes(codes, weights)
