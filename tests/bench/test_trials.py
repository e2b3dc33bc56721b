"""Single jobs, in this process."""

import json
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from official_files import write_norb
from threadpoolctl import threadpool_limits

from holdfast import HoldfastError
from holdfast.algorithms.presets import SWEEP, names_for
from holdfast.bench.datasets import DATASETS
from holdfast.bench.folder import Entrant, Job
from holdfast.bench.papers import protocol
from holdfast.bench.papers.images import Backbone
from holdfast.bench.problem import draw_problem
from holdfast.bench.table import RULES, SeedRecords
from holdfast.bench.worker import record_job
from holdfast.causal.graph import Constraint

CPU = torch.device("cpu")
pytestmark = pytest.mark.filterwarnings("ignore::holdfast.errors.HoldfastWarning")


@pytest.fixture(autouse=True)
def one_thread():
    """As in a worker. Small products are slower on several."""
    with threadpool_limits(1):
        yield


def narrow(name):
    """The problem with a smaller network, for speed."""
    problem = draw_problem(name, 0, None, None)
    return replace(problem, dataset=replace(problem.dataset, hidden=(32, 32)))


def run(problem, algorithm, steps=8, trial=0, left_out=None, name="slab-causal", **changes):
    return record_job(
        Job(Entrant(name, algorithm, **changes), steps, 0, trial, left_out), problem, "cpu"
    )


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", names_for(SWEEP))
def test_test_labels_reach_no_model_and_no_blind_rule(algorithm):
    problem = narrow("slab-causal")
    shuffled = np.random.default_rng(0).permutation(problem.test.y)
    other = replace(problem, test=problem.test._replace(y=shuffled))
    first, second = (run(p, algorithm, trial=2) for p in (problem, other))
    assert all(trial.seen for trial in first.trials)
    assert [trial.seen for trial in first.trials] == [trial.seen for trial in second.trials]
    assert first.trials[0].targets != second.trials[0].targets
    extra = [[run(p, algorithm, trial=2, left_out=n) for n in (0, 1)] for p in (problem, other)]
    assert extra[0] == [replace(record, ceiling=first.ceiling) for record in extra[1]]
    blind = [rule for rule in RULES if "oracle" not in rule]
    assert len(blind) == 5
    for rule in blind:
        winners = (
            SeedRecords([main, *more]).winner(rule)
            for main, more in zip((first, second), extra, strict=True)
        )
        assert next(winners).settings == next(winners).settings


@pytest.mark.parametrize("algorithm", ["irm", "cdann", "rdm", "coral", "dfr", "cacm", "auto"])
def test_a_run_without_a_domain_trains_on_the_one_that_is_left(algorithm):
    problem = narrow("slab-causal")

    def scores(relabelled):
        """On domain 0's held-out rows, with other labels for one domain's training rows."""
        changed = (problem.domains == relabelled) & ~problem.train_held_out
        y = np.where(changed, 4 * (problem.train.y > 0), problem.train.y)
        rows = replace(problem, train=problem.train._replace(y=y))
        # A search's number is how many trials it has, and trial 0 of the others has the defaults.
        number, fixed = (1, ()) if algorithm == "auto" else (0, (("learning_rate", 0.03),))
        [trial] = run(rows, algorithm, trial=number, left_out=0, fixed=fixed).trials
        assert (trial.failure, trial.targets) == (None, [])
        assert trial.seen[-1].step == (1 if algorithm == "auto" else 8)
        return [seen.score for seen in trial.seen]

    assert scores(0) == scores(None) != scores(1)


@pytest.mark.parametrize("rate", [1e8, 1e30])
@pytest.mark.parametrize("algorithm", ["erm", "dfr"])
def test_overflow_in_the_logits_or_in_their_score_is_a_failure(algorithm, rate):
    problem = draw_problem("slab-causal", 0, None, None)
    with np.errstate(all="ignore"):
        [trial] = run(problem, algorithm, fixed=(("learning_rate", rate),)).trials
    assert bool(trial.seen) != bool(trial.failure)
    assert np.isfinite([seen.shift_loss for seen in trial.seen]).all()
    assert trial.failure or (algorithm, rate) == ("dfr", 1e8)


def test_the_correct_constraint_beats_the_incorrect_one():
    problem, fixed = narrow("slab-causal"), (("learning_rate", 0.01), ("penalty", 1.0))
    correct, incorrect = (
        SeedRecords([run(problem, "cacm", 1000, fixed=fixed, constraints=constraints)])
        .winner("reweighted")
        .target
        for constraints in (None, (Constraint("tied", ("env",)),))
    )
    assert correct.score > 0.8
    assert correct.worst_group > incorrect.worst_group + 0.2


def test_the_domain_changes_what_a_rival_compares():
    by_env, by_attribute = (run(narrow("slab-causal"), "vrex", domain=d) for d in (None, "tied"))
    assert by_env.trials[0].seen != by_attribute.trials[0].seen


def test_a_hidden_confounder_is_permuted_and_never_balanced():
    record = run(narrow("slab-confounded"), "balanced", name="slab-confounded")
    assert (record.method, record.trials[0].sampler) == ("permuted", "even_domains")
    assert record.ceiling.score == 1
    assert run(narrow("slab-causal"), "balanced").trials[0].sampler == "balanced"


def test_settings_stay_within_table_20():
    def seen(dataset, algorithm, name):
        jobs = (Job(Entrant(dataset, algorithm), 1, 0, trial) for trial in range(20))
        return {protocol.setting(job, DATASETS[dataset]).get(name) for job in jobs}

    assert seen("mnist-both", "cacm", "learning_rate") == {1e-2, 1e-3, 1e-4, 1e-5}
    assert seen("mnist-both", "cacm", "gamma") == {1e-2, 1e-4, 1e-6}
    assert seen("mnist-both", "irm", "penalty") == {0.01, 0.1, 1, 10, 100}
    assert seen("mnist-both", "erm", "weight_decay") == {0}
    assert len(seen("slab-both", "erm", "weight_decay")) == 20
    assert seen("slab-both", "cacm", "kernel") == {"mean"}
    assert seen("norb-both", "dann", "dropout") == {0, 0.1, 0.5}


@pytest.fixture(scope="module")
def norb(tmp_path_factory):
    try:
        Backbone("microsoft/resnet-18", CPU)
    except HoldfastError as error:
        pytest.skip(str(error))
    return write_norb(tmp_path_factory.mktemp("norb"), [0], [0, 12, 24], side=32)


@pytest.mark.slow
def test_norb_runs_from_its_files_to_a_table(norb, holdfast):
    names = "--algorithm cacm --algorithm auto --algorithm balanced-linear"
    budget = "--trials 1 --seeds 1 --steps 4"
    assert holdfast(f"sweep norb-both {names} {budget} --data {norb} --out s").status == 0
    rows = json.loads(holdfast("table s --json").out)
    assert [row["selection"] for row in rows] == ["reweighted"] * 3
    # Stripes are easy for the frozen features, and chance is a fifth.
    assert all(row["accuracy"] > 0.5 for row in rows[1:])


@pytest.mark.parametrize("algorithm", ["sam", "urm", "dfr", "cdann"])
@pytest.mark.slow
def test_each_kind_of_algorithm_works_on_the_pretrained_network(norb, algorithm):
    problem = draw_problem("norb-both", 0, None, norb)
    problem = replace(problem, dataset=replace(problem.dataset, batch_size=16))
    fixed = (("dropout", 0.5), ("learning_rate", 1e-4))
    [trial] = run(problem, algorithm, 2, name="norb-both", fixed=fixed).trials
    assert trial.failure is None
    assert trial.seen[-1].shift_loss < (np.log(5) if algorithm == "dfr" else 2 * np.log(5))


@pytest.mark.slow
def test_fine_tuning_moves_the_pretrained_weights_and_not_their_statistics(norb, monkeypatch):
    backbone, problem = (
        Backbone("microsoft/resnet-18", CPU),
        draw_problem("norb-both", 0, None, norb),
    )
    before = deepcopy(backbone.state_dict())
    monkeypatch.setattr("holdfast.bench.papers.learner.Backbone", lambda *_: backbone)
    problem = replace(problem, dataset=replace(problem.dataset, batch_size=32))
    [trial] = run(problem, "erm", 8, name="norb-both", fixed=(("learning_rate", 1e-4),)).trials
    moved = {key for key, value in backbone.state_dict().items() if not value.equal(before[key])}
    assert moved == dict(backbone.named_parameters()).keys()
    assert trial.targets[-1].score > 0.7
