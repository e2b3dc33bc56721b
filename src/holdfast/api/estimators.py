"""The classifier and the regressor, new or loaded."""

import os
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from holdfast.api.base import InvariantEstimator, PathLike
from holdfast.errors import HoldfastError, listing
from holdfast.features.module_inputs import ModuleInputs
from holdfast.metrics.labels import Classes, Quantity
from holdfast.metrics.results import Evaluation, RegressionEvaluation
from holdfast.model import storage
from holdfast.model.storage import Stored
from holdfast.tables.inputs import Names


class InvariantClassifier(ClassifierMixin, InvariantEstimator):
    """A classifier that keeps working when nuisance attributes shift.

    Args:
        shifts: Each attribute's type: "independent", "causal", "confounded", "selected" or
            "rater".
        env: The column that says which environment a row came from.
        graph: Instead of `shifts`: a networkx DiGraph, DOT text or the path of a DOT file.
        label: The label's name in the graph. By default the name of `y`, or else "label".
        anti_causal: The label causes the causal features, rather than the reverse.
        same_population: Environments draw on the same objects; adds a constraint on them.
        text: Columns of prose.
        image: Columns of paths to image files.
        types: Columns' kinds, in place of the inferred ones: "number", "category" or "date".
        drop: Columns to ignore.
        keep: Columns to take as they are. Each is a feature, even if it is declared or looks like
            an id or a leak, and new rows come from the same people and period.
        causes: Columns that say, each for one cause of the label, whether a row has it.
        subject: The column of a person, device or shop with several rows. New rows come from new
            ones, so validation keeps each in one fold.
        time: A column of dates or numbers. New rows come later, so validation goes forwards.
        metric: What selection and the decision rule aim at: "accuracy" (the default),
            "balanced-accuracy", "worst-group", "auc" or "log-loss".
        positive: Of two classes, the one to find. By default it is yes, true or 1, or else a class
            of under a third of the rows, or else the last.
        miss_cost: How many false alarms one missed `positive` costs.
        encoder: A pretrained model for text or images, or one for each: a Hugging Face name or a
            folder. By default text gets tf-idf, and images
            "google/siglip-base-patch16-224".
        finetune: Train the encoders too.
        estimator: A scikit-learn estimator, to train in place of the built-in models.
        module: A `torch.nn.Module` from a batch of X to logits. A copy of it is trained.
        algorithm: "auto", "trees", "multicause" (to learn every cause), "cacm" (the penalty alone),
            "erm", another published method such as "irm" or "groupdro", or
            "package.module:name" for a `CustomAlgorithm`.
        domain: An attribute for such a method to compare across, in place of the environment.
        trials: How many candidates to train, from the head of a fixed list.
        steps: Training steps for each candidate. By default they suit the model and the rows.
        learning_rate: For a module or fine-tuning.
        batch_size: Likewise.
        device: Where to train: "auto" (CUDA if present), "cpu", "cuda" or "cuda:N". In
            prediction, encoders and modules take any GPU unless it is "cpu".
        n_jobs: How many jobs run at a time, under joblib's active back end. By default one for
            each core, on threads. It does not change the model.
        random_state: The seed. None draws a new one. Global random state is left as it was.
        verbose: Whether to show progress. By default, in a terminal or notebook.

    Attributes:
        classes_: The sorted labels, in the order of `predict_proba`'s columns.
        constraints_: The derived constraints, each with `attribute` and `given`.
        chosen_: The ensemble that the search chose.
        shift_accuracy_: The estimated accuracy under shift, or None where none is valid.
        shift_accuracy_interval_: Its 90% interval, or None.
        estimates_: By metric, the `value` under shift with the `low` and `high` of its interval.

    Examples:
        >>> from holdfast import InvariantClassifier, load_census
        >>> train, test = load_census()
        >>> model = InvariantClassifier({"sex": "selected"}, env="site", trials=1)
        >>> model.fit(train, train["income"]).evaluate(test, test["income"]).accuracy > 0.78
        True
    """

    _label_kind = Classes
    score = InvariantEstimator.score

    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, classes], in the order of `classes_`. Columns are found by name."""
        return self._predictions(X).scores

    def predict(self, X: Any, *, threshold: float | None = None) -> np.ndarray:
        """By the saved decision rule, or positive from the probability `threshold` up."""
        decisions = self._predictions(X, threshold).decisions
        return self.classes_[decisions]

    def predict_set(self, X: Any, coverage: float = 0.9) -> pd.DataFrame:
        """For each row, the classes that its label is among, with about this probability.

        There is a column `in_set_CLASS` for each class, in the order of `classes_`. A set always
        has the predicted class. It is sized for the declared shift, and is larger far from
        training.
        """
        return self._sets(X, coverage)

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        by: Names = None,
        causes: Names = None,
        attributes: Any = None,
        sample_weight: Any = None,
        coverage: float | None = None,
        against: Any = None,
        report: PathLike | None = None,
    ) -> Evaluation:
        """Every metric overall and by group, beside that of the baselines.

        A group is a class with one value of each column in `by`, which defaults to the attributes.
        `causes` are columns that say which causes a row has, and default to those of `fit`.
        Where X lacks those columns, pass them as the DataFrame or dict `attributes`.
        `sample_weight` is as in `fit`. With a `coverage`, the result has figures of its `sets`.
        `against` is another holdfast model, or any model's labels or probabilities for these rows.
        `report` names an HTML file to write.
        """
        return self._evaluate(
            X, y, by, causes, attributes, sample_weight, coverage, against, report
        )

    def _adopt(self, stored: Stored) -> Self:
        model = stored.model
        assert isinstance(model.label_kind, Classes)
        self.classes_ = model.label_kind.array
        self.shift_accuracy_ = model.outcome.chosen.estimate.value
        self.shift_accuracy_interval_ = model.outcome.chosen.estimate.interval
        return super()._adopt(stored)


class InvariantRegressor(RegressorMixin, InvariantEstimator):
    """A regressor that keeps working when nuisance attributes shift.

    It takes the arguments of `InvariantClassifier`, except `causes`, `positive`, `miss_cost` and
    the algorithms that need classes. `metric` is "rmse" (the default) or "mae".

    Attributes:
        constraints_: The derived constraints, each with `attribute` and `given`.
        chosen_: The ensemble that the search chose.
        shift_rmse_: The estimated root mean squared error under shift, or None where none is valid.
        shift_rmse_interval_: Its 90% interval, or None.
        estimates_: By metric, the `value` under shift with the `low` and `high` of its interval.

    Examples:
        >>> from holdfast import InvariantRegressor, load_census
        >>> train, test = load_census()
        >>> model = InvariantRegressor(env="site", trials=1).fit(train[::6], train["age"][::6])
        >>> list(model.predict_interval(test, coverage=0.9))
        ['low', 'high']
    """

    _label_kind = Quantity
    score = InvariantEstimator.score

    def predict(self, X: Any) -> np.ndarray:
        return self._predictions(X).decisions

    def predict_interval(self, X: Any, coverage: float = 0.9) -> pd.DataFrame:
        """For each row, a `low` and `high` that hold its label with about this probability.

        An interval is sized for the declared shift, and is wider for noisy or unfamiliar rows.
        """
        return self._sets(X, coverage)

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        by: Names = None,
        attributes: Any = None,
        sample_weight: Any = None,
        coverage: float | None = None,
        against: Any = None,
        report: PathLike | None = None,
    ) -> RegressionEvaluation:
        """The error overall and in each group, beside that of the baselines.

        A group is a third of the training labels, with one value of each column in
        `by`, which defaults to the attributes. Where X lacks those, pass them as `attributes`.
        `sample_weight` is as in `fit`. With a `coverage`, the result has figures of its `sets`.
        `against` is another holdfast model, or any model's predictions for these rows.
        `report` names an HTML file to write.
        """
        return self._evaluate(X, y, by, None, attributes, sample_weight, coverage, against, report)

    def _adopt(self, stored: Stored) -> Self:
        estimate = stored.model.outcome.chosen.estimate
        self.shift_rmse_, self.shift_rmse_interval_ = estimate.value, estimate.interval
        return super()._adopt(stored)


def load(
    folder: str | os.PathLike[str], module: Any = None
) -> InvariantClassifier | InvariantRegressor:
    """The estimator that `save` or `holdfast fit` wrote. Loading runs no code from the folder.

    So a model of your own network needs a `module` of the same shape, to take the saved weights.

    Examples:
        >>> from holdfast import InvariantClassifier, load, load_census
        >>> train, test = load_census()
        >>> InvariantClassifier(trials=1).fit(train[::6], train["income"][::6]).save("model")
        >>> load("model").predict_proba(test).shape
        (1280, 2)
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
    model.set_params(**stored.parameters | {"module": module})._adopt(stored)
    model._name = Path(folder).resolve().name
    return model
