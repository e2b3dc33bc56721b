"""Default holdfast on real shifts in images and text, beside a tuned probe and skada's adapters.

python benchmarks/perception.py ../shared/data/perception OUT [--task NAME]... [--encoder MODEL]

Each domain is the test in turn. Its figures and its model are kept in OUT, so the command resumes.
It needs `pip install skada`.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from natural_tasks import NaturalTask
from perception_tasks import TASKS, TIED, trials
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold

from holdfast import InvariantClassifier, balancing_weights
from holdfast.features.pretrained.embedding import Runner

SKEWS = 3


def skewed(labels: pd.Series, seed: int) -> np.ndarray:
    """Rows in which the classes keep from all of theirs down to a tenth."""
    rng, codes = np.random.default_rng(seed), pd.factorize(labels, sort=True)[0]
    return rng.random(len(codes)) < rng.permutation(np.geomspace(1, 0.1, codes.max() + 1))[codes]


def rivals(task: NaturalTask, model: InvariantClassifier) -> dict:
    """Logistic regression on the same vectors, with C chosen on held-out training domains."""
    from skada import CORALAdapter, LinearOTMappingAdapter

    [column], y = model._model.encoder.embedded, task.train.label
    old, new = (
        column.read(rows[column.name], Runner()).vectors for rows in (task.train, task.test)
    )
    groups = task.train.get("domain", pd.Series(0, task.train.index))
    folds = GroupKFold(min(groups.nunique(), 5)) if groups.nunique() > 1 else 5
    weights = balancing_weights(y, task.train.drawn) if "drawn" in task.train else None
    search = GridSearchCV(LogisticRegression(), {"C": [0.001, 0.01, 0.1, 1]}, cv=folds)
    # Importing skada switches routing on.
    with config_context(enable_metadata_routing=False):
        search.fit(old, y, groups=groups, sample_weight=weights)
    found = {"probe": search.score(new, task.test.label)}
    found["probe worst"] = worst(task, search.predict(new))
    both, side = np.vstack([old, new]), np.repeat([1, -1], [len(old), len(new)])
    adapters = {"CORAL": CORALAdapter(reg=0.5), "linear mapping": LinearOTMappingAdapter(reg=0.5)}
    for name, adapter in adapters.items() if weights is None else ():
        moved = adapter.fit_transform(both.astype(float), sample_domain=side)
        probe = LogisticRegression(**search.best_params_).fit(moved[: len(old)], y)
        found[name] = probe.score(moved[len(old) :], task.test.label)
    return found


def worst(task: NaturalTask, predicted: np.ndarray) -> float:
    groups = [task.test[name] for name in ("label", *task.declared["shifts"])]
    right = (task.test.label == predicted).groupby(groups)
    return right.mean()[right.size() >= 10].min()


def measure(task: NaturalTask, folder: Path) -> dict:
    start, truth = time.process_time(), task.test.label
    model = InvariantClassifier(**task.declared).fit(task.train, task.train.label)
    seconds, new = time.process_time() - start, task.test.drop(columns="label")
    model.save(folder)
    before, adapted, check = model.predict(new), model.adapt(new), model.check(new)
    after, changes = adapted.model.predict(new), []
    for seed in range(SKEWS):
        rows = skewed(truth, seed)
        own = model.adapt(new[rows]).model.predict(new[rows])
        changes.append(np.mean(own == truth[rows]) - np.mean(before[rows] == truth[rows]))
    return rivals(task, model) | {
        "holdfast": np.mean(before == truth),
        "worst": worst(task, before),
        "adapted": np.mean(after == truth),
        "adapted worst": worst(task, after),
        "least change if skewed": min(changes),
        "method": adapted.method,
        "unfamiliar": len(check.unfamiliar) > 0,
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--task", action="append", choices=[*TASKS, TIED])
    parser.add_argument("--encoder", help="for images")
    parser.add_argument("--development", action="store_true", help="without the usual test domains")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    out = options.out
    out.mkdir(parents=True, exist_ok=True)
    for name in options.task or [*TASKS, TIED]:
        for domain, task in trials(options.data, out, name, options.encoder, options.development):
            if not (path := out / f"{name}.{domain}.json").exists():
                found = measure(task, out / "models" / f"{name}.{domain}")
                path.write_text(json.dumps({"task": name, "domain": domain} | found))
    runs = pd.DataFrame([json.loads(path.read_text()) for path in sorted(out.glob("*.json"))])
    print(runs.to_markdown(floatfmt=".3f", index=False))
    print(runs.groupby("task").mean(numeric_only=True).to_markdown(floatfmt=".3f"))


if __name__ == "__main__":
    main()
