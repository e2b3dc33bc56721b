"""An image network as a stack of one trial: any trunk, with a linear last layer."""

import numpy as np
import torch
from torch import Tensor, nn

from holdfast.algorithms.stack import Pass, SingleNetwork, Stack
from holdfast.base.groups import Codes, Floats
from holdfast.features.views import Matrix, Views
from holdfast.learners.networks.stacked import decaying

_IMAGES_PER_CHUNK = 64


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
