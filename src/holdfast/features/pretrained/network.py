"""A pretrained model as a torch module from texts or image paths to one vector each.

They are the vectors that its authors publish. A long text or picture is read in parts, and gets the
mean of theirs.
"""

import math
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from holdfast.errors import HoldfastError, listing
from holdfast.features.pretrained.pictures import read_image, tiles
from holdfast.features.pretrained.source import Medium, Source

MAX_TOKENS = 512
_UNUSED = re.compile(r"pooler|decoder|mask_token|num_batches_tracked")
_TOWERS = {
    "text": ("text_model", "text_projection"),
    "image": ("vision_model", "visual_projection"),
}
# Only their model cards say that these want a prefix when the vectors serve as features.
_E5 = re.compile(r"(?:^|[/\\-])e5-(?:small|base|large)(?:-v2|-unsupervised)?$")
# Bounds the memory that one very long item takes.
_PARTS_AT_ONCE = 32
# A tokenizer keeps its padding and truncation as state, so threads take turns.
_TOKENIZING = threading.Lock()

Inputs = dict[str, Tensor]


class PretrainedNetwork(nn.Module, ABC):
    def __init__(self, source: Source, medium: Medium) -> None:
        super().__init__()
        self.source, self.medium = source, medium
        self._prefix = "query: " if _E5.search(source.name) else ""

    def forward(self, items: Sequence[str]) -> Tensor:
        """[items, width]."""
        # One item at a time, so that only one large photograph is ever in memory.
        parted = [self._parts(item) for item in items]
        parts = [part for own in parted for part in own]
        starts = range(0, len(parts), _PARTS_AT_ONCE)
        vectors = torch.cat([self._vectors(parts[n : n + _PARTS_AT_ONCE]) for n in starts])
        return torch.stack([own.mean(0) for own in vectors.split([*map(len, parted)])])

    @abstractmethod
    def _parts(self, item: str) -> list[Any]: ...

    @abstractmethod
    def _vectors(self, parts: list[Any]) -> Tensor: ...

    def _windows(self, text: str, tokenizer: Any, most: float) -> list[str]:
        """The text in as few equal parts as fit `most` tokens, with the prefix."""
        with _TOKENIZING:
            tokens = tokenizer.tokenize(text, verbose=False)
            room = most - len(tokenizer.encode(self._prefix))
        if len(tokens) <= room:
            return [text]
        parts = np.array_split(np.array(tokens, object), math.ceil(len(tokens) / max(room, 1)))
        with _TOKENIZING:
            return [tokenizer.convert_tokens_to_string(part.tolist()) for part in parts]

    def _try_out(self, parts: list[Any]) -> None:
        """Before any vector is cached: the model must run, and give the same twice."""
        name = self.source.name
        try:
            with torch.no_grad():
                first, again = (self._vectors(parts) for _ in range(2))
        except Exception as error:
            raise HoldfastError(
                f"The model {name!r} does not work as an encoder of {self.medium}s. Name another. "
                f"({type(error).__name__}: {str(error).strip()[:200]})"
            ) from error
        if not torch.allclose(first, again, atol=1e-3, rtol=1e-3):
            raise HoldfastError(f"The model {name!r} gives random vectors. Name another encoder.")


class SentenceNetwork(PretrainedNetwork):
    """A model of sentence-transformers, which runs it."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, "text")
        self.model = source.sentence_transformer()
        self._prefix = self.model.prompts.get(self.model.default_prompt_name, self._prefix)
        self.float().eval()
        self._try_out(["a b", "c"])

    def _parts(self, item: str) -> list[str]:
        most = self.model.max_seq_length or math.inf
        return [item] if len(item) < most / 4 else self._windows(item, self.model.tokenizer, most)

    def _vectors(self, parts: list[str]) -> Tensor:
        with _TOKENIZING:
            found = self.model.preprocess(parts, prompt=self._prefix or None)
        inputs = {n: v.to(self.model.device) if torch.is_tensor(v) else v for n, v in found.items()}
        return self.model(inputs)["sentence_embedding"][:, : self.model.truncate_dim]


class TransformerNetwork(PretrainedNetwork):
    """Any other model of transformers, or one tower of a model of both media."""

    def __init__(self, source: Source, medium: Medium) -> None:
        super().__init__(source, medium)
        whole = _load(source)
        tower, projection = _TOWERS[medium]
        model = getattr(whole, tower, whole)
        has_decoder = getattr(model.config, "is_encoder_decoder", False) or hasattr(
            model, "decoder"
        )
        self.model = model.get_encoder() if has_decoder else model
        # A tower has its own pooling, and perhaps a projection to a space of both media.
        own = getattr(whole, projection, None) if model is not whole else None
        self.head = nn.Sequential(*[own] if isinstance(own, nn.Module) else [])
        # A pooler like BERT's is the head of a pretraining task, and often has no weights.
        is_head = hasattr(getattr(self.model, "pooler", None), "dense")
        self._pools_itself = model is not whole or (medium == "image" and not is_head)
        is_text = medium == "text"
        self._prepare = source.tokenizer() if is_text else source.load("AutoImageProcessor")
        # SigLIP is trained with no mask, on texts that are padded to their full length.
        self._is_masked = "attention_mask" in self._prepare.model_input_names
        self._is_masked &= not self.model.config.model_type.startswith("siglip")
        self._settle()
        self.float().eval()
        blot = Image.linear_gradient("L").convert("RGB")
        self._try_out(["a b", "c"] if is_text else [self._pixels(blot)])

    def _settle(self) -> None:
        """For a subclass to change what was loaded, before it is tried out."""

    @property
    def _most_tokens(self) -> int:
        return min(self._prepare.model_max_length, MAX_TOKENS, self._places)

    @property
    def _places(self) -> int:
        # XLNet has no limit and says -1. RoBERTa numbers its positions from after the padding's.
        places = max(getattr(self.model.config, "max_position_embeddings", 0), 0) or MAX_TOKENS
        table = getattr(getattr(self.model, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        return places if padding is None else places - padding - 1

    def _parts(self, item: str) -> list[Any]:
        if self.medium == "text":
            return self._windows(item, self._prepare, self._most_tokens)
        parts = tiles(read_image(item, self.source.levels))
        if any(getattr(self._prepare, name, None) for name in ("do_center_crop", "crop_pct")):
            parts = [part.resize((min(part.size),) * 2) for part in parts]
        return [*map(self._pixels, parts)]

    def _vectors(self, parts: list[Any]) -> Tensor:
        if self.medium == "text":
            with _TOKENIZING:
                tokens = self._tokens(parts)
            return self._run(tokens)
        # A model that keeps the shape of a picture takes them one by one.
        if len({part["pixel_values"].shape for part in parts}) > 1:
            return torch.cat([*map(self._run, parts)])
        return self._run({key: torch.cat([part[key] for part in parts]) for key in parts[0]})

    def _run(self, inputs: Inputs) -> Tensor:
        device, middle = next(self.parameters()).device, self.source.middle_width
        inputs = {name: part.to(device) for name, part in inputs.items()}
        # ViT-MAE shuffles its patches, with torch's global generator.
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            outputs = self.model(**inputs, **{"output_hidden_states": True} if middle else {})
        states, own = (outputs.get(name) for name in ("last_hidden_state", "pooler_output"))
        if own is not None and (states is None or self._pools_itself):
            pooled = own.flatten(1)
        elif self.medium == "image":
            pooled = _pool_places(states)
        else:
            mask = inputs.get("attention_mask", torch.ones_like(inputs["input_ids"]))
            pooled = self._pool_tokens(states, mask)
        vectors = self.head(pooled)
        if not middle:
            return vectors
        layers = outputs.get("hidden_states") or [pooled[:, None]]
        is_map = layers[-1].ndim == 4
        found = layers[-2:][0].mean((2, 3)) if is_map else layers[len(layers) // 2].mean(1)
        return torch.cat([vectors, nn.functional.adaptive_avg_pool1d(found, middle)], 1)

    def _pool_tokens(self, states: Tensor, mask: Tensor) -> Tensor:
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)

    def _tokens(self, texts: Sequence[str]) -> Inputs:
        found = self._prepare(
            [self._prefix + text for text in texts],
            padding=self._is_masked or "max_length",
            truncation=True,
            max_length=self._most_tokens,
            return_tensors="pt",
        )
        return {
            name: found[name] for name in ("input_ids", "attention_mask")[: 1 + self._is_masked]
        }

    def _pixels(self, image: Image.Image) -> Inputs:
        is_grey = getattr(self.model.config, "num_channels", 3) == 1
        found = dict(self._prepare(image.convert("L") if is_grey else image, return_tensors="pt"))
        # One image has no padding to mask, but for NaFlex's patches.
        found.pop("pixel_mask", None)
        return found


def use_onednn(network: nn.Module) -> None:
    """For inference on a CPU. On AMD's, its products take half the time of torch's default ones."""

    def product(layer: nn.Linear, inputs: Tensor) -> Tensor:
        flat = inputs.reshape(-1, layer.in_features).contiguous().to_mkldnn()
        found = nn.functional.linear(flat, layer.weight, layer.bias).to_dense()
        return found.view(*inputs.shape[:-1], -1)

    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layer in network.modules() if torch.backends.mkldnn.is_available() else ():
        if type(layer) is nn.Linear:
            layer.forward = partial(product, layer)  # type: ignore[method-assign]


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


def _pool_places(states: Tensor) -> Tensor:
    if states.ndim == 4:
        return states.mean((2, 3))
    has_class_token = states.shape[1] ** 0.5 % 1 != 0
    return states[:, 0] if has_class_token else states.mean(1)
