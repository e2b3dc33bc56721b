"""`check`'s estimate and `adapt`'s gain on each task's new rows, with no labels and with 200.

python benchmarks/adapting.py ../shared/data/natural MODELS [--task NAME]...

With no labels, the rows have no attributes either. With labels, the figure is the mean over several
random samples, on the rows outside each.
"""

import sys

import numpy as np
import pandas as pd
from shipped_models import Shipped, parser, shipped
from sklearn.linear_model import LogisticRegression

from holdfast.features.pretrained.embedding import Runner
from holdfast.monitoring.new_rows import NewRows

LABELS, DRAWS, MOST_ROWS = 200, 5, 10_000


def scores(case: Shipped, rows: pd.DataFrame, decisions: np.ndarray) -> tuple[float, float]:
    """Accuracy and that of the worst group; or RMSE."""
    truth = rows[case.task.label]
    if case.task.is_regression:
        return float(np.sqrt(np.mean((truth - decisions) ** 2))), np.nan
    right, groups = truth == decisions, [case.task.label, *case.task.declared["shifts"]]
    return right.mean(), right.groupby([rows[name] for name in groups]).mean().min()


def estimate(case: Shipped, rows: pd.DataFrame, truth: float) -> dict:
    found = case.model.check(rows)
    low, high = found.accuracy_interval
    print(f"{case.name}: {len(found.problems)} problems", file=sys.stderr)
    figures = {"truth": truth, "fit": found.fit_estimate, "check": found.accuracy_estimate}
    return figures | {"low": low, "high": high, "holds": low <= truth <= high}


def without_labels(case: Shipped, new: NewRows, old: np.ndarray) -> dict:
    rows, found = new.table, case.model.adapt(new.table[case.task.features])
    adapted = old if found.method == "none" else found.model.predict(rows)
    (before, worst_before), (after, worst) = (scores(case, rows, own) for own in (old, adapted))
    unguarded = new.shares.adjustment.applied(*new.rows).argmax(axis=1)
    return {
        "before": before,
        "method": found.method,
        "after": after,
        "with no guard": scores(case, rows, case.model.classes_[unguarded])[0],
        "worst before": worst_before,
        "worst after": worst,
    }


def with_labels(case: Shipped, new: NewRows, old: np.ndarray) -> dict:
    """The rival is logistic regression on the labelled rows alone."""
    rows, lines, methods = new.table, [], []
    if len(rows) < 2 * LABELS:
        return {}
    for seed in range(DRAWS):
        known = np.random.default_rng(seed).permutation(len(rows)) < LABELS
        labels, rest = rows[case.task.label][known], rows[~known]
        found = case.model.adapt(rows[known], labels)
        decisions, rival = old, np.nan
        if repair := found.model._model.outcome.chosen.repair:
            # The rows' outputs are at hand, and text takes long to encode again.
            chosen = found.model._model.outcome.chosen
            outputs = repair.adjustment.applied(*new.rows)
            decisions = case.model._model.decide(chosen, outputs).decisions
            decisions = decisions if case.task.is_regression else case.model.classes_[decisions]
        if not case.task.is_regression:
            alone = LogisticRegression(max_iter=500).fit(new.rows.features[known], labels)
            rival = scores(case, rest, alone.predict(new.rows.features[~known]))[0]
        lines.append(
            [*scores(case, rest, old[~known]), *scores(case, rest, decisions[~known]), rival]
        )
        methods.append(found.method)
    table = pd.DataFrame(lines, columns=["before", "worst before", "after", "worst after", "alone"])
    gain = (table.after - table.before) * (-1 if case.task.is_regression else 1)
    used = pd.Series(methods).value_counts()
    used = ", ".join(f"{count} {method}" for method, count in used.items())
    return {**table.mean(), "least gain": gain.min(), "methods": used}


def main() -> None:
    estimates, unlabelled, labelled = {}, {}, {}
    for case in shipped(parser(__doc__).parse_args()):
        test = case.task.test.sample(min(len(case.task.test), MOST_ROWS), random_state=0)
        new = NewRows.of(case.model._model, test, Runner())
        old = new.decisions if case.task.is_regression else case.model.classes_[new.decisions]
        if not case.task.is_regression:
            unlabelled[case.name] = without_labels(case, new, old)
            estimates[case.name] = estimate(case, test, unlabelled[case.name]["before"])
        labelled[case.name] = with_labels(case, new, old)
    for found in (estimates, unlabelled, labelled):
        table = pd.DataFrame.from_dict(found, orient="index")
        print(table.to_markdown(floatfmt=".3f").replace("nan", "   "), end="\n\n")
    natural = pd.DataFrame.from_dict(estimates, orient="index").drop("census", errors="ignore")
    errors = natural[["fit", "check"]].dropna().sub(natural.truth, axis=0).abs().mean()
    print(
        f"The interval holds on {natural.holds.sum()} of {len(natural)} natural tasks, with median "
        f"width {(natural.high - natural.low).median():.3f}. Mean error where fit has an estimate: "
        f"check {errors.check:.3f}, fit {errors.fit:.3f}"
    )


if __name__ == "__main__":
    main()
