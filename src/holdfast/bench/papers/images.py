"""The papers' image networks, pretrained or small, each as a stack of one trial."""

import numpy as np
import torch
from torch import Tensor, nn

from holdfast.algorithms.stack import Pass, SingleNetwork, Stack
from holdfast.base.groups import Codes, Floats
from holdfast.features.pretrained.source import loading
from holdfast.features.views import Matrix, Views
from holdfast.learners.networks.stacked import decaying

_IMAGES_PER_CHUNK = 64

# ImageNet's, as the pretrained networks expect.
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Trunk(nn.Module):
    def __init__(self, device: torch.device, width: int) -> None:
        super().__init__()
        self.device, self.width = device, width

    def maps(self, pixels: Tensor) -> Tensor:
        """[images, colours, height, width] in [0, 1] -> [images, features, height, width]."""
        raise NotImplementedError

    def pooled(self, maps: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, images: np.ndarray) -> tuple[Tensor, Tensor]:
        """Bytes as [images, height, width(, colours)] -> the maps, and [images, features]."""
        pixels = torch.tensor(images, device=self.device).view(*images.shape[:3], -1) / 255
        maps = self.maps(pixels.permute(0, 3, 1, 2))
        return maps, self.pooled(maps)

    @torch.no_grad()
    def embed(self, images: np.ndarray) -> Floats:
        training, starts = self.training, range(_IMAGES_PER_CHUNK, len(images), _IMAGES_PER_CHUNK)
        self.eval()
        chunks = [self(chunk)[1].cpu().numpy() for chunk in np.split(images, starts)]
        self.train(training)
        return np.concatenate(chunks)


class ImageNetwork(SingleNetwork):
    """Reads `weight_decay` and `dropout`. It is its own predictor, as its weights then are."""

    arrays = ()

    def __init__(self, trunk: Trunk, stack: Stack) -> None:
        super().__init__()
        self.trunk, self._stack = trunk, stack
        self.weight = nn.Parameter(stack.uniform(trunk.width, stack.train.classes))
        self.weight.data /= trunk.width**0.5
        self.bias = nn.Parameter(self.weight.new_zeros(self.weight[:, 0].shape))
        for parameter in self.parameters():
            decaying(parameter, stack.numbers("weight_decay")[0])

    def forward(self, rows: Codes, inputs: Matrix | None = None) -> Pass:
        images = self._stack.inputs[rows[0]] if inputs is None else inputs
        maps, features = self.trunk(images)
        features = features[None]
        if self.training and (dropout := float(self._stack.settings[0].get("dropout", 0))):
            kept = self._stack.uniform(*features.shape[1:]) >= 2 * dropout - 1
            features = features * kept / (1 - dropout)
        local = maps.flatten(2).mT @ self.weight[0] + self.bias
        return Pass(features, features @ self.weight + self.bias, local.transpose(0, 1)[None])

    def set_head(self, weight: Tensor, bias: Tensor) -> None:
        self.weight.data.copy_(weight)
        self.bias.data.copy_(bias)

    @torch.no_grad()
    def outputs(self, views: Views) -> Floats:
        features = self._stack.resident(self.trunk.embed(views["scaled"].matrix))
        return (features @ self.weight[0] + self.bias).cpu().numpy()


class Backbone(Trunk):
    """Batch normalisation keeps its pretrained statistics. `bounded` features end in tanh."""

    def __init__(self, name: str, device: torch.device, bounded: bool = False) -> None:
        with loading(name) as transformers:
            model = transformers.AutoModel.from_pretrained(name).to(device)
        super().__init__(device, model.config.hidden_sizes[-1])
        self.model = model
        if bounded:
            model.encoder.stages[-1].layers[-1].activation = nn.Tanh()
        self._mean, self._spread = (
            torch.tensor(values, device=device).view(3, 1, 1) for values in (_MEAN, _SPREAD)
        )

    def maps(self, pixels: Tensor) -> Tensor:
        return self.model.eval()((pixels - self._mean) / self._spread).last_hidden_state

    def pooled(self, maps: Tensor) -> Tensor:
        return maps.mean((2, 3))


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
