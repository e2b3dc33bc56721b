"""A model as a folder: `model.json`, which names one safetensors file. Nothing is pickled.

The weights' name holds their hash, so new weights never overwrite those in use. Replacing
`model.json` is the one step that switches from the old model to the new.
"""

import hashlib
import json
import os
import re
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError

from holdfast.base.files import replace_file
from holdfast.base.records import STRICT, unknown_field
from holdfast.errors import HoldfastError
from holdfast.model.migration import migrate
from holdfast.model.model import Model

FORMAT = "holdfast-model"
FORMAT_VERSION = 2
MANIFEST = "model.json"

_OWN_FILE = re.compile(r"weights-[0-9a-f]{16}\.safetensors|\.[0-9a-f]{32}\.partial")
_TENSOR = "$tensor"
_HEADER = ("format", "format_version", "weights")


@dataclass(frozen=True)
class Stored:
    __pydantic_config__ = STRICT

    # The estimator's arguments.
    parameters: dict[str, Any]
    # How many columns X had, and their names if it gave any.
    input_width: int
    input_names: list[str] | None
    label_column: str
    model: Model


def write(stored: Stored, folder: Path) -> None:
    check_destination(folder)
    tensors: dict[str, np.ndarray] = {}

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in fields(value)}
        if isinstance(value, np.ndarray):
            # Predictors share their column lists, which are as long as the weights.
            name = _digest(repr((value.dtype, value.shape)).encode() + value.tobytes())
            tensors[name] = np.ascontiguousarray(value)
            return {_TENSOR: name}
        return value.item()

    body = json.loads(json.dumps(stored, default=plain))
    weights = safetensors.numpy.save(tensors)
    name = _weights_name(weights)
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "weights": name, **body}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        replace_file(folder / name, weights)
        replace_file(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
        for path in folder.iterdir():
            if _OWN_FILE.fullmatch(path.name) and path.name != name:
                path.unlink()
    except OSError as error:
        raise HoldfastError(f"Cannot save the model to {folder}: {error.strerror}.") from error


def read(folder: Path) -> Stored:
    manifest = _manifest(folder)
    version = manifest.get("format_version")
    if not isinstance(version, int) or version not in range(1, FORMAT_VERSION + 1):
        raise HoldfastError(
            f"The model in {folder} has format version {version}, and this holdfast reads "
            f"versions up to {FORMAT_VERSION}. Upgrade holdfast."
        )
    damaged = f"The model in {folder} is damaged: {{}}. Restore it from a copy, or fit it again."
    name = str(manifest.get("weights"))
    try:
        weights = (folder / name).read_bytes() if _OWN_FILE.fullmatch(name) else b""
        if _weights_name(weights) != name:
            raise HoldfastError(damaged.replace("{}", f"{name} does not match its checksum"))
        tensors = safetensors.numpy.load(weights)
        content = {key: value for key, value in manifest.items() if key not in _HEADER}
        body = json.loads(
            json.dumps(content),
            object_hook=lambda d: tensors[d[_TENSOR]] if d.keys() == {_TENSOR} else d,
        )
    except (OSError, KeyError, SafetensorError) as error:
        raise HoldfastError(damaged.replace("{}", f"{name} is missing or incomplete")) from error
    try:
        migrate(body, version)
    except (LookupError, TypeError, AttributeError) as error:
        raise HoldfastError(damaged.replace("{}", f"{MANIFEST} is incomplete")) from error
    try:
        return TypeAdapter(Stored).validate_python(body)
    except ValidationError as error:
        if (field := unknown_field(error)) is not None:
            raise HoldfastError(
                f"The model in {folder} has the field {field!r}, which this holdfast does not "
                "know. Upgrade holdfast, or restore the model from a copy."
            ) from error
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise HoldfastError(damaged.replace("{}", f"{MANIFEST} has no valid {where}")) from error


def check_destination(folder: Path) -> None:
    """Refuse a place where saving would fail or destroy something, before the work is done."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise HoldfastError(f"A model is a folder, but {existing} is a file. Choose another name.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise HoldfastError(f"Cannot write to {existing}. Choose another folder.")
    if (folder / MANIFEST).exists():
        _manifest(folder)


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except OSError as error:
        raise HoldfastError(
            f"{folder} is not a saved model: cannot read {path} ({error.strerror}). Name the "
            "folder that fit wrote."
        ) from error
    except ValueError:
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise HoldfastError(
            f"{path} is damaged, or is not a holdfast model. Choose another folder, or remove it."
        )
    return manifest


def _weights_name(weights: bytes) -> str:
    return f"weights-{_digest(weights)}.safetensors"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
