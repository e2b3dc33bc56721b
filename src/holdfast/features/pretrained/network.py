"""A pretrained model as a torch module from texts or image paths to one vector each."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from holdfast.errors import HoldfastError, listing
from holdfast.features.pretrained.pictures import read_image
from holdfast.features.pretrained.source import Medium, Source

MAX_TOKENS = 512

_UNUSED = re.compile(r"pooler|decoder|mask_token|num_batches_tracked")


class PretrainedNetwork(nn.Module):
    def __init__(self, source: Source, medium: Medium) -> None:
        super().__init__()
        self.medium = medium
        with torch.random.fork_rng(devices=[]):
            model, found = source.load("AutoModel", output_loading_info=True)
        # Layers that the checkpoint lacks get random weights, other ones at each load.
        if lacking := sorted(key for key in found["missing_keys"] if not _UNUSED.search(key)):
            raise HoldfastError(
                f"The files of {source.name!r} have no weights for {listing(lacking, 2)}. Save the "
                "model itself with save_pretrained, outside any wrapper."
            )
        model = getattr(model, "text_model" if medium == "text" else "vision_model", model)
        self.model = (
            (model.get_encoder() if model.config.is_encoder_decoder else model).float().eval()
        )
        self._prepare = source.load("AutoTokenizer" if medium == "text" else "AutoImageProcessor")
        if medium == "text":
            if len(self._prepare) <= len(self._prepare.all_special_ids):
                raise HoldfastError(f"{source.name!r} has no tokenizer. Save that there too.")
            self._prepare.pad_token = self._prepare.pad_token or self._prepare.eos_token
            self._prepare.padding_side = "right"

    def forward(self, items: Sequence[str]) -> Tensor:
        """[items, width]: the mean over tokens or places, or a vision transformer's class token."""
        device = next(self.parameters()).device
        if self.medium == "image":
            pixels = torch.cat([self._pixels(path) for path in items]).to(device)
            states = self.model(pixel_values=pixels).last_hidden_state
            if states.ndim == 4:
                return states.mean((2, 3))
            has_class_token = states.shape[1] ** 0.5 % 1 != 0
            return states[:, 0] if has_class_token else states.mean(1)
        positions = getattr(self.model.config, "max_position_embeddings", MAX_TOKENS)
        most = min(self._prepare.model_max_length, positions, MAX_TOKENS)
        tokens = self._prepare(
            list(items), padding=True, truncation=True, max_length=most, return_tensors="pt"
        )
        ids, mask = (tokens[name].to(device) for name in ("input_ids", "attention_mask"))
        states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)

    def _pixels(self, path: str) -> Tensor:
        # One at a time, so that only one large photograph is ever in memory.
        return self._prepare(read_image(path), return_tensors="pt")["pixel_values"]
