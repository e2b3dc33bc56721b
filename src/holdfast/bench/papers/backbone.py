"""A pretrained image network as a trunk."""

import torch
from torch import Tensor, nn

from holdfast.bench.papers.images import Trunk
from holdfast.features.pretrained.source import loading

# ImageNet's, as the pretrained networks expect.
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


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
