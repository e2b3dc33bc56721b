"""An algorithm of your own: CVaR over domains, which trains on the worst share of them.

holdfast sweep TASK_FOLDER --algorithm examples.own_algorithm:worst_domains --out runs
"""

import math

import torch

from holdfast import CustomAlgorithm


def loss(batch, share, warm_up):
    risks = torch.stack([batch.losses[batch.domain == d].mean() for d in batch.domain.unique()])
    if batch.progress < warm_up:
        return risks.mean()
    return risks.topk(math.ceil(share * len(risks))).values.mean()


worst_domains = CustomAlgorithm(
    loss, hyperparameters={"share": [0.5, 0.25, 0.75], "warm_up": [0.2, 0.0]}, needs=["domains"]
)
