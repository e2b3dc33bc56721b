"""Which pretrained model is meant, exactly: a name or a folder, and its revision."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from safetensors import SafetensorError

from holdfast.errors import HoldfastError

Medium = Literal["text", "image"]

DEFAULT_FOR_IMAGES = "microsoft/resnet-50"

_MODEL_FILES = (".safetensors", ".bin", ".json", ".txt", ".model")


@dataclass(frozen=True)
class Source:
    # A name on the Hub, or the absolute path of a folder.
    name: str
    # The Hub's commit, or a checksum of the folder's files.
    revision: str

    @classmethod
    def find(cls, name: str) -> "Source":
        folder = Path(name).expanduser()
        with loading(name) as transformers:
            if folder.is_dir():
                return cls(str(folder.resolve()), _checksum(folder))
            # The Hub's cache keeps each file under its commit.
            return cls(name, Path(transformers.utils.cached_file(name, "config.json")).parent.name)

    def load(self, part: str, **options: Any) -> Any:
        """`part` names one of transformers' Auto classes. No code from the model is ever run."""
        folder = Path(self.name)
        if folder.is_absolute() and _checksum(folder) != self.revision:
            raise HoldfastError(
                f"The encoder in {folder} is gone or has changed since the model was trained. "
                "Put the same files back there, or fit again."
            )
        with loading(self.name) as transformers:
            revision = None if folder.is_absolute() else self.revision
            return getattr(transformers, part).from_pretrained(
                self.name, revision=revision, trust_remote_code=False, **options
            )

    def media(self) -> list[Medium]:
        config = self.load("AutoConfig")
        if hasattr(config, "vision_config") and hasattr(config, "text_config"):
            return ["text", "image"]
        if hasattr(config, "num_channels"):
            return ["image"]
        return ["text"] if hasattr(config, "vocab_size") else []


@contextmanager
def loading(name: str) -> Iterator[ModuleType]:
    """transformers, kept quiet, with its errors as ours."""
    try:
        import transformers
    except ImportError:
        raise HoldfastError(
            f"{name} needs transformers. Install holdfast with its extra: pip install "
            "'.[encoders]'."
        ) from None
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except ImportError as error:
        reason = " ".join(str(error).split())
        raise HoldfastError(
            f"The pretrained model {name!r} needs another library. {reason}"
        ) from error
    except (OSError, ValueError, SafetensorError) as error:
        raise HoldfastError(
            f"Cannot load the pretrained model {name!r}. Name one on Hugging Face and check the "
            f"connection, or a folder that save_pretrained wrote. ({str(error).strip()[:200]})"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _checksum(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*")):
        if path.suffix in _MODEL_FILES and path.is_file() and not path.name.startswith("."):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
