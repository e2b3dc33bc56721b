"""Default holdfast beside its rivals, on tasks whose shift is natural.

python benchmarks/natural.py ../shared/data/natural OUT [--task NAME]... [--method NAME]...

Each run's figures are kept in the folder OUT, so the command resumes, and AutoGluon can be run from
an environment of its own. The tables show all that is in OUT. The default fits are saved in
OUT/models, for the benchmarks that start from a model.
"""

import argparse
import json
import time
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import rivals
from natural_tasks import NaturalTask, load_task, task_names
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits

RIVALS = {
    "logistic": rivals.logistic,
    "lightgbm": rivals.five_fold_lightgbm,
    "autogluon": rivals.autogluon,
}


def figures(task: NaturalTask, scores: np.ndarray, decisions: np.ndarray | None = None) -> dict:
    """`main` is what holdfast estimates: accuracy, or RMSE."""
    truth, attributes = task.test[task.label], list(task.declared["shifts"])
    if task.is_regression:
        return dict.fromkeys(["loss", "main"], float(np.sqrt(np.mean((scores - truth) ** 2))))
    classes = np.unique(task.train[task.label])
    right = truth == (classes[scores.argmax(axis=1)] if decisions is None else decisions)
    groups = [task.test[name] for name in (task.label, *attributes)]
    found = {
        "loss": log_loss(truth, scores, labels=classes),
        "main": right.mean(),
        "worst": right.groupby(groups).mean().min(),
    }
    if attributes:
        parts = task.test.groupby(attributes).indices.values()
        found["within"] = np.mean([roc_auc_score(truth.iloc[p], scores[p, 1]) for p in parts])
    return found


def holdfast(task: NaturalTask, metric: str | None = None, folder: Path | None = None) -> dict:
    import torch

    from holdfast import InvariantClassifier, InvariantRegressor

    torch.set_num_threads(1)
    estimator = InvariantRegressor if task.is_regression else InvariantClassifier
    model = estimator(**task.declared, metric=metric).fit(task.train, task.train[task.label])
    if folder is not None:
        model.save(folder)
    start = time.process_time()
    baselines = model.evaluate(task.test, task.test[task.label]).baselines
    loss = "rmse" if task.is_regression else "log_loss"
    own = {"baseline": baselines["lightgbm"].metrics[loss]} if "lightgbm" in baselines else {}
    own["untimed"] = time.process_time() - start
    if task.is_regression:
        found = figures(task, model.predict(task.test)) | own
        return found | {"estimate": model.shift_rmse_, "interval": model.shift_rmse_interval_}
    found = figures(task, model.predict_proba(task.test), model.predict(task.test)) | own
    if metric:
        found["rival"] = baselines.get("lightgbm", baselines["plain"]).worst_group_accuracy
    return found | {"estimate": model.shift_accuracy_, "interval": model.shift_accuracy_interval_}


def methods(task: NaturalTask, model_folder: Path) -> dict:
    """Trees are no rival on a text. Weights and the worst group need an attribute."""
    names = ["logistic"] if task.declared["text"] else list(RIVALS)
    found = {name: lambda name=name: figures(task, RIVALS[name](task)) for name in names}
    found["holdfast"] = partial(holdfast, task, folder=model_folder)
    if task.declared["shifts"]:
        simple = RIVALS["logistic" if task.declared["text"] else "lightgbm"]
        found["balanced"] = lambda: figures(task, simple(task, rivals.balancing_weights(task)))
        found["worst-group"] = partial(holdfast, task, "worst-group")
    return found


def show_losses(runs: pd.DataFrame) -> None:
    losses = runs["loss"].unstack().filter([*RIVALS, "holdfast"])
    ratio = losses["holdfast"] / losses.drop(columns="holdfast").min(axis=1)
    accuracies = runs.dropna(subset="worst").drop("holdfast", level="method")
    best = accuracies.loc[accuracies.groupby("task")["loss"].idxmin()].droplevel("method")
    table = losses.assign(**{"over the best rival": ratio})
    for title, rows in (("best rival", best), ("holdfast", runs.xs("holdfast", level="method"))):
        table[f"{title}: accuracy / worst class"] = _pairs(rows.dropna(subset="worst"), "main")
    print(table.to_markdown(floatfmt=".3f").replace("nan", "   "))
    print(
        f"\nOver the best rival, on {ratio.count()} tasks: geometric mean "
        f"{np.exp(np.log(ratio).mean()):.3f}, median {ratio.median():.3f}, worst {ratio.max():.3f}"
    )
    for name in losses.drop(columns="holdfast"):
        each = (losses["holdfast"] / losses[name]).dropna()
        print(
            f"Over {name}: geometric mean {np.exp(np.log(each).mean()):.3f}, median "
            f"{each.median():.3f}, worst {each.max():.3f}, lower on {(each < 1).sum()} of "
            f"{len(each)}"
        )


def show_baseline(runs: pd.DataFrame) -> None:
    """`fit`'s own LightGBM must be no straw man."""
    ours, theirs = (runs.xs(name, level="method") for name in ("holdfast", "lightgbm"))
    ratio = (ours["baseline"] / theirs["loss"]).dropna()
    print(
        f"\nfit's LightGBM over five-fold LightGBM: geometric mean "
        f"{np.exp(np.log(ratio).mean()):.3f}, median {ratio.median():.3f}, worst {ratio.max():.3f}"
    )


def show_intervals(ours: pd.DataFrame) -> None:
    ours = ours.dropna(subset="interval")
    low, high = np.transpose(ours["interval"].tolist())
    holds = (low <= ours["main"]) & (ours["main"] <= high)
    table = ours[["estimate"]].assign(low=low, high=high, truth=ours["main"], holds=holds)
    print("", table.to_markdown(floatfmt=".3f"), sep="\n")
    width = np.median((high - low)[ours["worst"].notna()])
    print(f"\nIt holds on {holds.sum()} of {len(holds)}. Median width for accuracy: {width:.3f}")


def show_groups(runs: pd.DataFrame) -> None:
    table = _pairs(runs, "within").unstack()
    if "rival" in runs:
        table["its baseline's worst group"] = runs["rival"].dropna().droplevel("method")
    print("\nAUC within groups / worst group", table.to_markdown(floatfmt=".3f"), sep="\n")


def show_times(runs: pd.DataFrame) -> None:
    """Each includes predicting the test rows."""
    seconds = runs["seconds"].unstack().filter([*RIVALS, "holdfast"])
    if "lightgbm" in seconds and "holdfast" in seconds:
        seconds["over lightgbm"] = seconds["holdfast"] / seconds["lightgbm"]
    print("\nCPU seconds", seconds.to_markdown(floatfmt=".1f").replace("nan", "   "), sep="\n")
    for name in {"lightgbm", "autogluon"}.intersection(seconds) if "holdfast" in seconds else ():
        both = seconds[["holdfast", name]].dropna()
        ours, theirs = both.sum()
        print(
            f"Beside {name}, on {len(both)} tasks: {ours:.0f} s and {theirs:.0f} s, so "
            f"{ours / theirs:.2f} times; on the median task "
            f"{(both.holdfast / both[name]).median():.2f}"
        )


def draw(runs: pd.DataFrame, path: Path) -> None:
    """The README's picture: each task's loss beside that of its best baseline."""
    from matplotlib.figure import Figure

    losses = runs["loss"].unstack().filter(["holdfast", "lightgbm", "logistic"])
    ratio = losses["holdfast"] / losses.drop(columns="holdfast").min(axis=1)
    change = (100 * (ratio - 1)).dropna().sort_values(ascending=False)
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(change.index, change, color=np.where(change < 0, "#0b62c4", "#c4510b"))
    axes.bar_label(bars, fmt="%+.1f%%", padding=3, fontsize=9)
    axes.axvline(0, color="black", linewidth=1)
    axes.margins(x=0.12, y=0.02)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    axes.set_title("Real shifts: holdfast on new sites, people and periods", loc="left")
    axes.set_xlabel(
        "test loss against the better of LightGBM and a linear model, % (lower is better)"
    )
    figure.savefig(path, dpi=110)


def _pairs(runs: pd.DataFrame, figure: str) -> pd.Series:
    return runs[figure].map("{:.3f}".format) + runs["worst"].map(" / {:.3f}".format)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", type=Path, help="the folder of task folders")
    parser.add_argument("out", type=Path)
    parser.add_argument("--task", action="append")
    parser.add_argument("--method", action="append", help="run only these; all by default")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if set(options.method or ["holdfast"]) - {"autogluon"}:
        # No run is to pay for imports.
        for module in ("lightgbm", "holdfast.search.fitting", "holdfast.api.estimators"):
            import_module(module)
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.task or task_names(options.tasks):
        task = load_task(options.tasks / name)
        for method, run in methods(task, options.out / "models" / name).items():
            path = options.out / f"{name}.{method}.json"
            if not path.exists() and method in (options.method or [method]):
                start = time.process_time()
                with threadpool_limits(1):
                    found = run() | {"task": name, "method": method}
                seconds = time.process_time() - start - found.pop("untimed", 0)
                path.write_text(json.dumps(found | {"seconds": seconds}))

    runs = pd.DataFrame([json.loads(path.read_text()) for path in options.out.glob("*.json")])
    runs = runs.set_index(["task", "method"]).sort_index()
    tied = runs.reindex(columns=["within"])["within"].notna()
    if "interval" in runs:
        show_losses(runs[~tied])
        if "baseline" in runs and "lightgbm" in runs.index.unique("method"):
            show_baseline(runs[~tied])
            draw(runs[~tied], options.out / "natural.png")
        show_intervals(runs.xs("holdfast", level="method"))
    if tied.any():
        show_groups(runs[tied])
    show_times(runs)


if __name__ == "__main__":
    main()
