"""The penalty in a LightningModule, with accuracy under shift as the validation metric."""

import lightning
import torch
import torch.nn.functional as F
from shortcut import report, sample
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from holdfast import CACMPenalty, CellSampler, shift_accuracy

SHIFTS = {"color": "causal"}


class Invariant(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 2))
        self.penalty = CACMPenalty(SHIFTS)
        self.held_out = []

    def training_step(self, batch):
        x, y, color = batch
        logits = self.network(x)
        return F.cross_entropy(logits, y) + self.penalty(logits, y, {"color": color})

    def validation_step(self, batch):
        x, y, color = batch
        self.held_out.append(torch.stack([y, self.network(x).argmax(1), color]))

    def on_validation_epoch_end(self):
        y, predictions, color = torch.cat(self.held_out, dim=1)
        self.log("shift_accuracy", shift_accuracy(y, predictions, {"color": color}, SHIFTS))
        self.held_out.clear()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)


torch.manual_seed(0)
x, y, color = sample(3000, agreement=0.9)
sampler = CellSampler(y, {"color": color}, SHIFTS, batch_size=128)
model = Invariant()
trainer = lightning.Trainer(
    max_epochs=6,
    devices=1,
    callbacks=[lightning.pytorch.callbacks.EarlyStopping("shift_accuracy", mode="max")],
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(
    model,
    DataLoader(TensorDataset(x, y, color), batch_sampler=sampler),
    DataLoader(TensorDataset(*sample(1000, agreement=0.9)), batch_size=500),
)
report(model.network)
