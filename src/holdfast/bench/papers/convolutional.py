"""A small convolutional network, for the generated images. A trial takes seconds on one core."""

from torch import Tensor, nn

from holdfast.algorithms.stack import Stack
from holdfast.bench.papers.images import Trunk


class Convolutional(Trunk):
    """Three layers with batch normalisation, then the largest value of each channel."""

    def __init__(self, stack: Stack, bounded: bool) -> None:
        super().__init__(stack.device, stack.width)
        self.layers = nn.Sequential(
            _convolution(stack, 3 if stack.inputs.ndim > 3 else 1, 16, 5, stride=2),
            *_halved(16),
            _convolution(stack, 16, 32, 3),
            *_halved(32),
            _convolution(stack, 32, stack.width, 3),
            nn.BatchNorm2d(stack.width),
            nn.Tanh() if bounded else nn.ReLU(inplace=True),
        ).to(stack.device)

    def maps(self, pixels: Tensor) -> Tensor:
        return self.layers(2 * pixels - 1)

    def pooled(self, maps: Tensor) -> Tensor:
        return maps.amax((2, 3))


def _convolution(stack: Stack, inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    """With PyTorch's starting weights, but from the stack's random numbers."""
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False, device="meta")
    start = stack.uniform(outputs, size, size, inputs)[0] / (inputs * size**2) ** 0.5
    # Channels last in memory is much the faster on a CPU.
    layer.weight = nn.Parameter(start.permute(0, 3, 1, 2))
    return layer


def _halved(channels: int) -> list[nn.Module]:
    return [nn.MaxPool2d(2, ceil_mode=True), nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
