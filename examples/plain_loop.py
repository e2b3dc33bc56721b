"""The sampler, the penalty and the score in a plain PyTorch loop."""

import copy

import torch
import torch.nn.functional as F
from shortcut import report, sample
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from holdfast import CACMPenalty, CellSampler, shift_accuracy

torch.manual_seed(0)
shifts = {"color": "causal"}
x, y, color = sample(3000, agreement=0.9)
held_x, held_y, held_color = sample(1000, agreement=0.9)

sampler = CellSampler(y, {"color": color}, shifts, batch_size=128)
loader = DataLoader(TensorDataset(x, y, color), batch_sampler=sampler)
network = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 2))
optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
penalty = CACMPenalty(shifts)

checkpoints = []
for _ in range(6):
    for inputs, labels, colors in loader:
        logits = network(inputs)
        loss = F.cross_entropy(logits, labels) + penalty(logits, labels, {"color": colors})
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    score = shift_accuracy(held_y, network(held_x).argmax(1), {"color": held_color}, shifts)
    checkpoints.append((score, copy.deepcopy(network)))

report(max(checkpoints, key=lambda checkpoint: checkpoint[0])[1])
