"""Embedding with an empty cache, beside plain transformers at its best batch size."""

import os
import tarfile
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
from PIL import Image

from holdfast.features.pretrained.embedding import FOLDER_VARIABLE, Runner, embed
from holdfast.features.pretrained.source import Source

# Each model's medium, and how many items it gets.
MODELS = {
    "facebook/dinov2-small": ("image", 96),
    "google/siglip-base-patch16-224": ("image", 48),
    "microsoft/resnet-18": ("image", 192),
    "sentence-transformers/all-MiniLM-L6-v2": ("text", 960),
}
BATCHES = {"image": (1, 2, 8, 32), "text": (8, 32, 128)}


def plain(name: str, medium: str, items: list[str], size: int, device: str) -> float:
    """Seconds, with loading and decoding. Texts are sorted by length, as a careful user would."""
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()

    start = time.perf_counter()
    model = AutoModel.from_pretrained(name)
    model = getattr(model, "vision_model", model).to(device).eval()
    prepare = (AutoTokenizer if medium == "text" else AutoImageProcessor).from_pretrained(name)
    items = sorted(items, key=len)
    for first in range(0, len(items), size):
        batch, options = items[first : first + size], {"padding": True, "truncation": True}
        if medium == "image":
            batch, options = [Image.open(path).convert("RGB") for path in batch], {}
        with torch.inference_mode():
            model(**prepare(batch, return_tensors="pt", **options).to(device))[0].cpu()
    return time.perf_counter() - start


def ours(name: str, medium: str, items: list[str], device: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        os.environ[FOLDER_VARIABLE], source = cache, Source.find(name)
        start = time.perf_counter()
        embed(items, source, medium, Runner(device, verbose=False))
        return time.perf_counter() - start


def report(data: Path, device: str) -> None:
    print("| model | items | transformers | its best batch | holdfast | times faster |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(data / "perception" / "pacs" / "images.tar") as archive:
            archive.extractall(folder, filter="data")
        paths = sorted(str(path) for path in Path(folder).rglob("*") if path.is_file())
        texts = pd.read_csv(data / "tasks" / "reviews" / "train.csv").text.unique().tolist()
        for name, (medium, count) in MODELS.items():
            items = (texts if medium == "text" else paths)[:count]
            # No run is to pay for imports.
            ours(name, medium, items[:2], device)
            theirs = {size: plain(name, medium, items, size, device) for size in BATCHES[medium]}
            best, own = min(theirs, key=theirs.get), ours(name, medium, items, device)
            cells = f"{theirs[best]:.1f} s | {best} | {own:.1f} s | {theirs[best] / own:.2f}"
            print(f"| {name} | {len(items)} | {cells} |", flush=True)
