"""Trained predictors as plain arrays, so that predicting and loading need no torch."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from types import ModuleType
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import PlainValidator, TypeAdapter
from scipy import sparse
from scipy.special import softmax
from threadpoolctl import ThreadpoolController

from holdfast.base.files import STRICT
from holdfast.base.groups import Codes, Floats, as_logits
from holdfast.errors import HoldfastError
from holdfast.features.views import Matrix, View, Views

_KINDS: dict[str, type["Predictor"]] = {}


class Predictor(ABC):
    """A new kind is a frozen dataclass of JSON values and arrays, with `kind` and `outputs`.

    That is enough to save, load and predict with it. ONNX takes it if it is `lowered` to one of the
    built-in kinds.
    """

    __pydantic_config__ = STRICT
    # Its name in a saved model.
    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        _KINDS[cls.kind] = cls

    @abstractmethod
    def outputs(self, views: Views) -> Floats:
        """[rows, outputs]: logits, or a standardised label."""

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """Those that are all finite unless training diverged."""
        return ()

    @property
    def network_state(self) -> dict[str, np.ndarray] | None:
        """That of the network which gives it its features, if it has one of its own."""
        return None

    def lowered(self) -> tuple["Predictor", float, Floats | float]:
        """A simpler predictor, and the factor and the shift that turn its outputs into these."""
        return self, 1.0, 0.0


_validator = cache(TypeAdapter)


def _restored(stored: Any) -> Predictor:
    if not isinstance(stored, dict) or not isinstance(kind := stored.get("kind"), str):
        raise ValueError("a predictor needs a kind")
    if kind not in _KINDS:
        raise HoldfastError(
            f"It has a predictor of the kind {kind!r}, which this holdfast does not know. Upgrade "
            "holdfast, or first import the module that defines it."
        )
    fields = {name: value for name, value in stored.items() if name != "kind"}
    return _validator(_KINDS[kind]).validate_python(fields)


# For a field that holds a predictor of any kind.
StoredPredictor = Annotated[Predictor, PlainValidator(_restored)]


@dataclass(frozen=True, eq=False)
class DenseNetwork(Predictor):
    """Linear layers with ReLU between them, on some of the feature columns."""

    kind = "dense"
    columns: np.ndarray
    # [inputs, outputs] and [outputs] for each layer.
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    # Whether tanh takes the place of the last ReLU.
    bounded: bool = False

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return (*self.weights, *self.biases)

    @property
    def layout(self) -> Hashable:
        """Networks with the same one can be stacked."""
        return self.columns.tobytes(), self.bounded, *(weight.shape for weight in self.weights)

    def outputs(self, views: Views) -> Floats:
        return self.logits(views["scaled"].matrix)

    def logits(self, features: Matrix) -> Floats:
        """[rows, classes], in the precision of `features`."""
        # Columns are sorted, and leading ones need no copy.
        leading = self.columns[-1] == len(self.columns) - 1
        columns = slice(len(self.columns)) if leading else self.columns
        values = features if len(self.columns) == features.shape[1] else features[:, columns]
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer:
                squash = self.bounded and layer == len(self.weights) - 1
                values = np.tanh(values) if squash else np.maximum(values, 0)
            values = values @ weight + bias
        return values


@dataclass(frozen=True, eq=False)
class Head(Predictor):
    """A linear model of some features in each of several views."""

    kind = "head"
    # By view: the features that it reads, and their weights as [features, outputs].
    columns: dict[View, np.ndarray]
    weights: dict[View, np.ndarray]
    bias: np.ndarray

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return (*self.weights.values(), self.bias)

    def outputs(self, views: Views) -> Floats:
        return self.bias + sum(
            views[view].matrix[:, columns] @ self.weights[view]
            for view, columns in self.columns.items()
        )


@dataclass(frozen=True, eq=False)
class Tuned(Predictor):
    """A head on features that come from a trained network: the user's own, or tuned encoders."""

    kind = "tuned"
    head: Annotated[DenseNetwork, PlainValidator(_restored)]
    # That network's state, by name.
    state: dict[str, np.ndarray]

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        # A network's buffers may rightly be infinite, as attention masks are.
        return self.head.arrays

    @property
    def network_state(self) -> dict[str, np.ndarray]:
        return self.state

    def outputs(self, views: Views) -> Floats:
        return self.head.outputs(views)


@dataclass(frozen=True, eq=False)
class Binned(Predictor):
    """A number, as the expectation over a classifier of its bins."""

    kind = "binned"
    classifier: Annotated[DenseNetwork, PlainValidator(_restored)]
    means: np.ndarray

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.classifier.arrays

    def outputs(self, views: Views) -> Floats:
        return softmax(self.classifier.outputs(views), axis=1) @ self.means[:, None]


@dataclass(frozen=True, eq=False)
class Rescaled(Predictor):
    """A regression's predictor whose label had another centre and spread."""

    kind = "rescaled"
    inner: StoredPredictor
    factor: float
    shift: float

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.inner.arrays

    @property
    def network_state(self) -> dict[str, np.ndarray] | None:
        return self.inner.network_state

    def outputs(self, views: Views) -> Floats:
        return self.factor * self.inner.outputs(views) + self.shift

    def lowered(self) -> tuple[Predictor, float, Floats | float]:
        inner, factor, shift = self.inner.lowered()
        return inner, self.factor * factor, self.factor * shift + self.shift


@dataclass(frozen=True, eq=False)
class Exponential(Predictor):
    """A regression with a log link, as under a Poisson loss."""

    kind = "exponential"
    inner: StoredPredictor

    def outputs(self, views: Views) -> Floats:
        return np.exp(self.inner.outputs(views))


def lightgbm() -> ModuleType:
    try:
        import lightgbm
    except OSError as error:
        raise HoldfastError(
            "LightGBM cannot load its OpenMP library. Install libomp on macOS (brew install "
            "libomp), or libgomp on Linux."
        ) from error
    return lightgbm


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def booster_of(text: str) -> Any:
    library = lightgbm()
    # On macOS, LightGBM's threads crash beside torch's, and loading has no option for them.
    with _openmp().limit(limits=1):
        return library.Booster(model_str=text)


def readable(features: Matrix) -> Matrix:
    """LightGBM knows only SciPy's older sparse type."""
    return sparse.csr_matrix(features) if sparse.issparse(features) else features


@dataclass(frozen=True, eq=False)
class Forest(Predictor):
    """Trees on some `columns` of a view. Their scores are added to the logits `start`."""

    kind = "forest"
    packed: np.ndarray
    columns: np.ndarray
    start: np.ndarray
    view: View

    @classmethod
    def of(cls, text: str, columns: Codes, start: Floats, view: View = "raw") -> "Forest":
        return cls(np.frombuffer(zlib.compress(text.encode(), 1), np.uint8), columns, start, view)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return (self.start,)

    @property
    def layout(self) -> Hashable:
        """Forests with the same one read the same features."""
        return self.view, self.columns.tobytes()

    def lowered(self) -> tuple[Predictor, float, Floats | float]:
        return replace(self, start=0 * self.start), 1.0, self.start

    @property
    def text(self) -> str:
        return zlib.decompress(self.packed.tobytes()).decode()

    @cached_property
    def _booster(self) -> Any:
        return booster_of(self.text)

    def trees(self) -> list[dict[str, Any]]:
        """Their roots, as LightGBM describes them. Several classes take turns."""
        return [tree["tree_structure"] for tree in self._booster.dump_model()["tree_info"]]

    def outputs(self, views: Views) -> Floats:
        features = views[self.view].matrix
        scores = self._booster.predict(
            readable(features[:, self.columns]), raw_score=True, num_threads=1
        )
        return self.start + as_logits(scores, len(self.start))
