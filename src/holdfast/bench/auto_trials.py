"""`auto` in a sweep: the search that `fit` runs on networks, with each candidate written down."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from holdfast.algorithms import ALGORITHMS
from holdfast.bench.datasets.dataset import LABEL
from holdfast.bench.inputs import TEXT, text_table
from holdfast.bench.papers.protocol import is_annotated
from holdfast.bench.problem import Problem
from holdfast.bench.records import AUTO, Job, OwnChoice, TargetScores, Trial, ValidationScores
from holdfast.data.preparing import Prepared, prepare
from holdfast.data.roles import Roles
from holdfast.data.spec import Options
from holdfast.data.trainset import Task
from holdfast.errors import HoldfastError
from holdfast.features.columns import Matrix
from holdfast.features.encoding import TableEncoder
from holdfast.learners.learner import Candidate, Fold, Result
from holdfast.learners.networks.learner import NetworkLearner
from holdfast.search.candidates import FAMILIES, candidates
from holdfast.search.run import search
from holdfast.search.validation import Method, plan_judging
from holdfast.tables.inputs import array_names


def run_auto(
    job: Job, problem: Problem, device: torch.device
) -> tuple[Method, list[Trial], OwnChoice | None]:
    ready = _prepare(job, problem)
    task, validation = ready.task, ready.validation(job.seed)
    folds = validation.folds if job.left_out is None else [problem.fold(job.left_out)]
    ours = candidates(task, FAMILIES[AUTO], len(folds), job.steps)[: job.trial]
    rows = np.concatenate([fold.held_out for fold in folds])
    judged = plan_judging(task, ready.shift).rows.take(rows)
    assert isinstance(ready.encoder, TableEncoder)
    test = ready.encoder.encode(_table(problem, problem.test.inputs)).matrix
    seen: dict[Candidate, list[ValidationScores]] = defaultdict(list)
    targets: dict[Candidate, list[TargetScores]] = defaultdict(list)
    failures: dict[Candidate, str] = {}

    def learner(task: Task, asked: Sequence[Candidate], folds: Sequence[Fold]) -> Iterator[Result]:
        for result in NetworkLearner(job.seed, device)(task, asked, folds):
            candidate, logits = result.candidate, (result.logits, result.shifted_logits)
            if (scores := problem.seen(result.step, rows, judged, *logits)) is None:
                failures.setdefault(candidate, f"diverged by step {result.step}")
            elif candidate in ours:
                seen[candidate].append(scores)
                if job.left_out is None:
                    targets[candidate].append(_target(problem, result, validation.serving, test))
            yield result

    choice = None
    if job.left_out is not None:
        list(learner(task, ours, folds))
    else:
        try:
            ensemble = search(task, validation, learner, AUTO, job.trial, job.steps, ours).chosen
        except HoldfastError:
            if not set(ours) <= set(failures):
                raise
        else:
            members: list[dict[str, float | str]] = [
                {"recipe": m.algorithm, "model": m.model, **m.setting}
                | {"step": m.step, "share": m.share}
                for m in ensemble.members
            ]
            choice = OwnChoice(problem.target(ensemble.logits(test).argmax(axis=1)), members)
    trials = [
        Trial(
            {"recipe": c.algorithm, "model": c.architecture.name, **c.setting},
            _sampler(c.algorithm),
            [] if c in failures else seen[c],
            [] if c in failures else targets[c],
            failures.get(c),
        )
        for c in ours
    ]
    return validation.method, trials, choice


def _prepare(job: Job, problem: Problem) -> Prepared:
    dataset, train = problem.dataset, problem.train
    guides = {name: pd.Series(codes, name=name) for name, codes in train.codes.items()}
    kept = tuple(name for name in dataset.columns if name in dataset.shifts)
    causes: tuple[str, ...] = ()
    if train.causes is not None and is_annotated(job.entrant):
        causes = dataset.causes
        guides |= {n: pd.Series(has, name=n) for n, has in zip(causes, train.causes.T, strict=True)}
    roles = Roles((TEXT,) * problem.has_texts, (), kept, causes)
    table, labels = _table(problem, train.inputs), pd.Series(train.y, name=LABEL)
    ready = prepare(table, labels, guides, dataset.graph, roles, Options(seed=job.seed))
    # The papers compare networks.
    return ready._replace(task=replace(ready.task, for_trees=False))


def _table(problem: Problem, inputs: np.ndarray) -> pd.DataFrame:
    if problem.has_texts:
        return text_table(inputs)
    return pd.DataFrame(inputs, columns=problem.dataset.columns or array_names(inputs.shape[1]))


def _target(problem: Problem, result: Result, serving: slice, test: Matrix) -> TargetScores:
    logits = np.mean([predictor.logits(test) for predictor in result.predictors[serving]], axis=0)
    return problem.target(logits.argmax(axis=1))


def _sampler(recipe: str) -> str:
    batches = ALGORITHMS[recipe].batches
    return getattr(batches, "func", batches).__name__
