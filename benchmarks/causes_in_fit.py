"""`fit --algorithm multicause` on generated tables and texts, with no annotations.

python benchmarks/causes_in_fit.py
"""

from functools import partial

import numpy as np
from cause_tasks import CAUSES, table_task, text_task
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tabulate import tabulate

from holdfast import InvariantClassifier

SEED = 0
TASKS = {
    "one sharp number; six faint ones": partial(table_task, "numbers", single=0),
    "eight readings of a gauge; a product of two signs": partial(
        table_task, "interaction", single=0
    ),
    "a code with 2 values; one with 300": partial(table_task, "categories", single=0),
    "the same, 4% single, with a declared shortcut": partial(
        table_task, "categories", single=0.04, shortcut=True
    ),
    "`synthetic-nlp`, with no single-cause rows": partial(text_task, single=0),
}


def logistic_regression(train, test):
    """With each class, and each value of a shortcut within it, weighted the same."""
    features = train.drop(columns=["label", "lamp", *CAUSES], errors="ignore")
    numbers = list(features.select_dtypes("number"))
    others = (OneHotEncoder(handle_unknown="ignore"), list(features.columns.difference(numbers)))
    encoder = make_column_transformer(
        (StandardScaler(), numbers), (TfidfVectorizer(), "text") if "text" in train else others
    )
    weights = 1 / train.groupby(list(train.filter(["label", "lamp"])))["label"].transform("size")
    model = make_pipeline(encoder, LogisticRegression(max_iter=1000))
    model.fit(features, train["label"], logisticregression__sample_weight=weights / weights.mean())
    correct = model.predict(test[features.columns]) == test["label"]
    return correct.mean(), min(correct[test[cause]].mean() for cause in CAUSES)


def main() -> None:
    lines = []
    for title, task in TASKS.items():
        train, test = task(seed=SEED)
        model = InvariantClassifier(
            {"lamp": "causal"} if "lamp" in train else None,
            text=list(train.filter(["text"])),
            drop=CAUSES,
            algorithm="multicause",
        ).fit(train, train["label"])
        ours = model.evaluate(test, test["label"], causes=CAUSES)
        plain = ours.baselines["plain"]
        pairs = [(result.accuracy, result.worst_cause_accuracy) for result in (plain, ours)]
        pairs.insert(1, logistic_regression(train, test))
        lines.append([title, *(" / ".join(f"{x:.0f}" for x in np.multiply(100, p)) for p in pairs)])
    titles = ["the two causes", "plain training", "balanced logistic regression", "`multicause`"]
    print(tabulate(lines, titles, "pipe"))


if __name__ == "__main__":
    main()
