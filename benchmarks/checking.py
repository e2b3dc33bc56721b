"""`check` on planted faults, and on fresh samples of the training distribution.

python benchmarks/checking.py ../shared/data/natural MODELS [--task NAME]...

Each model is fitted on a random part of its training rows, and samples come from the rest. A column
matters if `explain` puts it among the first five, with a tenth of the first one's importance. The
rival tests each column against the training rows, at 5% for all columns together.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats
from shipped_models import Shipped, parser, shipped

FAULTS_OF_A_KIND, FAULTY_ROWS = 4, 500
# By its rows, how many fresh samples each task gives, if it has the rows.
FRESH = {500: 8, 50_000: 34}
UNITS = [(1000, 0), (100, 0), (0.01, 0), (60, 0), (2.54, 0), (0.4536, 0), (1.609, 0), (1.8, 32)]
MOST_CODES = 12


def that_matter(case: Shipped) -> list[str]:
    importance = case.model.explain(case.spare.sample(frac=1, random_state=0)[:500]).columns
    importance = importance.set_index("column").importance
    return list(importance[importance >= 0.1 * importance.max()].index[:5])


def faults(case: Shipped, rng: np.random.Generator) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """The fault, its column, and fresh rows that have it."""
    kinds, mattering = case.model._model.encoder.kinds, that_matter(case)
    coded = [name for name in mattering if case.spare[name].nunique() <= MOST_CODES]
    coded = [name for name in mattering if kinds[name] == "category" or name in coded]
    candidates = {
        "unit": [name for name in mattering if kinds[name] == "number" and name not in coded],
        "all blank": mattering,
        "swapped": [name for name in mattering if [*kinds.values()].count(kinds[name]) > 1],
        "recoded to new values": coded,
        "recoded among its own": coded,
    }
    for fault, names in candidates.items():
        for name in rng.choice(names, FAULTS_OF_A_KIND) if names else []:
            rows = case.spare.sample(min(FAULTY_ROWS, len(case.spare)), random_state=rng)
            own, values = rows[name], rng.permutation(case.spare[name].dropna().unique())
            if fault == "unit":
                factor, shift = UNITS[rng.integers(len(UNITS))]
                changed = {name: own * factor + shift}
            elif fault == "all blank":
                changed = {name: np.nan}
            elif fault == "swapped":
                other = rng.choice([n for n in kinds if kinds[n] == kinds[name] and n != name])
                changed = {name: rows[other], other: own}
            elif fault == "recoded among its own":
                changed = {name: own.map(dict(zip(values, np.roll(values, 1), strict=True)))}
            elif kinds[name] == "number":
                changed = {name: own + 1}
            else:
                changed = {name: own.map({value: f"code {n}" for n, value in enumerate(values)})}
            yield fault, name, rows.assign(**changed)


def rival(case: Shipped, rows: pd.DataFrame) -> list[str]:
    """Kolmogorov-Smirnov for numbers, with blanks below all, and chi-squared for the rest."""
    kinds, trained, named = case.model._model.encoder.kinds, case.trained, []
    for name, kind in kinds.items():
        if kind == "number":
            pair = (table[name].astype(float).fillna(-1e300) for table in (trained, rows))
            chance = stats.ks_2samp(*pair, method="asymp").pvalue
        else:
            counts = [
                table[name].fillna("").astype(str).value_counts() for table in (trained, rows)
            ]
            chance = stats.chi2_contingency(pd.concat(counts, axis=1).fillna(0)).pvalue
        named += [name] * bool(chance < 0.05 / len(kinds))
    return named


def main() -> None:
    options, planted, fresh = parser(__doc__).parse_args(), [], []
    for case in shipped(options, with_text=False, on_a_part=True):
        rng = np.random.default_rng([options.development is None, *case.name.encode()])
        for fault, name, rows in faults(case, rng):
            named = list(case.model.check(rows).problems.column)
            found = {"named": name in named, "rival": name in rival(case, rows)}
            found |= {"first": name in named[: 1 + (fault == "swapped")], "listed": len(named)}
            planted.append({"task": case.name, "fault": fault, "column": name, **found})
        for size, count in FRESH.items():
            for _ in range(count if len(case.spare) >= size else 0):
                rows = case.spare.sample(size, random_state=rng)
                alarms = {"check": len(case.model.check(rows).problems) > 0}
                fresh.append({"rows": size, **alarms, "rival": bool(rival(case, rows))})
    table = pd.DataFrame(planted)
    print(table[~table.named].to_markdown(index=False), end="\n\n")
    sums = {"planted": ("named", "size"), **{name: (name, "sum") for name in ("named", "first")}}
    both = pd.concat([table, table.assign(fault="all")]).groupby("fault", sort=False)
    summary = both.agg(**sums, rival=("rival", "sum"), listed=("listed", "mean"))
    print(summary.to_markdown(floatfmt=".3g"), end="\n\n")
    samples = pd.DataFrame(fresh).assign(samples=1).groupby("rows").sum()
    print(samples.to_markdown())


if __name__ == "__main__":
    main()
