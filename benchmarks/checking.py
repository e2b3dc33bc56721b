"""`check` on whole new periods and sites, untouched and with a planted fault.

python benchmarks/checking.py ../shared/data/natural MODELS [--task NAME]... [--development SEED]

Each test period or site of a task is one batch, as a scheduled job would see it. A fault goes into
a column that matters: `explain` puts it among the first five, with a tenth of the first one's
importance. The rival tests each column against the training rows, at 5% for all columns together.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats
from shipped_models import Shipped, parser, shipped

FEWEST_ROWS, MOST_ROWS, MOST_FAULTY_BATCHES = 100, 3000, 3
UNITS = [(1000, 0), (100, 0), (0.01, 0), (60, 0), (2.54, 0), (0.4536, 0), (1.8, 32)]
MOST_CODES = 12


def that_matter(case: Shipped) -> list[str]:
    importance = case.model.explain(case.trained.sample(300, random_state=0)).columns
    importance = importance.set_index("column").importance
    return list(importance[importance >= 0.1 * importance.max()].index[:5])


def faults(
    case: Shipped, rows: pd.DataFrame, mattering: list[str], rng: np.random.Generator
) -> Iterator[tuple[str, list[str], pd.DataFrame]]:
    """The fault, its columns, and the rows with it."""
    kinds = case.model._model.encoder.kinds
    # A column that is blank or constant in the batch has nothing to break.
    mattering = [name for name in mattering if rows[name].nunique() > 1]
    coded = [
        n for n in mattering if kinds[n] == "category" or case.trained[n].nunique() <= MOST_CODES
    ]
    candidates = {
        "unit": [name for name in mattering if kinds[name] == "number" and name not in coded],
        "all blank": mattering,
        "stuck": mattering,
        "swapped": [name for name in mattering if [*kinds.values()].count(kinds[name]) > 1],
        "recoded to new values": coded,
        "recoded among its own": coded,
    }
    for fault, names in candidates.items():
        if not names:
            continue
        name = str(rng.choice(names))
        own, values = rows[name], rng.permutation(case.trained[name].dropna().unique())
        if fault == "unit":
            factor, shift = UNITS[rng.integers(len(UNITS))]
            changed = {name: own * factor + shift}
        elif fault in ("all blank", "stuck"):
            changed = {name: rng.choice(own.dropna()) if fault == "stuck" else np.nan}
        elif fault == "swapped":
            other = str(rng.choice([n for n in kinds if kinds[n] == kinds[name] and n != name]))
            changed = {name: rows[other], other: own}
        elif fault == "recoded among its own":
            changed = {name: own.map(dict(zip(values, np.roll(values, 1), strict=True)))}
        elif kinds[name] == "number":
            changed = {name: own + 1}
        else:
            changed = {name: own.map({value: f"code {n}" for n, value in enumerate(values)})}
        yield fault, list(changed), rows.assign(**changed)


def rival_fails(case: Shipped, rows: pd.DataFrame) -> bool:
    """Kolmogorov-Smirnov for numbers, with blanks below all, and chi-squared for the rest."""
    kinds, tables = case.model._model.encoder.kinds, (case.trained, rows)
    for name, kind in kinds.items():
        if kind == "number":
            pair = (table[name].astype(float).fillna(-1e300) for table in tables)
            chance = stats.ks_2samp(*pair, method="asymp").pvalue
        else:
            counts = [table[name].fillna("").astype(str).value_counts() for table in tables]
            chance = stats.chi2_contingency(pd.concat(counts, axis=1).fillna(0)).pvalue
        if chance < 0.05 / len(kinds):
            return True
    return False


def judged(case: Shipped, rows: pd.DataFrame, columns: list[str]) -> dict:
    found = case.model.check(rows).problems
    first = found[found.is_fault][:1]
    return {
        "fails": len(first) > 0,
        "first": first.column.isin(columns).any(),
        "rival fails": rival_fails(case, rows),
        "columns": ", ".join(columns),
        "said": "".join(first.message),
    }


def main() -> None:
    options, lines = parser(__doc__).parse_args(), []
    for case in shipped(options, with_text=False, with_env=True):
        rng = np.random.default_rng([options.development is None, *case.name.encode()])
        batches = [rows for _, rows in case.task.test.groupby(case.task.declared["env"])]
        batches = [
            rows.sample(min(len(rows), MOST_ROWS), random_state=0)
            for rows in batches
            if len(rows) >= FEWEST_ROWS
        ]
        mattering = that_matter(case)
        for number, rows in enumerate(batches):
            planted = faults(case, rows, mattering, rng) if number < MOST_FAULTY_BATCHES else []
            for fault, columns, own in [("untouched", [], rows), *planted]:
                lines.append({"task": case.name, "fault": fault} | judged(case, own, columns))
    table = pd.DataFrame(lines)
    is_planted = table.fault != "untouched"
    wrong = table[np.where(is_planted, ~table["first"], table.fails)]
    print(wrong.drop(columns=["first", "rival fails"]).to_markdown(index=False), end="\n\n")
    table = pd.concat([table, table[is_planted].assign(fault="any fault")]).assign(batches=1)
    sums = table.groupby("fault", sort=False)[["batches", "fails", "first", "rival fails"]].sum()
    print(sums.to_markdown())


if __name__ == "__main__":
    main()
