"""Encoders as the models of formats 1 and 2 ran them, so that those predict what they did.

Both cut a long text, and let the encoder crop a picture. Format 2 followed a `Recipe`. Format 1
took the mean over tokens or places, or a vision transformer's class token.
"""

from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from holdfast.features.pretrained.network import TransformerNetwork
from holdfast.features.pretrained.pictures import read_image
from holdfast.features.pretrained.source import Recipe, Source


class StoredNetwork(TransformerNetwork):
    def _settle(self) -> None:
        self._recipe = recipe = self.source.recipe or Recipe()
        self._prefix = recipe.prefix
        self.head.extend(layer for pair in recipe.layers for layer in _dense(self.source, *pair))
        if self.source.rules == 1:
            self.head, self._pools_itself = nn.Sequential(), False
            self._is_masked = "attention_mask" in self._prepare.model_input_names

    @property
    def _most_tokens(self) -> int:
        return min(self._recipe.most_tokens or super()._most_tokens, self._places)

    def _parts(self, item: str) -> list[Any]:
        if self.medium == "text":
            return [item.lower() if self._recipe.lower_case else item]
        return [self._pixels(read_image(item, rules=self.source.rules))]

    def _vectors(self, parts: list[Any]) -> Tensor:
        vectors = super()._vectors(parts)
        return nn.functional.normalize(vectors) if self._recipe.normalises else vectors

    def _pool_tokens(self, states: Tensor, mask: Tensor) -> Tensor:
        return torch.cat([_pool(states, mask, mode) for mode in self._recipe.poolings], 1)


def _dense(source: Source, weights: str, activation: str) -> list[nn.Module]:
    found = load_file(str(source.file(weights)))
    outputs, inputs = found["linear.weight"].shape
    layer = nn.Linear(inputs, outputs, "linear.bias" in found, device="meta")
    layer.load_state_dict({n.removeprefix("linear."): t for n, t in found.items()}, assign=True)
    return [layer, getattr(nn, activation)()]


def _pool(states: Tensor, mask: Tensor, mode: str) -> Tensor:
    """[texts, tokens, width] as [texts, width]. Padding is on the right."""
    if mode == "cls":
        return states[:, 0]
    if mode == "lasttoken":
        return states[torch.arange(len(states), device=mask.device), mask.sum(1) - 1]
    if mode == "max":
        return states.masked_fill(mask[..., None] == 0, -1e9).amax(1)
    weights = mask * mask.cumsum(1) if mode == "weightedmean" else mask
    total = weights.sum(1, keepdim=True).clamp(min=1)
    summed = (states * weights[..., None]).sum(1)
    return summed / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)
