"""A saved model as an estimator again."""

import os
from pathlib import Path
from typing import Any

from holdfast.api.classifier import InvariantClassifier
from holdfast.api.regressor import InvariantRegressor
from holdfast.errors import HoldfastError, listing
from holdfast.features.module_inputs import ModuleInputs
from holdfast.metrics.classes import Classes
from holdfast.model import storage


def load(
    folder: str | os.PathLike[str], module: Any = None
) -> InvariantClassifier | InvariantRegressor:
    """The estimator that `save` or `holdfast fit` wrote. Loading runs no code from the folder.

    So a model of your own network needs a `module` of the same shape, to take the saved weights.
    """
    stored = storage.read(Path(folder))
    is_classifier = isinstance(stored.model.label_kind, Classes)
    model = InvariantClassifier() if is_classifier else InvariantRegressor()
    if unknown := set(stored.parameters) - set(model.get_params()):
        raise HoldfastError(
            f"The model in {folder} has the options {listing(unknown)}. Upgrade holdfast."
        )
    needs_module = isinstance(stored.model.encoder, ModuleInputs)
    if needs_module and module is None:
        raise HoldfastError(
            f"The model in {folder} holds the weights of a module, but not its code. Load it in "
            "Python, with load(folder, module=YourNetwork())."
        )
    if module is not None and not needs_module:
        raise HoldfastError(f"The model in {folder} was not trained with a module. Leave that out.")
    return model.set_params(**stored.parameters | {"module": module})._adopt(stored)
