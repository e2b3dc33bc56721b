"""What a table says, before any training, of how its columns go with the label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from holdfast.base.groups import MISSING, Codes, Floats, bin_codes, bin_edges, combine, count, sizes
from holdfast.causal.graph import from_shifts
from holdfast.data.independence import Evidence, change, dependence
from holdfast.data.metadata import Origins
from holdfast.data.preparing import fit_encoder
from holdfast.data.spec import Roles, Spec
from holdfast.data.suspects import Suspect, find_suspects
from holdfast.diagnostics.words import WordTie, word_ties
from holdfast.features.attributes import AttributeEncoder
from holdfast.features.text import count_words
from holdfast.features.views import Matrix
from holdfast.metrics.groups import Grouping, all_groups
from holdfast.metrics.labels import LabelKind, Quantity
from holdfast.tables.cells import factorize, is_numeric
from holdfast.tables.inputs import nuisance_columns, respell
from holdfast.tables.kinds import as_kind, declare_types, inferred_kind
from holdfast.tables.quantities import to_numbers, typed

_FOLDS, _PERIODS = 3, 4

LEVEL = 0.01

_MOST_VALUES = 10
# The test of a change needs a table of values by classes by environments.
_MOST_ENVIRONMENTS, _MOST_CLASSES = 50, 20
_MOST_ROWS_FOR_FEATURES = 5000
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff"}


class Predictability(NamedTuple):
    accuracy: float
    chance: float


def predictability(features: Matrix, value: Codes, y: Codes) -> Predictability | None:
    """Cross-validated logistic regression, with each value weighing the same in each class.

    Otherwise any feature that tells the label would seem to tell a tied attribute.
    """
    cell = combine([y, value], len(y))
    rows = np.flatnonzero((cell != MISSING) & (sizes(cell) >= _FOLDS))
    if count(cell[rows]) == count(y[rows]) or not features.shape[1]:
        return None
    features, value, y, cell = features[rows], value[rows], y[rows], cell[rows]
    values_in_class = np.bincount(y, 1 / sizes(cell))[y]
    weights = sizes(y) / sizes(cell) / values_in_class
    order = np.lexsort((np.random.default_rng(0).random(len(y)), cell))
    fold, right = np.argsort(order) % _FOLDS, np.zeros(len(y))
    for number in range(_FOLDS):
        train, scored = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
        model = LogisticRegression(max_iter=1000, tol=1e-3)
        model.fit(features[train], value[train], weights[train])
        right[scored] = model.predict(features[scored]) == value[scored]
    accuracy, chance = np.average([right, 1 / values_in_class], axis=1, weights=weights)
    return Predictability(float(accuracy), float(chance))


@dataclass(frozen=True)
class ColumnTie:
    column: str
    # To the label, within environments.
    tie: Evidence
    # Between environments. None without two of them.
    change: Evidence | None
    # For a column and a label of two values each: how often they go together, by environment.
    agreement: dict[str, float] | None
    # Between periods. None without a time.
    over_time: Evidence | None = None


@dataclass(frozen=True)
class Audit:
    label: str
    env: str | None
    rows: int
    regression: bool
    # Those whose tie changes most come first, then those with the strongest tie.
    columns: list[ColumnTie]
    attributes: dict[str, Predictability | None]
    # Rows by the label, the attributes and the environment. Empty cells are there too, with 0.
    groups: pd.Series
    empty_cells: int
    suspects: list[Suspect]
    # With the prose that was found.
    roles: Roles
    # Columns that look like image paths, but were not named so.
    paths: list[str]
    # The kind of each feature.
    kinds: dict[str, str]
    # Of each column of prose: those whose tie changes, then those with the strongest tie.
    words: list[WordTie]

    def is_tied(self, name: str) -> bool | None:
        """None where the rows cannot tell."""
        return beyond_chance(next(c for c in self.columns if c.column == name).tie)


def beyond_chance(evidence: Evidence | None) -> bool | None:
    return evidence.p_value < LEVEL if evidence and evidence.tested else None


def audit(
    table: pd.DataFrame,
    labels: pd.Series,
    attributes: Sequence[str],
    env: str | None,
    roles: Roles,
    **options: Any,
) -> Audit:
    """`options` are those of a `Spec` that say how the label and the features are read."""
    label = str(labels.name)
    graph = from_shifts(dict.fromkeys(attributes, "selected"), label=label, env=env)
    table = respell(table, [*graph.nuisances, *roles.names])
    spec = Spec(graph=graph, **options)
    table = declare_types(table, spec.types, [label])
    nuisances = nuisance_columns(graph, table, None, None, origins=roles.origins)
    nuisances = {name: as_kind(column, spec.types.get(name)) for name, column in nuisances.items()}
    times = Origins.read(roles, nuisances).time
    label_kind: type[LabelKind] = spec.label_kind
    kind, values = label_kind.fit(labels)
    y, shown = kind.strata(values), kind.read(labels)[1]
    coded = {
        name: AttributeEncoder.fit(nuisances[name], name != env, y).encode(nuisances[name])
        for name in graph.nuisances
    }
    features = roles.features(table, graph) if len(table.columns) > len(nuisances) else []
    unnamed = [name for name in features if name not in roles.names]
    kinds = {
        name: spec.types.get(name) or inferred_kind(table[name])
        for name in features
        if name not in (*roles.text, *roles.image)
    }
    worded = [name for name in unnamed if kinds[name] == "category" and name not in spec.types]
    paths = [name for name in worded if _holds_paths(table[name])]
    prose = [name for name in worded if name not in paths and _holds_prose(table[name])]
    kinds |= dict.fromkeys([*roles.text, *prose], "text") | dict.fromkeys(
        [*roles.image, *paths], "image"
    )
    plain = [name for name in unnamed if name not in paths + prose]
    suspects = list(find_suspects(table, plain, y, roles))
    unread = [*paths, *(s.column for s in suspects if s.kind in ("identifier", "subject"))]
    unread = [name for name in unread if name not in roles.drop]
    tested = {name: _coarse(table[name], kinds[name]) for name in plain if name not in unread}
    tested |= {name: coded[name][0] for name in graph.attributes}
    ties = [_tie(name, codes, y, coded.get(env or "")) for name, codes in tested.items()]
    if times is not None and count(period := period_codes(times)) > 1:
        ties = [replace(c, over_time=_change(tested[c.column], y, period)) for c in ties]
    ties.sort(key=_importance, reverse=True)

    roles = replace(roles, text=(*roles.text, *prose))
    told: dict[str, Predictability | None] = dict.fromkeys(graph.attributes)
    if told and set(features) - set(unread):
        rows = np.sort(np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS_FOR_FEATURES])
        sample = table.iloc[rows].drop(columns=unread)
        matrix = fit_encoder(sample, replace(spec, roles=roles)).views(sample)["scaled"].matrix
        told = {
            name: predictability(matrix, _commonest(tested[name])[rows], y[rows]) for name in told
        }
    grouping: Grouping = {label: shown, **coded}
    groups, empty = all_groups(grouping)
    return Audit(
        label,
        env,
        len(y),
        isinstance(kind, Quantity),
        ties,
        told,
        groups,
        empty,
        suspects,
        roles,
        paths,
        dict(sorted(kinds.items())),
        [tie for name in roles.text for tie in word_ties(table[name], shown, coded.get(env or ""))],
    )


def _importance(c: ColumnTie) -> tuple[float, float]:
    changes = [own.strength for own in (c.change, c.over_time) if own and beyond_chance(own)]
    return max(changes, default=0), c.tie.strength


def period_codes(times: Floats) -> Codes:
    known = np.isfinite(times)
    return np.where(known, bin_codes(times, bin_edges(times[known], _PERIODS)), MISSING)


def _tie(name: str, value: Codes, y: Codes, env: tuple[Codes, list[str]] | None) -> ColumnTie:
    if env is None or count(env[0]) < 2:
        return ColumnTie(name, dependence(value, y), None, None)
    pool, names = env
    agreement = None
    if count(value) == count(y) == 2:
        known = (value != MISSING) & (pool != MISSING)
        same = pd.Series((value == value.max()) == y)[known]
        # Both classes count alike, so that a share says nothing of how common they are.
        shares = same.groupby([pool[known], y[known]]).mean().unstack().dropna().mean(axis=1)
        shares = shares if shares.mean() >= 0.5 else 1 - shares
        agreement = {names[code]: share for code, share in shares.items()}
    return ColumnTie(name, dependence(value, y, [pool]), _change(value, y, pool), agreement)


def tie_change(column: pd.Series, kind: str, y: Codes, env: Codes) -> Evidence:
    """Whether a column of numbers or categories goes with the label alike in all environments."""
    return _change(_coarse(column, kind), y, env)


def _change(value: Codes, y: Codes, env: Codes) -> Evidence:
    few = _commonest(value), _commonest(y, _MOST_CLASSES), _commonest(env, _MOST_ENVIRONMENTS)
    return change(*few)


def _coarse(column: pd.Series, kind: str) -> Codes:
    column = typed(column)
    if kind == "number":
        numbers = to_numbers(column)
        known = numbers[~np.isnan(numbers)]
        if len(np.unique(known)) > _MOST_VALUES:
            return AttributeEncoder("", bin_edges(known, 5)).encode(column)[0]
    return _commonest(factorize(column)[0])


def _commonest(codes: Codes, most: int = _MOST_VALUES) -> Codes:
    """The other values become one. Cells of a row or two would spoil the tests."""
    rows = np.bincount(codes[codes != MISSING])
    if len(rows) <= most:
        return codes
    place = np.argsort(np.argsort(-rows, kind="stable")).clip(max=most - 1)
    return np.where(codes == MISSING, MISSING, place[codes])


def _texts(column: pd.Series) -> list[str]:
    return [] if is_numeric(column) else factorize(column.head(200))[1]


def _holds_paths(column: pd.Series) -> bool:
    texts = _texts(column)
    return bool(texts) and all(PurePath(text).suffix.lower() in _IMAGE_SUFFIXES for text in texts)


def _holds_prose(column: pd.Series) -> bool:
    texts = _texts(column)
    varied = len(texts) > min(len(column), 200) / 2
    return varied and bool(np.median(list(map(count_words, texts))) >= 3)
