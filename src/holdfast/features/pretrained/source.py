"""Which pretrained model is meant, exactly: a name or a folder, and its revision."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import ModuleType
from typing import Any, Literal

from holdfast.errors import HoldfastError

Medium = Literal["text", "image"]

DEFAULT_FOR_IMAGES = "google/siglip-base-patch16-224"

_CONFIG = "config.json"
MODULES = "modules.json"
_SUFFIXES = (".safetensors", ".bin", ".json", ".txt", ".model")
_NOTES = re.compile(r"(?!vocab|merges).*\.txt")


@dataclass(frozen=True)
class Recipe:
    """How a stored model pooled its encoder's last layer."""

    poolings: tuple[str, ...] = ("mean",)
    # The linear layers after the pooling: each one's file of weights, and its activation.
    layers: tuple[tuple[str, str], ...] = ()
    normalises: bool = False
    most_tokens: int | None = None
    prefix: str = ""
    lower_case: bool = False


@dataclass(frozen=True)
class Source:
    """All that decides an item's vector."""

    # A name on the Hub, or the absolute path of a folder.
    name: str
    # The Hub's commit, or a checksum of the folder's files.
    revision: str
    # The files of that checksum, where they are known.
    files: tuple[str, ...] | None = None
    # The format of the model that first had it. `stored` has the rules of earlier ones.
    rules: int = 3
    recipe: Recipe | None = None
    # The values of 16-bit and float images that are black and white, where training had such.
    levels: tuple[float, float] | None = None
    # How many values from a middle layer follow an image's vector.
    middle_width: int = 0

    @classmethod
    def find(cls, name: str) -> "Source":
        folder = Path(name).expanduser()
        with loading(name) as transformers:
            if folder.is_dir():
                paths = [*_files(folder), *sorted(folder.glob("[0-9]_*/*.*"))]
                kept = [path for path in paths if not _NOTES.fullmatch(path.name)]
                files = tuple(path.relative_to(folder).as_posix() for path in kept)
                return cls(str(folder.resolve()), _checksum(kept), files)
            # The Hub's cache keeps each file under its commit.
            snapshot = _snapshot(name) or Path(transformers.utils.cached_file(name, _CONFIG)).parent
            return cls(name, snapshot.name)

    @property
    def folder(self) -> Path | None:
        is_path = PurePosixPath(self.name).is_absolute() or PureWindowsPath(self.name).is_absolute()
        return Path(self.name) if is_path else None

    def check(self, thoroughly: bool = False) -> None:
        """That a folder is still there, and if `thoroughly` that its files are the same."""
        if (folder := self.folder) is None:
            return
        with suppress(OSError):
            paths = _files(folder) if self.files is None else [folder / n for n in self.files]
            if folder.is_dir() and (not thoroughly or _checksum(paths) == self.revision):
                return
        raise HoldfastError(
            f"The encoder in {folder} is gone or has changed since the model was trained. Put the "
            "same files back there, or in the same place relative to the model; or fit again."
        )

    def file(self, name: str) -> Path | None:
        """One of the model's files, or None if it has no such one."""
        if self.folder is not None:
            return self.folder / name if (self.folder / name).is_file() else None
        with loading(self.name):
            from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

            # The cache remembers that a file is absent, too.
            if cached := try_to_load_from_cache(self.name, name, revision=self.revision):
                return Path(cached) if isinstance(cached, str) else None
            # With no network, only a repository of sentence-transformers is known to have these.
            may_lack = name == MODULES and not self.name.startswith("sentence-transformers/")
            if may_lack and not self._is_reachable():
                return None
            try:
                return Path(hf_hub_download(self.name, name, revision=self.revision))
            except errors.LocalEntryNotFoundError as error:
                # A mirror says that a file is absent with a bare 404, which is not remembered.
                if _status(error.__cause__) != HTTPStatus.NOT_FOUND:
                    raise
                return None
            except errors.EntryNotFoundError:
                return None

    def _is_reachable(self) -> bool:
        """One try, where a download would go on trying for half a minute."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        try:
            get_hf_file_metadata(hf_hub_url(self.name, _CONFIG, revision=self.revision))
        except Exception as error:
            return _status(error) is not None
        return True

    def load(self, part: str, accept: Callable[[Any], bool] = bool, **options: Any) -> Any:
        """`part` names one of transformers' Auto classes. No code from the model is ever run."""
        self.check(thoroughly=part == "AutoModel")
        options["trust_remote_code"] = False
        with loading(self.name) as transformers:
            read = getattr(transformers, part).from_pretrained
            if self.folder:
                return read(self.name, **options)
            if snapshot := _snapshot(self.name, self.revision):
                # It may not have the files of this part yet.
                with suppress(Exception):
                    if accept(found := read(str(snapshot), **options)):
                        return found
            return read(self.name, revision=self.revision, **options)

    def tokenizer(self) -> Any:
        # With none of its files, transformers makes one that has no words.
        def has_words(tokenizer: Any) -> bool:
            return len(tokenizer) > len(tokenizer.all_special_ids) + 1

        if not has_words(tokenizer := self.load("AutoTokenizer", has_words)):
            raise HoldfastError(f"{self.name!r} has no tokenizer. Save that there too.")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        tokenizer.padding_side = "right"
        return tokenizer

    def media(self) -> list[Medium]:
        config = self.load("AutoConfig")
        if hasattr(config, "vision_config") and hasattr(config, "text_config"):
            return ["text", "image"]
        if hasattr(config, "num_channels") or config.model_type == "timm_wrapper":
            return ["image"]
        return ["text"] if hasattr(config, "vocab_size") else []

    def with_middle_layer(self) -> "Source":
        """Textures survive in a middle layer, where the last one has kept only objects."""
        config = self.load("AutoConfig")
        config = getattr(config, "vision_config", config)
        stages = getattr(config, "hidden_sizes", None) or [getattr(config, "hidden_size", 0)]
        return replace(self, middle_width=stages[-2:][0])

    def sentence_transformer(self) -> Any:
        """As that library runs it. It imports no module of another."""
        self.check(thoroughly=True)
        with loading(self.name):
            from sentence_transformers import SentenceTransformer

            read = partial(SentenceTransformer, device="cpu", trust_remote_code=False)
            if self.folder:
                return read(self.name)
            # A snapshot with some files missing would load with defaults in their place.
            return read(self.name, revision=self.revision)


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
    except HoldfastError:
        raise
    except ImportError as error:
        reason = " ".join(str(error).split())
        raise HoldfastError(
            f"The pretrained model {name!r} needs another library. {reason}"
        ) from error
    # Each library on the way, down to the HTTP client, has errors of its own.
    except Exception as error:
        raise HoldfastError(
            f"Cannot load the pretrained model {name!r}. Name one on Hugging Face and check the "
            f"connection, or a folder that save_pretrained wrote. ({str(error).strip()[:200]})"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _status(error: BaseException | None) -> int | None:
    """That of the server's answer, if there was one."""
    return getattr(getattr(error, "response", None), "status_code", None)


def _snapshot(name: str, revision: str | None = None) -> Path | None:
    """A model's folder in the Hub's cache. By name, even `local_files_only` uses the network."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, _CONFIG, revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def _files(folder: Path) -> list[Path]:
    paths = (path for path in sorted(folder.glob("*")) if not path.name.startswith("."))
    return [path for path in paths if path.suffix in _SUFFIXES and path.is_file()]


def _checksum(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
