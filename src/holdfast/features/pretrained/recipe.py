"""How a model's authors turn its last layer into one vector, where they say so.

sentence-transformers has that in `modules.json`, and in a folder for each module.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from holdfast.errors import HoldfastError

# In the order in which sentence-transformers joins them.
POOLINGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid")

# Only their model cards say that these want a prefix when the vectors serve as features.
_E5 = re.compile(r"(?:^|[/\\-])e5-(?:small|base|large)(?:-v2|-unsupervised)?$")


@dataclass(frozen=True)
class Recipe:
    poolings: tuple[str, ...] = ("mean",)
    # The linear layers after the pooling: each one's file of weights, and its activation.
    layers: tuple[tuple[str, str], ...] = ()
    normalises: bool = False
    most_tokens: int | None = None
    prefix: str = ""
    lower_case: bool = False


def read_recipe(name: str, file: Callable[[str], Path | None]) -> Recipe:
    """`file` finds one of the model's files, if it has it."""

    def content(path: str) -> Any:
        return {} if (found := file(path)) is None else json.loads(found.read_bytes())

    def unknown(part: str) -> HoldfastError:
        return HoldfastError(
            f"The vectors of {name!r} need {part}, which holdfast cannot apply. Name another "
            "encoder, or compute the vectors yourself and pass them as columns."
        )

    found: dict[str, Any] = {"prefix": "query: " if _E5.search(name) else ""}
    for module in (modules := content("modules.json")):
        kind, folder = module["type"].rpartition(".")[2], module["path"]
        settings = content(f"{folder}/config.json") if kind in ("Pooling", "Dense") else {}
        activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
        weights = f"{folder}/model.safetensors"
        if kind == "Pooling":
            modes = settings.get("pooling_mode") or [
                m for k, m in POOLINGS.items() if settings.get(k)
            ]
            found["poolings"] = (modes,) if isinstance(modes, str) else tuple(modes)
            found["pools_prefix"] = settings.get("include_prompt", True)
        elif kind == "Normalize":
            found["normalises"] = True
        elif kind == "Dense" and activation in ACTIVATIONS and file(weights):
            found["layers"] = (*found.get("layers", ()), (weights, activation))
        elif kind != "Transformer" or folder:
            raise unknown(f"the module {folder or kind}")
    if modules:
        settings, prompts = map(
            content, ("sentence_bert_config.json", "config_sentence_transformers.json")
        )
        found["most_tokens"] = settings.get("max_seq_length")
        found["lower_case"] = bool(settings.get("do_lower_case"))
        if default := prompts.get("default_prompt_name"):
            found["prefix"] = prompts["prompts"][default]
    if not found.pop("pools_prefix", True) and found["prefix"]:
        raise unknown("a pooling that passes over the prompt")
    if strange := set(found.get("poolings", ())) - set(POOLINGS.values()):
        raise unknown(f"the pooling {min(strange)}")
    return Recipe(**found)
