import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from official_files import write_celeba, write_coco, write_hatexplain, write_mnist
from threadpoolctl import threadpool_limits

from holdfast import HoldfastError
from holdfast.algorithms.needs import provided_by
from holdfast.bench.datasets import mnist, photos
from holdfast.bench.folder import Entrant, Job
from holdfast.bench.papers import protocol
from holdfast.bench.papers.images import Backbone
from holdfast.bench.plan import FOR_CAUSES, IMC_RIVALS
from holdfast.bench.problem import draw_problem
from holdfast.bench.table import Option, choose_blind
from holdfast.bench.trials import prepare_problem
from holdfast.bench.worker import record_job
from holdfast.data.data import TrainSet

CPU = torch.device("cpu")
NETWORKS = (*IMC_RIVALS, "multicause")


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def words():
    return draw_problem("synthetic-nlp", 0, None, None)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mnist, "ROWS", (200, 40, 40))
        folder = write_mnist(tmp_path_factory.mktemp("mnist"), 600)
        return draw_problem("odds-evens", 0, None, folder)


def trial(problem, name, algorithm, steps=5, device="cpu", **changes):
    [found] = record_job(
        Job(Entrant(name, algorithm, **changes), steps, 0, 0), problem, device
    ).trials
    return found


def test_erm_misses_the_long_list_and_multicause_learns_it(words):
    erm, ours = (
        trial(words, "synthetic-nlp", name, 700).targets[-1] for name in ("erm", "multicause")
    )
    assert erm.best_cause - erm.worst_cause > 0.25
    assert min(ours.worst_cause, ours.worst_subgroup) > 0.9


@pytest.mark.slow
def test_multicause_learns_the_handwriting(shared_data):
    problem = draw_problem("odds-evens", 0, None, shared_data)
    # Plain training ends near 0.7.
    assert trial(problem, "odds-evens", "multicause", 500).targets[-1].worst_cause > 0.8


def test_a_constant_scores_as_in_the_supplement(digits):
    [target] = trial(digits, "odds-evens", "constant").targets
    assert (target.worst_group, target.worst_subgroup) == (0, 0)
    assert target.worst_cause == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("algorithm", NETWORKS)
def test_without_annotations_neither_causes_nor_test_labels_reach_training(algorithm, digits):
    train = digits.train._replace(causes=digits.train.causes[::-1])
    other = replace(digits, train=train, test=digits.test._replace(y=np.roll(digits.test.y, 1)))
    first, second = (trial(problem, "odds-evens", algorithm) for problem in (digits, other))
    assert first.seen == second.seen != []


@pytest.mark.parametrize("algorithm", ["groupdro", "multicause"])
def test_with_annotations_they_do(algorithm, digits):
    with_them, without = (
        trial(digits, "odds-evens", algorithm, annotated=known) for known in (True, None)
    )
    assert with_them.seen != without.seen


@pytest.mark.parametrize("algorithm", NETWORKS)
def test_only_the_daggered_algorithms_keep_the_original_classes(algorithm, words):
    y = words.train.y
    rows = np.flatnonzero((y == 0) | (np.arange(len(y)) % 4 == 0))
    entrant = Entrant("synthetic-nlp", algorithm)
    data = prepare_problem(words, entrant, 0, "cpu").data
    train = protocol.with_imc_groups(TrainSet.fit(data, rows), words, annotated=False)
    batches = protocol.algorithm(entrant, words.dataset, provided_by(data)).batches(
        train, np.arange(len(rows)), 64, np.random.default_rng(0)
    )
    share = np.mean([train.y[next(batches)] == 0 for _ in range(200)])
    assert share == pytest.approx(2 / 3 if algorithm in ("erm", "sam") else 1 / 3, abs=0.03)


def test_the_two_rules_of_the_paper_choose_differently():
    options = [Option(0, 0, True, 0.9, 0, None, 0.2), Option(1, 0, True, 0.8, 0, None, 0.7)]
    assert [choose_blind(options, rule).trial for rule in ("average", "worst-class")] == [0, 1]


@pytest.mark.slow
def test_a_sweep_of_every_default_algorithm_reaches_a_table(holdfast, tmp_path, in_process):
    write_hatexplain(tmp_path / "dataset.json")
    budget = "--trials 1 --seeds 1 --steps 60 --workers 1"
    assert holdfast(f"sweep hatexplain {budget} --single-cause 0.3 --data . --out s").status == 0
    rows = json.loads(holdfast("table s --json").out)
    assert tuple(row["algorithm"] for row in rows) == FOR_CAUSES
    assert {row["variant"] for row in rows} == {"single cause 0.3"}
    assert [row["selection"] for row in rows[-2:]] == ["reweighted", "masked"]
    assert [rows[n]["worst_subgroup"] for n in (0, -1)] == [0, 1]
    text = holdfast("table s --select worst-class").out
    assert all(words in text for words in ("best cause", "worst subgroup", "worst-class"))


def test_auto_takes_the_texts_and_their_annotations(tmp_path):
    problem = draw_problem("hatexplain", 0, None, write_hatexplain(tmp_path / "dataset.json"))
    record = record_job(Job(Entrant("hatexplain", "auto"), 30, 0, 1), problem, "cpu")
    assert (record.method, record.own_choice.target.worst_subgroup) == ("reweighted", 1)


@pytest.mark.parametrize(
    ("name", "write"), [("celeba-jewelry", write_celeba), ("coco-bag", write_coco)]
)
@pytest.mark.slow
def test_every_algorithm_fine_tunes_on_photos(name, write, tmp_path, monkeypatch):
    try:
        Backbone("microsoft/resnet-18", CPU)
    except HoldfastError as error:
        pytest.skip(str(error))
    monkeypatch.setattr(photos, "SIDE", 16)
    problem = draw_problem(name, 0, None, write(tmp_path), 0.3)
    problem = replace(problem, dataset=replace(problem.dataset, batch_size=8))
    for algorithm in NETWORKS:
        found = trial(problem, name, algorithm, 1)
        assert (found.failure, [seen.step for seen in found.seen]) == (None, [1])
        assert found.targets[0].worst_cause is not None


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_masked_images_train_on_a_gpu(digits):
    found = trial(digits, "odds-evens", "multicause", 100, "cuda")
    assert found.targets[-1].best_cause > 0.9


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("synthetic-nlp --single-cause 4", "from 0 to 1"),
        ("synthetic-nlp --single-cause nan", "from 0 to 1"),
        ("slab-causal --annotations", "has one cause"),
        ("synthetic-nlp --algorithm cacm", "no constraint"),
        ("synthetic-nlp --domain attribute", "Unknown domain"),
        ("synthetic-nlp --set mask=2", "from 0 to 1"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, words, holdfast):
    run = holdfast(f"sweep {options} --out s")
    assert (run.status, words in run.err) == (2, True)
