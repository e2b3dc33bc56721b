"""Sweeps on a researcher's task folders, with a researcher's algorithms."""

import io
import json
import re
import sys
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
import torch
from samples import CEILING, tied_table, write_task

from holdfast import CustomAlgorithm, HoldfastError, InvariantClassifier, load
from holdfast.algorithms.lookup import code_digest
from holdfast.bench.folder import Entrant, Job, SweepFolder
from holdfast.bench.task_folder import TaskFolder
from holdfast.bench.trials import prepare_problem

pytestmark = pytest.mark.usefixtures("in_process")

BUDGET = "--trials 2 --seeds 1 --steps 40 --out s"
OWN = """
import torch
from holdfast import CustomAlgorithm

def variance(batch, penalty):
    risks = torch.stack([batch.losses[batch.domain == d].mean() for d in batch.domain.unique()])
    return risks.mean() + penalty * risks.var(correction=0)

def watch(batch):
    batch.state.setdefault("steps", []).append(batch.progress)
    watched.append(batch)
    return batch.losses.mean()

watched = []
vrex = CustomAlgorithm(variance, hyperparameters={"penalty": [10, 1]}, needs="domains")
weighted = CustomAlgorithm(lambda batch: (batch.weights * batch.losses).mean())
watching = CustomAlgorithm(watch, needs=["groups", "features"])
unreduced = CustomAlgorithm(lambda batch: batch.losses)
failing = CustomAlgorithm(lambda batch: batch.logits)
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    """The name of a module in the working folder, new for each test."""
    name = re.sub(r"\W", "_", f"lab_{tmp_path.name}")
    (tmp_path / f"{name}.py").write_text(OWN)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return name


def table(holdfast, options=""):
    run = holdfast(f"table s --json {options}")
    assert run.status == 0, run.err
    return {row["algorithm"]: row for row in json.loads(run.out)}


def test_auto_on_a_task_is_the_model_of_fit(holdfast, tmp_path):
    task = write_task(tmp_path / "lamps", groups=["y", "lamp"])
    assert (
        holdfast("sweep lamps --algorithm auto --trials 5 --seeds 1 --steps 30 --out s").status == 0
    )
    options = "--shift lamp=selected --env site --trials 5 --steps 30 --out m"
    holdfast(f"fit lamps/train.csv.gz --label y {options}")
    test = pd.read_csv(task / "test.csv.gz")
    reported = test[~TaskFolder.find(task).draw(Job(None, 0, 0, 0)).test_held_out]
    expected, row = load("m").evaluate(reported, reported.y), table(holdfast, "--settings")["auto"]
    assert (row["accuracy"], row["worst_group"]) == (
        expected.accuracy,
        expected.worst_group_accuracy,
    )
    assert [s["model"] for s in row["settings"]] == [
        m["model"] for m in load("m").chosen_["members"]
    ]
    assert (row["dataset"], row["ceiling"], len(reported)) == ("lamps", None, 360)


def test_an_own_loss_trains_as_the_built_in_one_that_it_restates(holdfast, tmp_path, own):
    write_task(tmp_path / "lamps")
    line = f"sweep lamps --algorithm {own}:vrex --algorithm vrex --set warm_up=0 --set penalty=3"
    assert holdfast(f"{line} {BUDGET}").status == 0
    scores = defaultdict(list)
    for record in SweepFolder(tmp_path / "s").records():
        scores[record.job.entrant.algorithm] += [seen.shift_loss for seen in record.trials[0].seen]
    assert scores[f"{own}:vrex"] == pytest.approx(scores["vrex"], rel=1e-4)
    assert len(set(scores["vrex"])) == 8


def test_an_own_algorithm_works_in_fit_and_its_model_loads_without_it(holdfast, tmp_path, own):
    train, test = tied_table(2000), tied_table(2000, 0.1, seed=1)
    model = InvariantClassifier({"lamp": "causal"}, algorithm=f"{own}:weighted", trials=2, steps=99)
    model.fit(train, train.y).save("m")
    (tmp_path / f"{own}.py").unlink()
    del sys.modules[own]
    result = load("m").evaluate(test, test.y)
    assert result.accuracy > CEILING - 0.06 > result.baselines["plain"].accuracy + 0.1
    assert own not in sys.modules


def test_a_batch_has_what_the_docs_say(holdfast, tmp_path, own):
    write_task(tmp_path / "lamps", sites=5)
    holdfast(f"sweep lamps --algorithm {own}:watching --trials 2 --seeds 1 --steps 4 --out s")
    batch = (watched := sys.modules[own].watched)[-1]
    assert [b.progress for b in watched] == batch.state["steps"] * 2 == [0.25, 0.5, 0.75, 1] * 2
    assert (batch.outputs.shape, batch.features.shape) == ((256, 2), (256, 128))
    expected = torch.nn.functional.cross_entropy(batch.outputs, batch.y, reduction="none")
    torch.testing.assert_close(batch.losses, expected)
    assert (batch.group.bincount().tolist(), len(batch.domain.unique())) == ([64] * 4, 5)


def test_changed_code_is_a_new_row_and_changed_data_are_refused(holdfast, tmp_path, own):
    task, line = write_task(tmp_path / "lamps"), f"sweep lamps --algorithm {own}:vrex {BUDGET}"
    holdfast(line)
    assert "2 done before, 0 to do" in holdfast(line).err
    (tmp_path / "moved").mkdir()
    task = task.rename(tmp_path / "moved" / "lamps")
    line = line.replace("lamps", "moved/lamps")
    assert "2 done before, 0 to do" in holdfast(line).err
    (tmp_path / f"{own}.py").write_text(OWN + "# Edited.")
    code_digest.cache_clear()
    assert "0 done before, 2 to do" in holdfast(line).err
    assert len({row["variant"] for row in json.loads(holdfast("table s --json").out)}) == 2
    tied_table(50).to_csv(task / "test.csv.gz", index=False)
    assert "trials on other files of lamps" in holdfast(line).err


@pytest.mark.parametrize("sites", [2, 4])
def test_leave_one_out_leaves_out_each_of_any_number_of_domains(holdfast, tmp_path, sites):
    write_task(tmp_path / "lamps", sites=sites)
    holdfast(f"sweep lamps --algorithm erm --leave-one-out {BUDGET}")
    by_checkpoint, records = defaultdict(dict), SweepFolder(tmp_path / "s").records()
    for record in records:
        for seen in record.trials[0].seen if record.job.left_out is not None else ():
            by_checkpoint[record.job.trial, seen.step][record.job.left_out] = seen.score
    assert {tuple(sorted(scores)) for scores in by_checkpoint.values()} == {tuple(range(sites))}
    [won] = table(holdfast, "--select leave-one-out --settings")["erm"]["settings"]
    totals = {key: sum(scores.values()) for key, scores in by_checkpoint.items()}
    assert totals[won["trial"], won["step"]] == pytest.approx(max(totals.values()))


def test_a_regression_is_ranked_by_the_lowest_error(holdfast, tmp_path):
    task = write_task(
        tmp_path / "prices", label="price", task="regression", attributes=None, drop=1
    )
    names = "--algorithm constant --algorithm vrex --algorithm groupdro --algorithm auto"
    run = holdfast(f"sweep prices {names} --trials 4 --seeds 1 --steps 40 --out s")
    assert "the key 'drop', which has no effect" in run.err
    prices = pd.read_csv(task / "test.csv.gz").price
    for rule in ("reweighted", "train-domain", "oracle"):
        rows = table(holdfast, f"--select {rule}")
        assert rows["constant"]["rmse"] == pytest.approx(prices.std(), rel=0.05)
        assert max(rows[name]["rmse"] for name in ("vrex", "groupdro", "auto")) < prices.std() / 3
    assert "accuracy" not in rows["auto"]
    assert rows["auto"]["worst_group_rmse"] >= rows["auto"]["rmse"]
    assert "RMSE" in holdfast("table s").out
    assert "oracle_rmse" in next((tmp_path / "s" / "trials").glob("*vrex*")).read_text()


def test_time_and_subject_are_no_features_and_subjects_stand_in_for_sites(tmp_path):
    task = write_task(tmp_path / "people", sites=7, env=None, subject="site", time="glare")
    problem = TaskFolder.find(task).draw(Job(None, 0, 0, 0))
    data = prepare_problem(problem, Entrant("people", "erm"), 0, "cpu").data
    assert (data.encoder.names, problem.domain_count) == (["signal"], 7)
    assert np.bincount(problem.domains[problem.train_held_out]).tolist() == [6] * 7


def test_test_labels_reach_no_model_of_a_task(holdfast, tmp_path):
    first, second = (write_task(tmp_path / name / "lamps") for name in "ab")
    test = pd.read_csv(second / "test.csv.gz")
    test.assign(y=test.y[::-1].to_numpy()).to_csv(second / "test.csv.gz", index=False)
    trials = []
    for task in (first, second):
        holdfast(f"sweep {task} --algorithm cacm --algorithm auto {BUDGET}{task.parent.name}")
        records = SweepFolder(tmp_path / f"s{task.parent.name}").records()
        trials.append([trial for record in records for trial in record.trials])
    assert [t.seen for t in trials[0]] == [t.seen for t in trials[1]] != []
    assert [t.targets for t in trials[0]] != [t.targets for t in trials[1]]


def test_an_algorithm_is_left_out_where_it_cannot_apply(holdfast, tmp_path):
    write_task(tmp_path / "lamps")
    write_task(tmp_path / "bare", env=None, attributes=None)
    run = holdfast(
        "sweep lamps bare --algorithm irm --algorithm erm --trials 1 --seeds 1 --steps 2 --out s"
    )
    assert "On bare, irm compares domains" in run.err
    assert "3 runs" in run.err


def test_a_tasks_words_stay_text(holdfast, tmp_path):
    write_task(tmp_path / "=a", shift="=1+1 & 50% of $x_1$")
    holdfast("sweep ./=a --algorithm constant --trials 1 --seeds 1 --out s")
    [row] = pd.read_csv(io.StringIO(holdfast("table s --format csv").out)).to_dict("records")
    assert (row["dataset"], row["test_domain"][:5]) == ("'=a", "'=1+1")
    assert r"\& 50\% of \$x\_1\$" in holdfast("table s --format latex").out


def edit(name, change):
    def apply(task):
        change(pd.read_csv(task / name)).to_csv(task / name, index=False)

    return apply


def describe(text):
    return lambda task: (task / "task.json").write_text(text)


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [
        (lambda task: (task / "task.json").unlink(), "", "is not a task folder"),
        (lambda task: (task / "test.csv.gz").unlink(), "", "has no test.csv.gz"),
        (lambda task: (task / "test.csv").touch(), "", "needs one table called test"),
        (describe("{"), "", "task.json is not JSON"),
        (describe("[]"), "", "no valid content"),
        (describe('{"env": "site"}'), "", "no valid 'label'"),
        (describe('{"label": "y", "task": "ranking"}'), "", "task.json: Unknown task"),
        (describe('{"label": "y", "attributes": {"lamp": "odd"}}'), "", "Unknown shift type"),
        (describe('{"label": "y", "env": "sight"}'), "", "train.csv.gz: The data has no column"),
        (describe('{"label": "y", "groups": ["z"]}'), "", "test.csv.gz: The data has no column"),
        (describe('{"label": "y"}'), "--leave-one-out", "has one domain"),
        (describe('{"label": "y"}'), "--algorithm irm", "On lamps, irm compares domains"),
        (edit("test.csv.gz", lambda t: t.drop(columns="signal")), "", "no column 'signal'"),
        (edit("test.csv.gz", lambda t: t.head(1)), "", "two rows or more"),
        (str, "--domain glare", "Choose from 'attribute', 'lamp', 'env', 'site'"),
        (str, "--algorithm nowhere.lab:x", "There is no module 'nowhere.lab'"),
        (str, "--algorithm OWN.py:vrex", "is not package.module:name"),
        (str, "--algorithm OWN:vrexx", "Did you mean 'vrex'"),
        (str, "--algorithm OWN:variance", "has no holdfast.CustomAlgorithm 'variance'"),
        (str, "--algorithm OWN:unreduced", "It returned the shape (256,)"),
        (str, "--algorithm OWN:failing", "no attribute 'logits' (line 19 of"),
    ],
)
def test_mistakes_are_named(holdfast, tmp_path, own, damage, options, message):
    damage(write_task(tmp_path / "lamps"))
    run = holdfast(f"sweep lamps {options.replace('OWN', own) or '--algorithm erm'} {BUDGET}")
    assert (run.status, "Traceback" in run.err) == (2, False)
    assert message in run.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hyperparameters": {"eta": [1]}}, "function of a batch and of 'eta'"),
        ({"hyperparameters": {"weight": ["big"]}}, "must be a list of numbers"),
        ({"hyperparameters": {"learning_rate": [1]}}, "Rename yours"),
        ({"needs": "domain"}, "Did you mean 'domains'"),
    ],
)
def test_a_wrong_declaration_is_named(options, message):
    with pytest.raises(HoldfastError, match=message):
        CustomAlgorithm(lambda batch, weight=1: batch.losses.mean(), **options)


@pytest.mark.slow
def test_every_natural_task_reaches_a_table(holdfast, shared_data):
    tasks = [path.parent for path in sorted(shared_data.glob("natural/*/task.json"))]
    names = "--algorithm constant --algorithm vrex"
    run = holdfast(
        f"sweep {' '.join(map(str, tasks))} {names} --trials 1 --seeds 1 --steps 4 --out s"
    )
    assert run.status == 0, run.err
    rows = json.loads(holdfast("table s --json").out)
    assert len(rows) == 2 * len(tasks) > 0
    for task, row in zip(tasks, rows[::2], strict=True):
        label = json.loads((task / "task.json").read_text())["label"]
        train, test = (
            pd.read_csv(task / f"{n}.csv.gz", usecols=[label])[label] for n in ("train", "test")
        )
        if "rmse" in row:
            assert row["rmse"] == pytest.approx(
                np.mean((test - train.mean()) ** 2) ** 0.5, rel=0.03
            )
        elif train.value_counts(normalize=True).diff().iloc[1] < -0.02:
            assert row["accuracy"] == pytest.approx(np.mean(test == train.mode()[0]), abs=0.02)


def test_a_sweep_selects_and_scores_by_the_metric_that_it_is_given(holdfast, tmp_path):
    write_task(tmp_path / "task")
    sweep = f"sweep task --algorithm erm --algorithm auto --algorithm constant {BUDGET}"
    assert holdfast(f"{sweep} --metric auc").status == 0
    found = table(holdfast)
    assert (found["constant"]["auc"], found["auto"]["auc"] > 0.6) == (0.5, True)
    for record in SweepFolder(tmp_path / "s").records():
        assert record.metric == "auc"
    assert "AUC" in holdfast("table s --select oracle").out
    assert "another --metric" in holdfast(f"{sweep} --metric log-loss").err
    assert "for task folders" in holdfast("sweep slab-causal --metric auc --out t").err
