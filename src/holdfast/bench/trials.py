"""A job's candidates on the path of `fit`, from what the entrant may know to every checkpoint."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from holdfast.algorithms.lookup import shared_needs
from holdfast.algorithms.needs import Need
from holdfast.algorithms.presets import find_preset
from holdfast.algorithms.space import Setting
from holdfast.base.groups import Floats
from holdfast.bench.datasets.dataset import Dataset
from holdfast.bench.folder import (
    MASKED,
    Entrant,
    Job,
    OwnChoice,
    TargetScores,
    Trial,
    ValidationScores,
)
from holdfast.bench.papers import protocol
from holdfast.bench.papers.inputs import TEXT, as_inputs, paper_encoder, with_image_features
from holdfast.bench.papers.learner import PaperLearner
from holdfast.bench.problem import Problem
from holdfast.causal.constraints import derive_constraints
from holdfast.data.data import Data
from holdfast.data.metadata import Metadata, Origins
from holdfast.data.preparing import checked_rows, prepare
from holdfast.data.spec import Roles, Spec
from holdfast.errors import HoldfastError
from holdfast.features.views import Views
from holdfast.learners.jobs import LEARNERS, train_candidates
from holdfast.learners.learner import Candidate, Fold, Result
from holdfast.learners.linear import LinearLearner
from holdfast.learners.networks.learner import NetworkLearner
from holdfast.metrics.groups import by_group
from holdfast.metrics.metric import main_metric
from holdfast.search.candidates import line_up
from holdfast.search.criterion import rate
from holdfast.search.run import Trainers, search
from holdfast.search.scored_rows import Weighting, plan_weighting, with_masks
from holdfast.search.splits import Splitting
from holdfast.search.validation import Validation, plan_validation


class Prepared(NamedTuple):
    data: Data
    weighting: Weighting
    # The test domain's features.
    test: Views


@lru_cache(maxsize=1)
def prepare_problem(problem: Problem, entrant: Entrant, seed: int, device: str) -> Prepared:
    """A task or a search gets the features of `fit`. A paper's own trial gets the paper's."""
    dataset, preset = problem.dataset, find_preset(entrant.algorithm)
    if dataset.has_images and preset.among:
        problem = with_image_features(problem, device)
    inputs, test = (
        as_inputs(rows.inputs, dataset, preset.is_search) for rows in (problem.train, problem.test)
    )
    spec = Spec(
        graph=dataset.graph,
        roles=dataset.roles or Roles(),
        label_kind=type(problem.label_kind),
        goal=problem.goal,
        algorithm=entrant.algorithm,
        domain=entrant.domain or dataset.default_domain,
        seed=seed,
        device=device,
        workers=1,
    )
    constraints = derive_constraints(dataset.graph)
    metadata = Metadata(
        spec.graph, constraints, problem.label_kind, problem.train.y, problem.nuisances
    )
    masked = Need.MASKS in shared_needs(entrant.algorithm)
    annotated = bool(dataset.causes) and protocol.is_annotated(entrant, dataset)
    if dataset.roles is not None:
        origins = Origins.read(spec.roles, {name: inputs[name] for name in spec.roles.origins})
        data = prepare(spec, replace(metadata, origins=origins), inputs, masked)
    elif preset.is_search:
        data = _for_a_search(problem, annotated, spec, metadata, inputs)
    else:
        data = _as_in_the_paper(dataset, entrant, spec, metadata, inputs, masked)
    weighting = plan_weighting(data)
    if annotated and not preset.is_search:
        weighting = protocol.over_causes(problem, weighting)
    return Prepared(data, with_masks(data, weighting) if masked else weighting, data.views_of(test))


def _for_a_search(
    problem: Problem, annotated: bool, spec: Spec, metadata: Metadata, table: pd.DataFrame
) -> Data:
    dataset = problem.dataset
    kept = tuple(name for name in dataset.columns if name in dataset.shifts)
    roles = Roles(text=(TEXT,) * (TEXT in table), keep=kept, causes=dataset.causes * annotated)
    if annotated:
        metadata = replace(metadata, causes=np.asarray(problem.train.causes, dtype=np.int64))
    return prepare(replace(spec, roles=roles), metadata, table)


def _as_in_the_paper(
    dataset: Dataset, entrant: Entrant, spec: Spec, metadata: Metadata, inputs: Any, masked: bool
) -> Data:
    metadata = replace(metadata, constraints=protocol.constraints(dataset))
    coded = checked_rows(metadata)
    if entrant.constraints is not None:
        # A wrong constraint changes training alone. Selection still goes by the true graph.
        metadata = replace(metadata, constraints=entrant.constraints)
    return Data(spec, metadata, coded, inputs, paper_encoder(dataset, inputs), masked)


class Recorder:
    """Scores results as they pass. Nothing that it reads of the test domain goes back."""

    def __init__(self, problem: Problem, validation: Validation, test: Views | None) -> None:
        """An extra run, which only serves a selection rule, gets no `test`."""
        self._problem, self._validation, self._test = problem, validation, test
        held_out = np.concatenate([fold.held_out for fold in validation.folds])
        # The IMC paper takes the mean over rows, and the CACM paper over domains.
        self._domains = problem.domains[held_out] * (not problem.dataset.causes)
        self._criterion = validation.criterion()
        self._seen: dict[Candidate, list[ValidationScores]] = defaultdict(list)
        self._targets: dict[Candidate, list[TargetScores]] = defaultdict(list)
        self.failures: dict[Candidate, str] = {}

    def passing(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            candidate, masked = result.candidate, result.masked_outputs
            shifted = result.shifted_outputs if masked is None else masked
            if (scores := self.validation_scores(result.step, result.outputs, shifted)) is None:
                self.failures.setdefault(candidate, f"diverged by step {result.step}")
            else:
                self._seen[candidate].append(scores)
                if (test := self._test) is not None:
                    serving = result.predictors[-1 if self._validation.final else 0 :]
                    outputs = np.mean([predictor.outputs(test) for predictor in serving], axis=0)
                    self._targets[candidate].append(self.target_scores(outputs))
            yield result

    def trial(self, candidate: Candidate, setting: Setting) -> Trial:
        sampler = candidate.algorithm.batches.name
        if failure := self.failures.get(candidate):
            return Trial(dict(setting), sampler, [], [], failure)
        return Trial(dict(setting), sampler, self._seen[candidate], self._targets[candidate])

    def validation_scores(
        self, step: int, outputs: Floats, shifted: Floats
    ) -> ValidationScores | None:
        """None means that it diverged."""
        loss = rate(self._criterion, shifted, 0).score
        if not (np.isfinite(loss) and np.isfinite(outputs).all()):
            return None
        kind, truth = self._problem.label_kind, self._validation.label
        predictions = kind.predictions(outputs)
        metric, score = (
            main_metric(kind),
            self._problem.mean_score(truth, predictions, self._domains),
        )
        by_class = by_group(metric, truth, predictions, kind.strata(truth))
        return ValidationScores(step, score, loss, metric.worst(by_class))

    def target_scores(self, outputs: Floats, bias: Floats | float = 0.0) -> TargetScores:
        return self._problem.target(self._problem.label_kind.predictions(outputs, bias))


class Trials(NamedTuple):
    # How held-out rows stood in for the test domain.
    method: str
    trials: list[Trial]
    own_choice: OwnChoice | None = None


def run_trial(job: Job, problem: Problem, prepared: Prepared) -> Trials:
    """One draw of the papers' random search."""
    validation = _papers_validation(job, problem, prepared)
    if problem.dataset.causes:
        [fold], annotated = validation.folds, protocol.is_annotated(job.entrant, problem.dataset)
        train = protocol.with_imc_groups(fold.train, problem, annotated)
        validation = replace(validation, folds=[replace(fold, train=train)])
    recorder = Recorder(problem, validation, prepared.test if job.left_out is None else None)
    learner = PaperLearner(prepared.data, job, problem.dataset)
    candidate = learner.candidate()
    for _ in recorder.passing(learner.train([candidate], validation.folds, lambda share: None)):
        if recorder.failures:
            break
    method = validation.method if prepared.weighting.masked is None else MASKED
    return Trials(method, [recorder.trial(candidate, candidate.setting)])


def run_search(job: Job, problem: Problem, prepared: Prepared) -> Trials:
    """The search of `fit`. An extra run trains its candidates without one domain."""
    data = prepared.data
    data = replace(data, spec=replace(data.spec, trials=job.trial, steps=job.steps))
    own = plan_validation(data)
    validation = own if job.left_out is None else _papers_validation(job, problem, prepared)
    # The papers compare networks, and every trial counts. A task gets all that `fit` does.
    is_task = problem.dataset.roles is not None
    named = find_preset(job.entrant.algorithm).learner
    networks = [named] if named else [LinearLearner.name, NetworkLearner.name]
    learners = LEARNERS if is_task else networks
    lineup = line_up(data, len(validation.folds), learners)
    ours = lineup.ours
    recorder = Recorder(problem, validation, prepared.test if job.left_out is None else None)

    def train(candidates: Sequence[Candidate], folds: Sequence[Fold]) -> Iterator[Result]:
        """Any trial may be chosen by some rule, so each gets its final model."""
        final = [validation.final] if validation.final else []
        return recorder.passing(train_candidates(data, candidates, [*folds, *final]))

    choice = None
    if job.left_out is not None:
        list(train(ours.candidates, validation.folds))
    else:
        try:
            unrecorded = partial(train_candidates, data)
            trainers = Trainers(train, unrecorded, unrecorded if is_task else None)
            chosen = search(lineup, validation, trainers)[0].chosen
        except HoldfastError:
            if not set(ours.candidates) <= set(recorder.failures):
                raise
        else:
            members: list[dict[str, float | str]] = [
                {"recipe": m.algorithm, "model": m.model, **m.setting}
                | {"step": m.step, "share": m.share}
                for m in chosen.members
            ]
            outputs, bias = chosen.outputs(prepared.test), np.array(chosen.decision_bias or 0.0)
            choice = OwnChoice(recorder.target_scores(outputs, bias), members)
    trials = [
        recorder.trial(c, {"recipe": c.algorithm.name, "model": c.architecture.name, **c.setting})
        for c in ours.candidates
    ]
    return Trials(own.method, trials, choice)


def run_constant(job: Job, problem: Problem, prepared: Prepared) -> Trials:
    """What is best for the training rows, whatever the input."""
    plain = prepared._replace(weighting=Weighting(prepared.weighting.rows.unshifted))
    validation = _papers_validation(job, problem, plain)
    recorder, outputs = Recorder(problem, validation, None), validation.priors
    seen = recorder.validation_scores(0, outputs, outputs)
    assert seen is not None
    target = recorder.target_scores(np.tile(outputs[0], (len(problem.test.y), 1)))
    return Trials("ordinary", [Trial({}, "none", [seen], [target] if job.left_out is None else [])])


def _papers_validation(job: Job, problem: Problem, prepared: Prepared) -> Validation:
    splitting = Splitting([problem.split(job.left_out)])
    return Validation.of(prepared.data, splitting, prepared.weighting)
