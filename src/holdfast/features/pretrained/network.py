"""A pretrained model as a torch module from texts or image paths to one vector each.

They are the vectors that its authors publish. Saved models of format 1 have no recipe, and get
the mean over tokens or places, or a vision transformer's class token.
"""

import re
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from holdfast.errors import HoldfastError, listing
from holdfast.features.pretrained.pictures import read_image
from holdfast.features.pretrained.recipe import Recipe
from holdfast.features.pretrained.source import Medium, Source

MAX_TOKENS = 512

_UNUSED = re.compile(r"pooler|decoder|mask_token|num_batches_tracked")
_TOWERS = {
    "text": ("text_model", "text_projection"),
    "image": ("vision_model", "visual_projection"),
}

Inputs = dict[str, Tensor]


class PretrainedNetwork(nn.Module):
    def __init__(self, source: Source, medium: Medium) -> None:
        super().__init__()
        self.medium, self._recipe = medium, source.recipe or Recipe()
        self._as_published = source.recipe is not None
        whole = _load(source)
        tower, projection = _TOWERS[medium]
        model = getattr(whole, tower, whole)
        has_decoder = getattr(model.config, "is_encoder_decoder", False) or hasattr(
            model, "decoder"
        )
        self.model = model.get_encoder() if has_decoder else model
        # Such a model has its own pooling, and perhaps a projection to a space of both media.
        self._is_tower = self._as_published and model is not whole
        layers = [layer for pair in self._recipe.layers for layer in _dense(source, *pair)]
        if self._is_tower and isinstance(getattr(whole, projection, None), nn.Module):
            layers.insert(0, getattr(whole, projection))
        self.head = nn.Sequential(*layers)
        self.float().eval()
        self._prepare = (
            source.tokenizer() if medium == "text" else source.load("AutoImageProcessor")
        )
        self._try_out(source.name)

    def forward(self, items: Sequence[str]) -> Tensor:
        """[items, width]."""
        if self.medium == "text":
            return self._vectors(self._tokens(items))
        # One at a time, so that only one large photograph is ever in memory.
        images = [self._pixels(read_image(path, self._as_published)) for path in items]
        # A model that keeps the shape of a picture takes them one by one.
        if len({image["pixel_values"].shape for image in images}) > 1:
            return torch.cat([self._vectors(image) for image in images])
        return self._vectors(
            {key: torch.cat([image[key] for image in images]) for key in images[0]}
        )

    def _vectors(self, inputs: Inputs) -> Tensor:
        device = next(self.parameters()).device
        inputs = {name: part.to(device) for name, part in inputs.items()}
        # ViT-MAE shuffles its patches, with torch's global generator.
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            outputs = self.model(**inputs)
        states, own = (outputs.get(name) for name in ("last_hidden_state", "pooler_output"))
        if own is not None and (states is None or self._takes_own_pooling):
            pooled = own.flatten(1)
        elif self.medium == "image":
            pooled = _pool_places(states)
        else:
            mask = inputs.get("attention_mask", torch.ones_like(inputs["input_ids"]))
            pooled = torch.cat([_pool(states, mask, mode) for mode in self._recipe.poolings], 1)
        vectors = self.head(pooled)
        return nn.functional.normalize(vectors) if self._recipe.normalises else vectors

    @property
    def _takes_own_pooling(self) -> bool:
        """A pooler like BERT's is the head of a pretraining task, and often has no weights."""
        is_head = hasattr(getattr(self.model, "pooler", None), "dense")
        return self._is_tower or (self._as_published and self.medium == "image" and not is_head)

    def _tokens(self, texts: Sequence[str]) -> Inputs:
        recipe, config = self._recipe, self.model.config
        texts = [recipe.prefix + (text.lower() if recipe.lower_case else text) for text in texts]
        # XLNet has no limit and says -1. RoBERTa numbers its positions from after the padding's.
        places = max(getattr(config, "max_position_embeddings", 0), 0) or MAX_TOKENS
        table = getattr(getattr(self.model, "embeddings", None), "position_embeddings", None)
        if (padding := getattr(table, "padding_idx", None)) is not None:
            places -= padding + 1
        most = min(recipe.most_tokens or min(self._prepare.model_max_length, MAX_TOKENS), places)
        # SigLIP is trained with no mask, on texts that are padded to their full length.
        is_masked = "attention_mask" in self._prepare.model_input_names
        is_masked &= not (self._as_published and config.model_type.startswith("siglip"))
        found = self._prepare(
            texts,
            padding=is_masked or "max_length",
            truncation=True,
            max_length=most,
            return_tensors="pt",
        )
        return {name: found[name] for name in ("input_ids", "attention_mask")[: 1 + is_masked]}

    def _pixels(self, image: Image.Image) -> Inputs:
        is_grey = getattr(self.model.config, "num_channels", 3) == 1
        found = dict(self._prepare(image.convert("L") if is_grey else image, return_tensors="pt"))
        # One image has no padding to mask, but for NaFlex's patches.
        found.pop("pixel_mask", None)
        return found

    def _try_out(self, name: str) -> None:
        """Before any vector is cached: the model must run, and give the same twice."""
        try:
            blot = Image.linear_gradient("L").convert("RGB")
            inputs = self._tokens(["a b", "c"]) if self.medium == "text" else self._pixels(blot)
            with torch.no_grad():
                first, again = (self._vectors(inputs) for _ in range(2))
        except Exception as error:
            raise HoldfastError(
                f"The model {name!r} does not work as an encoder of {self.medium}s. Name another. "
                f"({type(error).__name__}: {str(error).strip()[:200]})"
            ) from error
        if not torch.allclose(first, again, atol=1e-3, rtol=1e-3):
            raise HoldfastError(f"The model {name!r} gives random vectors. Name another encoder.")


def _load(source: Source) -> Any:
    config = source.load("AutoConfig")
    # ViT-MAE would hide most of each image.
    if hasattr(config, "mask_ratio"):
        config.mask_ratio = 0.0
    with torch.random.fork_rng(devices=[]):
        model, found = source.load("AutoModel", config=config, output_loading_info=True)
    # Layers that the checkpoint lacks get random weights, other ones at each load.
    if lacking := sorted(key for key in found["missing_keys"] if not _UNUSED.search(key)):
        raise HoldfastError(
            f"The files of {source.name!r} have no weights for {listing(lacking, 2)}. Save the "
            "model itself with save_pretrained, outside any wrapper."
        )
    return model


def _dense(source: Source, weights: str, activation: str) -> list[nn.Module]:
    found = load_file(str(source.file(weights)))
    outputs, inputs = found["linear.weight"].shape
    layer = nn.Linear(inputs, outputs, "linear.bias" in found, device="meta")
    layer.load_state_dict({n.removeprefix("linear."): t for n, t in found.items()}, assign=True)
    return [layer, getattr(nn, activation)()]


def _pool_places(states: Tensor) -> Tensor:
    if states.ndim == 4:
        return states.mean((2, 3))
    has_class_token = states.shape[1] ** 0.5 % 1 != 0
    return states[:, 0] if has_class_token else states.mean(1)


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
