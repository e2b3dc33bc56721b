"""`fit` on the posts of the `hatexplain` sweep, beside logistic regression with even classes.

python benchmarks/hatexplain_in_fit.py ../shared/data
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from holdfast import InvariantClassifier
from holdfast.bench.datasets.hatexplain import TARGETS
from holdfast.bench.problem import draw_problem

CAUSES, SEEDS = list(TARGETS), 3


def figures(test: pd.DataFrame, predictions: np.ndarray) -> list[float]:
    """Accuracy, the worst cause and the worst subgroup. Each test row has one cause."""
    right, cause = test["label"] == predictions, test[CAUSES].idxmax(axis=1)
    return [right.mean(), *(right.groupby(by).mean().min() for by in (cause, [cause, test.label]))]


def main(data: str) -> None:
    warnings.simplefilter("ignore")
    models = {
        "logistic regression": lambda seed: make_pipeline(
            TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
            LogisticRegression(class_weight="balanced"),
        ),
        "`fit`": lambda seed: InvariantClassifier(
            text="text", drop=CAUSES, metric="balanced-accuracy", random_state=seed
        ),
        "`fit --cause`": lambda seed: InvariantClassifier(
            text="text", causes=CAUSES, metric="balanced-accuracy", random_state=seed
        ),
    }
    for title, make in models.items():
        runs = []
        for seed in range(SEEDS):
            problem, model = draw_problem("hatexplain", seed, None, Path(data)), make(seed)
            train, test = (
                pd.DataFrame(rows.causes, columns=CAUSES).assign(text=rows.inputs, label=rows.y)
                for rows in (problem.train, problem.test)
            )
            read = slice(None) if isinstance(model, InvariantClassifier) else "text"
            runs.append(figures(test, model.fit(train[read], train["label"]).predict(test[read])))
        found = 100 * pd.DataFrame(runs)
        cells = map("{:.1f}±{:.1f}".format, found.mean(), found.sem())
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
