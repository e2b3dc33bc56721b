"""Trained trees, in LightGBM's own text format."""

import zlib
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from holdfast.base.groups import Codes, Floats, as_logits
from holdfast.errors import HoldfastError
from holdfast.features.views import Matrix, View, Views
from holdfast.model.predictors import Predictor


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
