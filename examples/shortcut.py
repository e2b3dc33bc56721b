"""The data of the examples. One input tells the class with noise, and the other shows a colour."""

import torch


def sample(rows: int, agreement: float) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Inputs, labels, and colours that equal the label this often."""
    y = torch.randint(2, (rows,))
    color = torch.where(torch.rand(rows) < agreement, y, 1 - y)
    x = torch.stack([2 * y - 1 + torch.randn(rows), 2 * color - 1 + 0.1 * torch.randn(rows)], 1)
    return x, y, color


def report(network) -> None:
    """The best possible is 0.84. ERM gets about 0.45."""
    x, y, _ = sample(5000, agreement=0.1)
    right = network.cpu()(x).argmax(1) == y
    print(f"Accuracy with the correlation reversed: {right.float().mean():.3f}")
