"""A pretrained image network with a new last layer, as a stack of one trial."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from holdfast.algorithms.stack import Network, Stack
from holdfast.errors import HoldfastError
from holdfast.groups import Codes, Floats
from holdfast.learners.stacked import decaying

# ImageNet's, as the pretrained networks expect.
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_IMAGES_PER_CHUNK = 256


class Backbone(nn.Module):
    """Grey images to pooled features. Batch normalisation keeps its pretrained statistics."""

    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__()
        try:
            import transformers
        except ImportError:
            raise HoldfastError(
                f"{name} needs transformers: pip install 'holdfast[encoders]'."
            ) from None
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.model = transformers.AutoModel.from_pretrained(name).to(device)
        except OSError as error:
            raise HoldfastError(
                f"Cannot load the pretrained network {name}. Check the connection to Hugging "
                f"Face, or put it in that cache. {error}"
            ) from error
        self.device, self.width = device, self.model.config.hidden_sizes[-1]
        self._mean, self._spread = (
            torch.tensor(values, device=device).view(3, 1, 1) for values in (_MEAN, _SPREAD)
        )

    def forward(self, images: np.ndarray) -> Tensor:
        """Bytes as [images, height, width] -> [images, features]."""
        pixels = torch.tensor(images, device=self.device).unsqueeze(1) / 255
        return self.model.eval()((pixels - self._mean) / self._spread).pooler_output.flatten(1)

    @torch.no_grad()
    def embed(self, images: np.ndarray) -> Floats:
        starts = range(_IMAGES_PER_CHUNK, len(images), _IMAGES_PER_CHUNK)
        return np.concatenate([self(chunk).cpu().numpy() for chunk in np.split(images, starts)])


class FineTuned(Network):
    """Reads the settings `weight_decay` and `dropout`. The task's features are the images."""

    def __init__(self, backbone: Backbone, stack: Stack, bounded: bool) -> None:
        super().__init__()
        self.backbone, self._stack = backbone, stack
        if bounded:
            backbone.model.encoder.stages[-1].layers[-1].activation = nn.Tanh()
        self.weight = nn.Parameter(stack.uniform(backbone.width, stack.task.classes))
        self.weight.data /= backbone.width**0.5
        self.bias = nn.Parameter(torch.zeros_like(self.weight[:, 0]))
        for parameter in self.parameters():
            decaying(parameter, stack.numbers("weight_decay")[0])

    def forward(self, rows: Codes) -> tuple[Tensor, Tensor]:
        features = self.backbone(self._stack.task.features.matrix[rows[0]])[None]
        if self.training and (dropout := self._stack.shared("dropout")):
            kept = self._stack.uniform(*features.shape[1:]) >= 2 * dropout - 1
            features = features * kept / (1 - dropout)
        return features, features @ self.weight + self.bias

    def by_trial(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [tensor[None, None] for tensor in tensors]

    def set_head(self, weight: Tensor, bias: Tensor) -> None:
        self.weight.data.copy_(weight)
        self.bias.data.copy_(bias)

    @torch.no_grad()
    def logits(self, images: np.ndarray) -> Floats:
        features = self._stack.resident(self.backbone.embed(images))
        return (features @ self.weight[0] + self.bias).cpu().numpy()
