"""`check`: what has changed in unlabelled rows, and how accurate the model is likely to be."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.printing import Printed
from holdfast.errors import HoldfastError, listing
from holdfast.features.encoding import TableEncoder
from holdfast.features.module_inputs import ModuleInputs
from holdfast.features.pretrained.embedding import Runner
from holdfast.metrics.labels import Classes
from holdfast.model.model import Model
from holdfast.monitoring.batches import FEWEST_IN_A_BATCH
from holdfast.monitoring.cells import ScoredInputs, cell_probabilities
from holdfast.monitoring.diagnosis import RANGE, RECODED, RELATION
from holdfast.monitoring.distributions import distributions
from holdfast.monitoring.familiarity import UNFAMILIAR, Strange
from holdfast.monitoring.new_rows import NewRows
from holdfast.monitoring.problems import Inspection, Problem, mix_problem, moved_back
from holdfast.monitoring.reference import margin, promised, tempered
from holdfast.tables.inputs import Table

_UNSEEN = (
    "No check without labels can see a change in how the label follows from the same inputs. To "
    "find that, label a random sample and run evaluate."
)
_FEW_ROWS = 100
# New shares of the classes can look like these faults.
_OF_SHARES = (RELATION, RECODED)
_LOST_ON_STRANGE, _MOST_LOST = 0.1, 0.3


@dataclass(frozen=True, eq=False, repr=False)
class Check(Printed):
    """`problems` has `column`, `kind`, `message`, `is_fault`, `effect` and `decisions_changed`.

    Faults are broken feeds. They come first, and drift after them, each by its effect.
    `distributions` has, for each `column` that is named, the share of each `value` or range
    `in_training` and `now`. Where the rows span several, `periods` has for each its `rows`, what is
    `predicted`, the `accuracy_estimate` and the columns with `faults`.

    `accuracy_estimate` and its 90% `accuracy_interval` rest on the `assumption`, or are None for
    the reason that it gives. `fit_estimate` was made before any new row was seen. `predicted` has
    each class's share of the decisions, or the mean prediction, `in_training` and `now`. `limits`
    says what the check cannot see. `unfamiliar` has the strangest texts and images of each column
    that is named for them, by `column`, `kind`, `row` (of the index) and `value`.
    """

    rows: int
    problems: pd.DataFrame
    accuracy_estimate: float | None
    accuracy_interval: tuple[float, float] | None
    assumption: str
    fit_estimate: float | None
    predicted: pd.DataFrame
    limits: str
    unfamiliar: pd.DataFrame
    distributions: pd.DataFrame
    periods: pd.DataFrame

    def _text(self) -> str:
        from holdfast.monitoring.printing import check_text

        return check_text(self)

    def _headline(self) -> str:
        from holdfast.monitoring.printing import headline

        estimate = self.accuracy_estimate
        return headline(self) + (
            "" if estimate is None else f"\nEstimated accuracy: {estimate:.1%}"
        )


class _Estimate(NamedTuple):
    assumption: str
    value: float | None = None
    interval: tuple[float, float] | None = None


def require_reference(model: Model, purpose: str) -> None:
    if isinstance(model.encoder, ModuleInputs) or model.outcome.chosen.state is not None:
        raise HoldfastError(
            f"A module or a fine-tuned model keeps no summary of its training rows, which "
            f"{purpose} needs. Label some rows, and use evaluate or adapt."
        )
    if model.outcome.reference is None:
        raise HoldfastError(
            f"This model is from an older holdfast, and has no summary of its training rows, which "
            f"{purpose} needs. A new fit is needed: run fit again on the same table."
        )


def check(model: Model, table: Table, runner: Runner) -> Check:
    require_reference(model, "check")
    new = NewRows.of(model, table, runner)
    inspection, kind = Inspection(new), model.label_kind
    problems = _with_shares(
        new, [*(_unfamiliar(own, new) for own in new.strange), *inspection.problems()]
    )
    estimate, (by_period, passing) = _estimate(inspection, problems), _periods(new)
    # A feed that broke last month is a small part of a year's rows.
    faulty = {problem.column for problem in problems if problem.is_fault}
    problems = [
        problem for problem in problems if problem.is_fault or problem.column not in passing
    ]
    problems += [problem for name, problem in passing.items() if name not in faulty]
    problems.sort(key=lambda own: (not own.is_fault, -np.nan_to_num(own.effect, nan=np.inf)))
    if isinstance(kind, Classes):
        index = pd.Index(kind.labels, name=model.graph.label)
        now = np.bincount(new.decisions, minlength=len(index)) / len(new)
    else:
        index, now = pd.Index(["mean"], name=model.graph.label), new.decisions.mean(keepdims=True)
    predicted = pd.DataFrame({"in_training": new.reference.predicted, "now": now}, index)
    examples = [
        (strange.column.name, strange.medium, row, str(value))
        for strange in new.strange
        for row, value in strange.examples.items()
    ]

    return Check(
        rows=table.shape[0],
        problems=pd.DataFrame(problems, columns=Problem._fields).astype({"is_fault": bool}),
        accuracy_estimate=estimate.value,
        accuracy_interval=estimate.interval,
        assumption=estimate.assumption,
        fit_estimate=model.outcome.chosen.estimate.value if isinstance(kind, Classes) else None,
        predicted=predicted.assign(now=np.nan) if new.refusals else predicted,
        limits=_limits(new),
        unfamiliar=pd.DataFrame(examples, columns=["column", "kind", "row", "value"]),
        distributions=distributions(new, problems),
        periods=by_period,
    )


def _limits(new: NewRows) -> str:
    found = [f"With {len(new)} row{'s' * (len(new) > 1)}, only gross faults can show."] * (
        len(new) < _FEW_ROWS
    )
    if not isinstance(new.model.encoder, TableEncoder):
        found.append("The columns of a sparse matrix are not checked.")
    if (time := new.reference.time) is not None and new.times is None:
        found.append(f"No periods were checked, since {time.name!r} is missing or unreadable.")
    return " ".join([*found, _UNSEEN])


def _periods(new: NewRows) -> tuple[pd.DataFrame, dict[str | None, Problem]]:
    """Their figures, and by column the latest fault that one of them has."""
    lines, found, kind = {}, dict[str | None, Problem](), new.model.label_kind
    for name, rows in ({} if new.refusals else new.periods).items():
        inspection = Inspection(own := new.take(rows))
        faults = inspection.faults() if len(rows) >= FEWEST_IN_A_BATCH else []
        found |= {f.column: f._replace(message=f"In {name}: {f.message}") for f in faults}
        predicted = own.decisions
        if isinstance(kind, Classes):
            predicted = own.decisions == _followed_class(new)
        estimate = _estimate(inspection, faults).value
        lines[name] = len(rows), predicted.mean(), estimate, [fault.column for fault in faults]
    titles = ["rows", "predicted", "accuracy_estimate", "faults"]
    table = pd.DataFrame(list(lines.values()), pd.Index(lines, name="period"), titles)
    if isinstance(kind, Classes):
        table.attrs["class"] = kind.labels[_followed_class(new)]
    return table.astype({"accuracy_estimate": float}), found


def _followed_class(new: NewRows) -> int:
    """The positive one, or of many the commonest."""
    kind, shares = new.model.label_kind, new.reference.predicted
    assert isinstance(kind, Classes)
    return new.model.goal.positive_code(kind) if len(shares) == 2 else int(np.argmax(shares))


def _unfamiliar(strange: Strange, new: NewRows) -> Problem:
    name, kind = strange.column.name, strange.medium
    causes = "style, camera or subject" if kind == "image" else "language, topic or template"
    may_self_train = new.reference.rehearsals and new.model.outcome.chosen.repair is None
    remedy = "try adapt" if may_self_train else "adapt with about 200 labels"
    return Problem(
        name,
        UNFAMILIAR,
        f"In {strange.share:.0%} of the rows, {name!r} is stranger than all but 5% of training's "
        f"{kind}s. Look at the examples for a new {causes}, and {remedy}.",
    )


def _with_shares(new: NewRows, problems: list[Problem]) -> list[Problem]:
    """New shares move many columns, which are then no problems of their own."""
    if new.shares is not None and not new.refusals:
        if new.shares.explains:
            problems = [own for own in problems if own.is_fault and own.kind not in _OF_SHARES]
            problems += filter(None, [mix_problem(new, new.shares)])
        problems += filter(None, [moved_back(new, new.shares)])
    return problems


def _estimate(inspection: Inspection, problems: list[Problem]) -> _Estimate:
    new, repair = inspection.new, inspection.new.model.outcome.chosen.repair
    if new.shares is None:
        return _Estimate("A regression's error cannot be estimated without labels.")
    if new.refusals:
        return _Estimate(f"There is no estimate, since predict refuses {listing(new.refusals)}.")
    if repair is not None and repair.labelled_rows:
        return _Estimate(
            "There is no estimate, since labels showed that training's calibration no longer holds."
        )
    shares, calibration = new.shares, new.shares.cells.calibration
    faulty = [p.column for p in problems if p.is_fault and p.column in inspection.restorable]
    assumption = "each row's label follows from its inputs as it did in training"
    posteriors = [cell_probabilities(calibration, new.rows)]
    if shares.explains:
        assumption, posteriors = f"only {shares.subject} moved", [shares.posterior()]
    elif faulty:
        assumption += f", once {listing(faulty, 3)} {'are' if faulty[1:] else 'is'} put right"
        views = inspection.restored_views(len(new), but=inspection.restorable - {*faulty})
        rows = ScoredInputs.of(new.model.outcome.chosen, views)
        posteriors.insert(0, cell_probabilities(calibration, rows))
    if shares.cells.values and shares.has_changed and not shares.explains:
        # The tie may have moved as well, and a model that leans on it stays sure of itself.
        posteriors.append(shares.posterior())
    figures = [float(promised(posterior, new.decisions).mean()) for posterior in posteriors]
    backtests = new.reference.backtests
    half = margin(figures[0], len(new), backtests, shares.after.size)
    of_fit = new.model.outcome.chosen.estimate
    if (
        of_fit.value
        and of_fit.interval
        and len(backtests) > 1
        and shares.has_changed
        and not shares.explains
    ):
        # Rows of a new site or period tell nothing of how its label differs.
        half = max(half, of_fit.value - of_fit.interval[0])
    only_faults = faulty and all(own.is_fault and own.kind != RANGE for own in problems)
    if not (shares.explains or only_faults):
        figures = [tempered(figure, _expected(new), shares.after.size) for figure in figures]
    if strange := max((own.share for own in new.strange), default=0.0):
        # Of its lead over guessing, a model loses some on such rows, and may lose much more.
        lead = strange * max(figures[0] - max(new.reference.predicted), 0)
        figures = [figures[0] - _LOST_ON_STRANGE * lead, *figures, figures[0] - _MOST_LOST * lead]
    if raters := new.model.graph.raters:
        assumption += f", and is what an average {' and '.join(raters)} would record"
    record = (
        f"its errors on {len(backtests)} held-out sites or periods"
        if len(backtests) > 1
        else "a usual error, since validation held out no sites or periods to test it on"
    )
    return _Estimate(
        f"It assumes that {assumption}. It allows for how far these rows lie from training's, and "
        f"the interval also for {record}.",
        figures[0],
        (max(min(figures) - half, 0.0), min(max(figures) + half, 1.0)),
    )


def _expected(new: NewRows) -> float:
    """The estimate of `fit`, or where it has none, the accuracy on held-out rows."""
    backtests = new.reference.backtests
    held_out = np.average([b.accuracy for b in backtests], weights=[b.rows for b in backtests])
    return new.model.outcome.chosen.estimate.value or float(held_out)
