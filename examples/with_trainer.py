"""The penalty in Hugging Face's Trainer. It works alike for a model that returns `logits`."""

import tempfile

import torch
import torch.nn.functional as F
from shortcut import report, sample
from torch import nn
from torch.utils.data import StackDataset
from transformers import Trainer, TrainingArguments

from holdfast import CACMPenalty, balancing_weights

SHIFTS = {"color": "causal"}


class InvariantTrainer(Trainer):
    # With one process, `distributed` changes nothing.
    penalty = CACMPenalty(SHIFTS, distributed=True)

    def compute_loss(self, model, inputs, return_outputs=False, **_):
        y, color, weight = (inputs.pop(name) for name in ("labels", "color", "weight"))
        logits = model(**inputs)
        loss = (weight * F.cross_entropy(logits, y, reduction="none")).mean()
        loss = loss + self.penalty(logits, y, {"color": color})
        return (loss, {"logits": logits}) if return_outputs else loss


torch.manual_seed(0)
x, y, color = sample(3000, agreement=0.9)
weight = torch.tensor(balancing_weights(y, {"color": color}, SHIFTS), dtype=torch.float32)
network = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 2))
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        # Otherwise the Trainer drops the attribute, which the model does not take.
        remove_unused_columns=False,
        per_device_train_batch_size=128,
        num_train_epochs=6,
        learning_rate=0.01,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    rows = StackDataset(input=x, labels=y, color=color, weight=weight)
    InvariantTrainer(network, arguments, train_dataset=rows).train()
report(network)
