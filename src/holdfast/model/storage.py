"""A model as a folder: `model.json`, which names one safetensors file. Nothing is pickled.

The weights' name holds their hash, so new weights never overwrite those in use. Replacing
`model.json` is the one step that switches from the old model to the new. Writers take turns; a
reader takes no lock, so that the folder may be read-only.
"""

import hashlib
import json
import ntpath
import os
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError

from holdfast.base.files import STRICT, locked, replace_file, unknown_field
from holdfast.errors import HoldfastError
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.encoding import TableEncoder
from holdfast.features.module_inputs import ModuleInputs
from holdfast.metrics.labels import Classes
from holdfast.model.estimator import packed, unpacked
from holdfast.model.migration import migrate
from holdfast.model.model import Model
from holdfast.model.predictors import DenseNetwork, Forest, Predictor

FORMAT = "holdfast-model"
FORMAT_VERSION = 3
MANIFEST = "model.json"

_OWN_FILE = re.compile(r"weights-[0-9a-f]{16}\.safetensors|\.[0-9a-f]{32}\.partial")
_TENSOR, _ESTIMATOR = "$tensor", "$estimator"
_HEADER = ("format", "format_version", "weights", "checksum")
_LONGEST_NAME = 255

# Those that a loaded model reads. The checksum does not cover them.
_ARGUMENT_TYPES = {"image": list, "types": dict, "subject": str, "time": str, "batch_size": int}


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
    # Where it was saved, if it has an encoder in a folder. The two may move together.
    saved_in: str | None = None
    # That of the row weights, if X had one.
    weight_column: str | None = None
    # The size of the sample, where the user set one.
    max_rows: int | None = None


def write(stored: Stored, folder: Path) -> None:
    check_destination(folder)
    tensors: dict[str, np.ndarray] = {}

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            found = {field.name: getattr(value, field.name) for field in fields(value)}
            return found | {"kind": value.kind} if isinstance(value, Predictor) else found
        if hasattr(value, "get_params"):
            return {_ESTIMATOR: packed(value)}
        if isinstance(value, np.ndarray):
            # Predictors share their column lists, which are as long as the weights.
            name = _digest(repr((value.dtype, value.shape)).encode() + value.tobytes())
            tensors[name] = np.ascontiguousarray(value)
            return {_TENSOR: name}
        return value.item()

    body = json.loads(json.dumps(stored, default=plain))
    body["saved_in"] = str(folder.resolve()) if _encoder_folders(stored) else None
    weights = safetensors.numpy.save(tensors)
    name = _weights_name(weights)
    manifest = dict(zip(_HEADER, (FORMAT, FORMAT_VERSION, name, _checksum(body)), strict=True))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            replace_file(folder / name, weights)
            replace_file(folder / MANIFEST, json.dumps(manifest | body, indent=1).encode())
            for path in folder.iterdir():
                if _OWN_FILE.fullmatch(path.name) and path.name != name:
                    path.unlink(missing_ok=True)
    except OSError as error:
        raise HoldfastError(f"Cannot save the model to {folder}: {error.strerror}.") from error


def read(folder: Path) -> Stored:
    while True:
        written, manifest = _when_written(folder), _manifest(folder)
        try:
            return _with_moved_encoders(_read(folder, manifest), folder)
        except HoldfastError:
            # A save may have replaced the model since its manifest was read.
            if _when_written(folder) == written:
                raise


def _read(folder: Path, manifest: dict[str, Any]) -> Stored:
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
            object_hook=partial(_revived, tensors),
        )
    except (OSError, KeyError, SafetensorError) as error:
        raise HoldfastError(damaged.replace("{}", f"{name} is missing or incomplete")) from error
    try:
        migrate(body, version)
    except (LookupError, TypeError, AttributeError) as error:
        raise HoldfastError(damaged.replace("{}", f"{MANIFEST} is incomplete")) from error
    try:
        stored = TypeAdapter(Stored).validate_python(body)
    except ValidationError as error:
        for found in error.errors():
            if isinstance(cause := found.get("ctx", {}).get("error"), HoldfastError):
                raise HoldfastError(f"Cannot load the model in {folder}. {cause}") from error
        if (field := unknown_field(error)) is not None:
            raise HoldfastError(
                f"The model in {folder} has the field {field!r}, which this holdfast does not "
                "know. Upgrade holdfast, or restore the model from a copy."
            ) from error
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise HoldfastError(damaged.replace("{}", f"{MANIFEST} has no valid {where}")) from error
    for name, kind in _ARGUMENT_TYPES.items():
        if not isinstance(stored.parameters.get(name), kind | None):
            raise HoldfastError(damaged.replace("{}", f"{MANIFEST} has no valid parameters.{name}"))
    if "checksum" not in manifest:
        if not _fits_together(stored.model):
            raise HoldfastError(damaged.replace("{}", "its parts do not fit together"))
    elif manifest["checksum"] != _checksum(manifest):
        raise HoldfastError(damaged.replace("{}", f"{MANIFEST} has changed since it was saved"))
    return stored


def _revived(tensors: dict[str, np.ndarray], record: dict[str, Any]) -> Any:
    if record.keys() == {_TENSOR}:
        return tensors[record[_TENSOR]]
    return unpacked(record[_ESTIMATOR]) if record.keys() == {_ESTIMATOR} else record


def _fits_together(model: Model) -> bool:
    """For a model with no checksum: whether it has its classes in order, and reads its features."""
    try:
        if isinstance(kind := model.label_kind, Classes):
            outputs = len(model.outcome.chosen.prior)
            if np.unique(kind.array).tolist() != kind.labels or len(kind.labels) != outputs:
                return False
    except (TypeError, ValueError, OverflowError):
        return False
    if isinstance(encoder := model.encoder, ModuleInputs):
        return True
    members = [member for ensemble in model.ensembles for member in ensemble.members]
    for predictor, _, _ in (p.lowered() for member in members for p in member.predictors):
        # Only a network with a hidden layer may read some other choice of the features.
        is_linear = isinstance(predictor, DenseNetwork) and len(predictor.weights) == 1
        if isinstance(predictor, DenseNetwork | Forest):
            widths = encoder.widths(getattr(predictor, "view", "scaled"))
            is_choice = not is_linear and predictor.columns.max() < widths[1]
            if len(predictor.columns) not in widths and not is_choice:
                return False
    return True


def check_destination(folder: Path) -> None:
    """Refuse a place where saving would fail or destroy something, before the work is done."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise HoldfastError(f"A model is a folder, but {existing} is a file. Choose another name.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise HoldfastError(f"Cannot write to {existing}. Choose another folder.")
    if any(len(os.fsencode(name)) > _LONGEST_NAME for name in folder.parts):
        raise HoldfastError(f"The name of {folder} is too long for a folder. Choose a shorter one.")
    if os.path.lexists(folder / MANIFEST):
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


def _when_written(folder: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = (folder / MANIFEST).stat()
        return status.st_ino, status.st_mtime_ns
    return None


def _encoder_folders(stored: Stored) -> set[str]:
    encoder = stored.model.encoder
    columns = encoder.embedded if isinstance(encoder, TableEncoder) else []
    return {column.source.name for column in columns if column.source.folder}


def _with_moved_encoders(stored: Stored, folder: Path) -> Stored:
    """An encoder that has left its folder is looked for where it was relative to the model."""
    moved = {}
    for name in _encoder_folders(stored) if stored.saved_in else ():
        # Windows has no relative path from one drive to another.
        with suppress(ValueError):
            paths = ntpath if PureWindowsPath(name).drive else posixpath
            way = paths.relpath(name, stored.saved_in).split(paths.sep)
            beside = folder.resolve().joinpath(*way).resolve()
            if beside.is_dir() and not Path(name).is_dir():
                moved[name] = str(beside)
    if not moved or not isinstance(encoder := stored.model.encoder, TableEncoder):
        return stored
    columns = [
        replace(c, source=replace(c.source, name=moved.get(c.source.name, c.source.name)))
        if isinstance(c, EmbeddedColumn)
        else c
        for c in encoder.columns
    ]
    return replace(stored, model=replace(stored.model, encoder=replace(encoder, columns=columns)))


def _checksum(manifest: dict[str, Any]) -> str:
    """Of what decides the predictions. Tools that lay JSON out anew may write 1.0 as 1."""
    text = json.dumps([manifest[key] for key in ("model", "input_names", "input_width")])
    return _digest(json.dumps(json.loads(text, parse_int=float), sort_keys=True).encode())


def _weights_name(weights: bytes) -> str:
    return f"weights-{_digest(weights)}.safetensors"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
