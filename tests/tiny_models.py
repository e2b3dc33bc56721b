"""Pretrained models in miniature, with random weights, as folders."""

import numpy as np
import pandas as pd
import torch
import transformers
from PIL import Image

WORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "good",
    "bad",
    "film",
    "phone",
    "the",
    "very",
]
_LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = {**_LAYERS, "intermediate_size": 16, "vocab_size": len(WORDS)}
VISION = {**_LAYERS, "intermediate_size": 16, "image_size": 16, "patch_size": 8}


def save_tiny(kind, folder):
    configs = {
        "bert": lambda: transformers.BertConfig(**TEXT, max_position_embeddings=32),
        "resnet": lambda: transformers.ResNetConfig(
            embedding_size=8, hidden_sizes=[32], depths=[1]
        ),
        "vit": lambda: transformers.ViTConfig(**VISION),
        "clip": lambda: transformers.CLIPConfig(
            text_config=TEXT | {"eos_token_id": 3}, vision_config=VISION
        ),
    }
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.AutoModel.from_config(configs[kind]()).save_pretrained(folder)
    if kind in ("bert", "clip"):
        vocabulary = {word: number for number, word in enumerate(WORDS)}
        transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    if kind != "bert":
        transformers.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)
    return str(folder)


def picture_table(folder, rows, agreement, seed=0):
    """Red tells the class with noise, and blue gives away `lamp`. So do two words of the text."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    lamp = np.where(rng.random(rows) < agreement, y, 1 - y)
    red = (90 + 70 * y + 30 * rng.normal(size=rows)).clip(0, 255)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed}-{row}.png" for row in range(rows)]
    for path, *colour in zip(paths, red, rng.integers(20, size=rows), 200 * lamp, strict=True):
        Image.new("RGB", tuple(rng.integers(8, 30, 2)), tuple(map(int, colour))).save(path)
    said = np.where(rng.random(rows) < 0.85, y, 1 - y)
    text = [
        f"the {('film', 'phone')[a]} {('bad', 'good')[b]}" for a, b in zip(lamp, said, strict=True)
    ]
    return pd.DataFrame({"file": list(map(str, paths)), "text": text, "lamp": lamp, "y": y})
