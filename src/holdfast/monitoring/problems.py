"""The columns that have changed, ranked by what each does to the predictions.

Tests alone would fire on any large table. So a changed column is given training's distribution
again, and counts only if that moves the predictions. Drift counts only beyond that between
training's own sites and periods.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from holdfast.base.groups import Floats
from holdfast.errors import listing, quietly
from holdfast.features.category_column import CategoryColumn
from holdfast.features.date_column import HOUR, DateColumn
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.number_column import NumberColumn
from holdfast.features.text import TextColumn
from holdfast.features.views import Views
from holdfast.metrics.labels import Classes, Predictions
from holdfast.model.model import Model
from holdfast.model.reference import Profile
from holdfast.monitoring.diagnosis import (
    DRIFT,
    RELATION,
    SWAPPED,
    UNIT,
    Cause,
    ChangedColumn,
    diagnose,
    diagnose_clock,
    diagnose_items,
    find_swaps,
)
from holdfast.monitoring.new_rows import NewRows
from holdfast.monitoring.profiles import Gap, as_read, broken_relations, gap, restored
from holdfast.monitoring.reference import distance
from holdfast.monitoring.shares import NewShares
from holdfast.monitoring.variation import design_effect

# The least effects that count: of a fault, of one column's drift, and of all drifts together.
_OF_A_FAULT, _OF_DRIFT, _OF_ALL_DRIFTS = 0.02, 0.05, 0.15
# A change in so many of a column's rows is never healthy. In a wide table its effect is small.
_GROSS, _OF_A_GROSS_CHANGE = 0.3, 0.005
# A column that is wholly broken shows a broken feed, whatever the model makes of it.
_WHOLLY = 0.9
_ROWS_FOR_EFFECTS = 1000
_TWO_DAYS = 2 * 86_400
_MOST_SUSPECTS, _MOST_FOR_SWAPS = 50, 12
# Blank text or images cannot be filled in again, so they count from this share of the rows.
_BLANK_MEDIA = 0.05

# New shares count if they move the probabilities so far, in units of their usual spread.
_LEAST_EFFECT = 0.1


class Problem(NamedTuple):
    column: str | None
    kind: str
    message: str
    is_fault: bool = False
    # How far it moves the scores, where 1 is their usual distance from their mean. And the share
    # of the decisions that it changes. NaN where that cannot be measured.
    effect: float = np.nan
    decisions_changed: float = np.nan


@dataclass(frozen=True, eq=False)
class Inspection:
    new: NewRows

    def problems(self) -> list[Problem]:
        unusual = [name for name, suspect in self._suspects.items() if suspect.is_unusual]
        drifting = {name: self._causes[name] for name in unusual if name in self._causes}
        found = self.faults() + self._listed({n: c for n, c in drifting.items() if not c.is_fault})
        if not found and len(unusual := [name for name in unusual if name in self._restored]) > 1:
            effect, changed = self._effect(unusual)
            if effect > _OF_ALL_DRIFTS:
                message = f"{len(unusual)} columns have drifted, though none by much."
                return [Problem(None, DRIFT, message, False, effect, changed)]
        return found

    def faults(self) -> list[Problem]:
        return self._listed({name: cause for name, cause in self._causes.items() if cause.is_fault})

    def _listed(self, causes: Mapping[str, Cause]) -> list[Problem]:
        found = (self._problem(name, cause) for name, cause in causes.items())
        return [problem for problem in found if not problem.effect < self._least_effect(problem)]

    @property
    def restorable(self) -> set[str]:
        return set(self._restored)

    def restored_views(self, rows: int, but: Collection[str] = ()) -> Views:
        """The first rows, with training's distribution in every changed column `but` some."""
        names, restorable = self.new.values, self.restorable.difference(but)
        pairs = zip(names, self.new.read, strict=True)
        read = [(self._restored[n] if n in restorable else own)[:rows] for n, own in pairs]
        return self.new.views_of(read)

    @cached_property
    def _suspects(self) -> dict[str, ChangedColumn]:
        """Those whose distribution has changed, the most changed first."""
        new, found = self.new, []
        for column, profile, read in zip(
            new.columns, new.reference.profiles, new.read, strict=True
        ):
            cells, values = new.table.get(column.name), new.values[column.name]
            own = self._gap(profile, values)
            if column.name in new.refusals:
                own = Gap(1.0, 0.0)
            # New rows are meant to come later.
            elif isinstance(column, DateColumn) and not column.doubt(cells, read):
                own = own._replace(values=0.0)
            if any(own):
                found.append(ChangedColumn(column, profile, cells, values, own))
        found.sort(key=lambda suspect: (not suspect.is_unusual, -max(suspect.gap)))
        return {suspect.column.name: suspect for suspect in found}

    def _gap(self, profile: Profile, values: Floats) -> Gap:
        reference = self.new.reference
        old, new = (design_effect(profile, own) for own in (reference.repeats, self.new.repeats))
        plain = gap(profile, reference.rows, values)
        if old == new == 1:
            return plain
        found = gap(profile, reference.rows / old, values, 1 / new)
        # However alike rows are, that explains nothing that no subject or day of training had.
        is_category = len(profile.shares) and not len(profile.points)
        is_closed = is_category and profile.shares[-1] == 0 and profile.variation.unseen == 0
        are_unseen = is_closed and np.mean(values == len(profile.shares) - 1) > _GROSS
        return Gap(
            (found if profile.blank else plain).blanks, (plain if are_unseen else found).values
        )

    @cached_property
    def _clocks(self) -> dict[str, tuple[Cause, Floats]]:
        """The dates whose hours have moved, each with its parts under training's hours again."""
        found = {}
        for profile, read in zip(self.new.reference.profiles, self.new.read, strict=True):
            if profile.hour is None or np.isnan(hours := read[:, HOUR]).all():
                continue
            # The rows of one morning have only its hours.
            if np.nanmax(read[:, 0]) - np.nanmin(read[:, 0]) < _TWO_DAYS and np.nansum(hours):
                continue
            own, mended = self._gap(profile.hour, hours)._replace(blanks=0.0), read.copy()
            if cause := diagnose_clock(profile.name, profile.hour, hours, own):
                mended[:, HOUR] = restored(profile.hour, hours, own, np.random.default_rng(0))
                found[profile.name] = cause, mended
        return found

    @cached_property
    def _causes(self) -> dict[str, Cause]:
        new, suspects = self.new, list(self._suspects.values())
        causes = {
            name: Cause("unreadable" if name in new.table else "missing", why)
            for name, why in new.refusals.items()
        }
        clocks = {name: cause for name, (cause, _) in self._clocks.items()}
        causes = clocks | {s.column.name: diagnose(s) for s in suspects[:_MOST_SUSPECTS]} | causes
        for column, profile in zip(new.columns, new.reference.profiles, strict=True):
            is_item = isinstance(column, TextColumn | EmbeddedColumn) and column.name not in causes
            if is_item and (stuck := diagnose_items(column.name, profile, new.table[column.name])):
                causes[column.name] = stuck
        # Reading one column as another draws warnings that mean nothing.
        with quietly():
            causes |= find_swaps(suspects[:_MOST_FOR_SWAPS])
        for name, partner in list(self._broken.items())[:_MOST_SUSPECTS]:
            causes[name] = Cause(
                RELATION,
                f"{name!r} has its usual values, but no longer goes with {partner!r} as it did. "
                "Check whether one was recoded, swapped with another column, or sorted alone.",
            )
        return causes

    @cached_property
    def _broken(self) -> dict[str, str]:
        reference = self.new.reference
        profiles = {profile.name: profile for profile in reference.profiles}
        effects = {name: design_effect(own, self.new.repeats) for name, own in profiles.items()}
        excused = [name for name, suspect in self._suspects.items() if suspect.is_unusual]
        return broken_relations(
            reference.correlations, reference.rows, profiles, self.new.values, excused, effects
        )

    @cached_property
    def _restored(self) -> dict[str, Any]:
        rng, read = np.random.default_rng(0), zip(self.new.values, self.new.read, strict=True)
        # Where only its relations are broken, other rows' values stand in for the true ones.
        broken = {name: np.roll(own, 1, axis=0) for name, own in read if name in self._broken}
        changed = {
            name: as_read(s.column, restored(s.profile, s.values, s.gap, rng))
            for name, s in self._suspects.items()
            if isinstance(s.column, NumberColumn | CategoryColumn | DateColumn)
        }
        return {name: parts for name, (_, parts) in self._clocks.items()} | changed | broken

    @cached_property
    def _healthy(self) -> Predictions:
        return self._predict(self.restored_views(_ROWS_FOR_EFFECTS))

    def _problem(self, name: str, cause: Cause) -> Problem:
        if name in self._restored and name not in self.new.refusals:
            return Problem(name, *cause, *self._effect([name]))
        is_slight = name in self._suspects and max(self._suspects[name].gap) < _BLANK_MEDIA
        return Problem(name, *cause, 0.0 if is_slight else np.nan)

    def _least_effect(self, problem: Problem) -> float:
        suspect = self._suspects.get(str(problem.column))
        if not problem.is_fault:
            return _OF_DRIFT
        if suspect is not None and max(suspect.gap) >= _WHOLLY:
            return 0.0
        is_gross = suspect is not None and max(suspect.gap) >= _GROSS
        return _OF_A_GROSS_CHANGE if is_gross or problem.kind in (UNIT, SWAPPED) else _OF_A_FAULT

    def _effect(self, names: Collection[str]) -> tuple[float, float]:
        """With the other columns restored, since one fault can hide what another does."""
        found = self._predict(self.restored_views(_ROWS_FOR_EFFECTS, but=names))
        healthy, reference = self._healthy, self.new.reference
        changed = np.mean(found.decisions != healthy.decisions) if reference.cells else np.nan
        return distance(found.scores, healthy.scores) / (reference.spread or 1), float(changed)

    def _predict(self, views: Views) -> Predictions:
        chosen = self.new.model.outcome.chosen
        return self.new.model.decide(chosen, chosen.outputs(views))


def mix_problem(new: NewRows, shares: NewShares) -> Problem | None:
    """None if the change is slight, or the model was adapted to it."""
    if (effect := _effect(new, shares)) < _LEAST_EFFECT:
        return None
    column, kind, change = describe_change(new.model, shares)
    repair = new.model.outcome.chosen.repair
    advice = (
        "The model was adapted with labels, so only new ones can show whether it still suits."
        if repair is not None and repair.labelled_rows
        else "New class priors (label shift) explain these rows, so adapt may help."
    )
    return Problem(column, kind, f"{change} {advice}", effect=effect)


def moved_back(new: NewRows, shares: NewShares) -> Problem | None:
    """Rows like training's are a problem for a model that was adapted to other shares."""
    repair = new.model.outcome.chosen.repair
    if repair is None or repair.labelled_rows or shares.has_changed:
        return None
    followed = shares.followed_by(repair.adjustment)
    # A few rows are like training's whatever their shares, so they must also be unlike those.
    if not shares.refutes(followed) or (effect := _effect(new, shares)) < _LEAST_EFFECT:
        return None
    column, kind, _ = describe_change(new.model, replace(shares, shares=followed))
    message = (
        "These rows are like training's again, and unlike those that the model was adapted to. "
        "Use the model that fit wrote."
    )
    return Problem(column, kind, message, effect=effect)


def _effect(new: NewRows, shares: NewShares) -> float:
    model, repair = new.model, new.model.outcome.chosen.repair
    now = shares.posterior().sum(axis=2)
    expected = shares.posterior(shares.trained.clip(min=1e-9)).sum(axis=2)
    if repair is not None:
        expected = model.label_kind.link(repair.adjustment.outputs(new.rows.outputs, new.views))
    return distance(now, expected) / (new.reference.spread or 1)


def describe_change(model: Model, shares: NewShares) -> tuple[str, str, str]:
    """The column, the kind of change, and a sentence on its largest part."""
    assert isinstance(model.label_kind, Classes)
    labels, cells = model.label_kind.labels, shares.cells
    old, new = shares.trained.sum(axis=1), shares.shares.sum(axis=1)
    old_tie, new_tie = _within_classes(shares.trained), _within_classes(shares.shares)
    moved = new[:, None] * abs(new_tie - old_tie)
    if moved.sum() > abs(new - old).sum():
        y, a = np.unravel_index((new_tie - old_tie).argmax(), moved.shape)
        return (
            cells.attributes[0],
            "tie",
            f"The correlation of {listing(cells.attributes)} with the label has changed: "
            f"{listing([cells.values[a]])} is about {new_tie[y, a]:.0%} of the class "
            f"{listing([labels[y]])}, and in training was {old_tie[y, a]:.0%}.",
        )
    y = (new - old).argmax()
    return (
        model.graph.label,
        "class-share",
        f"The class {listing([labels[y]])} is about {new[y]:.0%} of the rows, and in training was "
        f"{old[y]:.0%}.",
    )


def _within_classes(shares: Floats) -> Floats:
    return shares / shares.sum(axis=1, keepdims=True).clip(min=1e-12)
