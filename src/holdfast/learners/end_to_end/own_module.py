"""The learner of the user's own `nn.Module`."""

import numpy as np
import torch

from holdfast.base.devices import snapshot
from holdfast.features.module_inputs import MODULE_BATCH_SIZE
from holdfast.features.module_network import ModuleNetwork
from holdfast.learners.end_to_end.learner import EndToEndLearner, EndToEndNetwork, Schedule
from holdfast.learners.learner import Candidate, Fold
from holdfast.learners.loop import NetworkArchitecture
from holdfast.model.predictors import DenseNetwork, Tuned


class ModuleLearner(EndToEndLearner):
    name = "module"
    view = None
    architecture = NetworkArchitecture(
        name="module",
        learning_rate=1e-3,
        batch_size=MODULE_BATCH_SIZE,
        steps=0,
        checkpoints=(0.1, 0.25, 0.5, 1.0),
    )
    schedule = Schedule(passes=20, fewest_steps=400, most_steps=5000, candidates=5)

    def suits_data(self) -> bool:
        return self.spec.module is not None

    def start(self, candidate: Candidate, fold: Fold, device: torch.device) -> EndToEndNetwork:
        model = ModuleNetwork(self.spec.module, self.data.inputs, fold.train.outputs, device)
        identity = DenseNetwork(np.arange(fold.train.outputs), (), ())
        return EndToEndNetwork(model, lambda: Tuned(identity, snapshot(model.module)))
