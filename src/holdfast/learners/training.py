"""One learner for all candidates of a fit: it hands each to the learner of its kind."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch

from holdfast.base.progress import Progress, show_progress
from holdfast.data.spec import Options
from holdfast.data.trainset import Task
from holdfast.features.encoding import TableEncoder
from holdfast.features.module_inputs import ModuleRows
from holdfast.learners.end_to_end.finetuned import FinetunedNetwork
from holdfast.learners.end_to_end.learner import EndToEndLearner, EndToEndNetwork
from holdfast.learners.end_to_end.own_module import OwnNetwork
from holdfast.learners.learner import Candidate, Fold, Learner, Result
from holdfast.learners.networks.binned import needs_bins, on_bins
from holdfast.learners.networks.learner import NetworkLearner
from holdfast.learners.trees import TreeLearner
from holdfast.model.model import AnyEncoder
from holdfast.model.predictors import Predictor
from holdfast.search.candidates import LINEAR
from holdfast.tables.inputs import Table

_HEAD_L2 = 10.0


@dataclass(frozen=True)
class Trainer:
    title: str
    options: Options
    device: torch.device
    encoder: AnyEncoder
    # What whole networks read, since the task's features are not enough for them.
    inputs: Table | ModuleRows

    def __call__(
        self, task: Task, candidates: Sequence[Candidate], folds: Sequence[Fold]
    ) -> Iterator[Result]:
        kinds = defaultdict(list)
        for c in candidates:
            kinds["binned" if needs_bins(task, c) else c.architecture.kind].append(c)
        with show_progress(self.options.verbose, self.title) as progress:
            for kind, own in sorted(kinds.items()):
                # Beside a whole network, the others take no time to speak of.
                share = kind == "whole" if "whole" in kinds else len(own) / len(candidates)
                yield from self._learner(kind, progress, share)(task, own, folds)

    def _learner(self, kind: str, whole_progress: Progress, share: float) -> Learner:
        def progress(done: float) -> None:
            whole_progress(share * done)

        if kind == "trees":
            return TreeLearner(self.options.seed, progress)
        if kind == "whole":
            return EndToEndLearner(self.options.seed, self.device, self._start, progress)
        learner = NetworkLearner(self.options.seed, self.device, progress)
        return on_bins(learner) if kind == "binned" else learner

    def _start(self, task: Task, candidate: Candidate, fold: Fold) -> EndToEndNetwork:
        if isinstance(self.inputs, ModuleRows):
            return OwnNetwork(self.options.module, self.inputs, task.outputs, self.device)
        probe = replace(
            candidate, architecture=LINEAR, setting={**candidate.setting, "l2": _HEAD_L2}
        )
        *_, result = NetworkLearner(self.options.seed, self.device)(task, [probe], [fold])
        [head] = result.predictors
        assert isinstance(head, Predictor)
        assert isinstance(self.encoder, TableEncoder)
        return FinetunedNetwork(self.encoder, self.inputs, task.features.matrix, head, self.device)
