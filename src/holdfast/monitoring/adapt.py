"""`adapt`: use the labels that the new rows have, and else their shares."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.base.groups import MISSING, combine
from holdfast.errors import HoldfastError, listing, quietly, warn
from holdfast.features.pretrained.embedding import Runner
from holdfast.metrics.groups import index_groups
from holdfast.metrics.labels import Classes
from holdfast.model.model import Model, Reader
from holdfast.monitoring.cells import ScoredInputs
from holdfast.monitoring.check import require_reference
from holdfast.monitoring.labelled import FEWEST_LABELS, Finding, Labelled, adapt_to_labels
from holdfast.monitoring.new_rows import NewRows
from holdfast.monitoring.unlabelled import adapt_without_labels
from holdfast.tables.cells import factorize
from holdfast.tables.inputs import Table, respell, take_rows

_MOST_LABELS = 5000


def adapt(
    model: Model,
    table: Table,
    labels: pd.Series | None,
    reader_of: Callable[[Table], Reader],
    runner: Runner,
    keeps_shape: bool,
) -> Finding:
    """A blank among the `labels` is a row without one.

    A user's estimator `keeps_shape`: it may be monotone, so it gets no new slopes.
    """
    known = np.empty(0, int) if labels is None else _with_labels(model, labels)
    if len(known) < FEWEST_LABELS:
        if len(known):
            warn(f"Only {len(known)} rows have labels. It takes {FEWEST_LABELS} to use any.")
        require_reference(model, "adapt without labels")
        return _without_labels(model, table, runner)
    assert labels is not None
    shares = _without_labels(model, table, runner).repair if model.outcome.reference else None
    if len(known) > _MOST_LABELS:
        warn(
            f"adapt uses {_MOST_LABELS} of the {len(known)} labels. With so many, add the rows to "
            "the training table and fit again."
        )
        known = np.sort(np.random.default_rng(0).permutation(known)[:_MOST_LABELS])
    taken = take_rows(table, known)
    labelled = _labelled(model, taken, labels.iloc[known], reader_of(taken))
    return adapt_to_labels(model, labelled, len(labels), shares, keeps_shape)


def _with_labels(model: Model, labels: pd.Series) -> np.ndarray:
    """The rows whose label is one that the model can give."""
    filled = np.flatnonzero(factorize(labels)[0] != MISSING)
    if not (len(filled) and isinstance(kind := model.label_kind, Classes)):
        return filled
    # Its warning speaks of scoring.
    with quietly():
        codes, (_, names) = kind.read(labels.iloc[filled])
    if unseen := names[len(kind.labels) :]:
        warn(
            f"The labels {listing(unseen)} are not among the model's classes, and their rows count "
            "as unlabelled. To learn a new class, fit again."
        )
    return filled[codes < len(kind.labels)]


def _without_labels(model: Model, table: Table, runner: Runner) -> Finding:
    new = NewRows.of(model, table, runner)
    for refusal in new.refusals.values():
        raise HoldfastError(refusal)
    return adapt_without_labels(new)


def _labelled(model: Model, table: Table, labels: pd.Series, read: Reader) -> Labelled:
    chosen = model.outcome.chosen
    chunks = [
        ScoredInputs.of(chosen, v.map(lambda matrix: matrix.astype(float)))
        for v in read(chosen.state)
    ]
    outputs, features = zip(*chunks, strict=True)
    stacked = (
        sparse.vstack(features, "csr") if sparse.issparse(features[0]) else np.vstack(features)
    )
    rows = ScoredInputs(np.vstack(outputs), stacked)
    truth, by_label = model.label_kind.read(labels)
    grouping = {model.graph.label: by_label}
    if isinstance(table, pd.DataFrame):
        table = respell(table, model.graph.attributes)
        nuisances = [
            g for g in model.nuisances if g.name in model.graph.attributes and g.name in table
        ]
        grouping |= {nuisance.name: nuisance.encode(table[nuisance.name]) for nuisance in nuisances}
    current = chosen.repair.adjustment.applied(*rows) if chosen.repair else rows.outputs
    values = [codes - MISSING for codes, _ in [*grouping.values()][1:]]
    attributes = combine(values, len(truth)) if values else None
    return Labelled(rows, current, truth, index_groups(grouping, len(truth))[0], attributes)
