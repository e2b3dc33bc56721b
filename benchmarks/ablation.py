"""The search with each of its parts switched off, on splits of the training rows alone.

python benchmarks/ablation.py ../shared/data CACHE [--task NAME]... [--variant NAME]...

Candidates are trained once and kept in the folder CACHE, so a run resumes where it stopped.
"""

import argparse
import hashlib
import pickle
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from natural_tasks import NaturalTask, load_task, task_names
from sklearn.metrics import log_loss
from tasks import DEVELOPMENT

from holdfast import InvariantClassifier, InvariantRegressor
from holdfast.search import fitting
from holdfast.search.policy import POLICY
from holdfast.search.run import Trainers, search

MOST_ROWS = 25_000


def without(**parts):
    """Drops the candidates that have this algorithm, model or hyperparameter."""

    def keeps(candidate):
        has = {"algorithm": [candidate.algorithm.name], "model": [candidate.architecture.name]}
        has["setting"] = candidate.setting
        return not all(set(np.atleast_1d(parts[key])) & set(has[key]) for key in parts)

    return {"keeps": keeps}


VARIANTS = {
    "default": {},
    "no tie term": {"tie_weight": 0},
    "no evenness term": {"evenness_weight": 0},
    "no class bias": {"bias_sizes": (0.0,)},
    "no temperature": {"temperature_power": 0, "temperature_power_across_sites": 0},
    "full temperature": {"temperature_power_across_sites": 1},
    "mean of logits": {"mixes_probabilities": False},
    "stretch across sites": {"scales_across_sites": POLICY.scales},
    "no shortlist": {"shortlist": 1000},
    "no ensemble": {"ensemble_size": 1},
    "no trees": without(model="trees"),
    "no recency": without(algorithm=["recent", "balanced-recent"]),
}


def cached(train, folder: Path):
    def path(candidate, folds):
        identity = repr((str(candidate), candidate.architecture)).encode()
        identity += b"".join(fold.train.rows.tobytes() for fold in folds)
        return folder / hashlib.sha256(identity).hexdigest()[:20]

    def from_cache(candidates, folds):
        found = {candidate: [] for candidate in candidates if not path(candidate, folds).exists()}
        for result in train(list(found), folds) if found else ():
            found[result.candidate].append(replace(result, candidate=None))
        for candidate, results in found.items():
            path(candidate, folds).write_bytes(pickle.dumps(results))
        for candidate in candidates:
            for result in pickle.loads(path(candidate, folds).read_bytes()):
                yield replace(result, candidate=candidate)

    folder.mkdir(parents=True, exist_ok=True)
    return from_cache


def fit(task: NaturalTask, folder: Path, keeps=None, metric=None, **changes):
    """A default fit, but for `changes` to the policy and the candidates that it `keeps`."""

    def varied(lineup, validation, trainers):
        ours = lineup.ours._replace(candidates=list(filter(keeps, lineup.ours.candidates)))
        policy, screening = replace(POLICY, **changes), validation.screening
        validation = replace(
            validation, policy=policy, screening=screening and replace(screening, policy=policy)
        )
        trainers = Trainers._make(cached(train, folder) for train in trainers)
        return search(lineup._replace(ours=ours), validation, trainers)

    estimator = InvariantRegressor if task.is_regression else InvariantClassifier
    with patch.object(fitting, "search", varied):
        return estimator(**task.declared, metric=metric).fit(task.train, task.train[task.label])


def development_task(name: str, data: Path) -> NaturalTask:
    if name in DEVELOPMENT:
        made = DEVELOPMENT[name](data, np.random.default_rng(0))
        declared = {"shifts": made.shifts, "env": made.env, "text": made.text}
        return NaturalTask(made.train, made.test, made.label, False, declared)
    task = load_task(data / "natural" / name, development=0)
    task.train = task.train.sample(min(len(task.train), MOST_ROWS), random_state=0)
    return task


def figures(task: NaturalTask, model) -> tuple[float, float, float]:
    """The loss, and for classes the accuracy overall and in the worst group."""
    truth, predicted = task.test[task.label], model.predict(task.test)
    if task.is_regression:
        return float(np.sqrt(np.mean((predicted - truth) ** 2))), np.nan, np.nan
    loss = log_loss(truth, model.predict_proba(task.test), labels=model.classes_)
    groups = [task.test[name] for name in (task.label, *task.declared["shifts"])]
    return loss, (predicted == truth).mean(), (predicted == truth).groupby(groups).mean().min()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with natural/, adult/ and so on")
    parser.add_argument("cache", type=Path)
    parser.add_argument("--task", action="append")
    parser.add_argument("--variant", action="append", choices=VARIANTS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    lines = []
    for name in options.task or [*task_names(options.data / "natural"), *DEVELOPMENT]:
        task = development_task(name, options.data)
        for variant in dict.fromkeys(["default", *(options.variant or VARIANTS)]):
            model = fit(task, options.cache / name, **VARIANTS[variant])
            lines.append((name in DEVELOPMENT, name, variant, *figures(task, model)))
            print(*lines[-1][1:3], *np.round(lines[-1][3:], 4), flush=True)
    keys = ["constructed", "task", "variant"]
    found = pd.DataFrame(lines, columns=[*keys, "loss", "accuracy", "worst group"]).set_index(keys)
    found["loss"] = np.log(found["loss"])
    changes = 100 * (found - found.xs("default", level="variant"))
    print("Change from the default: percent of the loss, and points of accuracy")
    print(changes.groupby(["constructed", "variant"]).agg(["mean", "sem"]).round(2).to_string())


if __name__ == "__main__":
    main()
