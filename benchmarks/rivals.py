"""What users would ship in place of holdfast. None of it shares code with holdfast.

Each gives the test rows' predicted numbers, or the probabilities of the sorted classes.
"""

import tempfile
from functools import partial

import numpy as np
import pandas as pd
from natural_tasks import NaturalTask
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

AUTOGLUON_SECONDS = 100


def balancing_weights(task: NaturalTask) -> np.ndarray:
    """P(a) P(y) / P(a, y) for the attributes, and 1 where there are none."""
    rows, attributes = task.train.assign(row=1), ["row", *task.declared["shifts"]]
    alone, label, joint = (
        rows.groupby(names).row.transform("size").to_numpy()
        for names in (attributes, [task.label], [*attributes, task.label])
    )
    return alone * label / (joint * len(rows))


def linear_parts(task: NaturalTask) -> tuple:
    """The columns' transformer and the model, which is ridge for a regression."""
    features, texts = task.train[task.features], task.declared["text"] or []
    numbers = list(features.select_dtypes("number"))
    categories = [name for name in features if name not in [*numbers, *texts]]
    words = partial(TfidfVectorizer, ngram_range=(1, 2), sublinear_tf=True, min_df=2)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), categories),
        *[(words(), name) for name in texts],
    )
    # Rows of tf-idf have a length of 1, for which the default penalty is too strong.
    model = (
        Ridge() if task.is_regression else LogisticRegression(C=5 if texts else 1, max_iter=2000)
    )
    return columns, model


def logistic(task: NaturalTask, weights: np.ndarray | None = None) -> np.ndarray:
    columns, model = linear_parts(task)
    features = columns.fit_transform(task.train[task.features])
    model.fit(features, task.train[task.label], sample_weight=weights)
    return _predicted(task, model, columns.transform(task.test[task.features]))


def five_fold_lightgbm(task: NaturalTask, weights: np.ndarray | None = None) -> np.ndarray:
    """The mean of five models, each stopped early on its fold."""
    import lightgbm

    both = pd.concat([task.train, task.test])[task.features]
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    both.columns = [f"column{number}" for number in range(both.shape[1])]
    train, test, y = both[: len(task.train)], both[len(task.train) :], task.train[task.label]
    weights, found = np.ones(len(y)) if weights is None else weights, []
    folds = (KFold if task.is_regression else StratifiedKFold)(5, shuffle=True, random_state=0)
    for inside, out in folds.split(train, y):
        model = (lightgbm.LGBMRegressor if task.is_regression else lightgbm.LGBMClassifier)(
            n_estimators=2000,
            learning_rate=0.05,
            colsample_bytree=0.6,
            subsample=0.8,
            subsample_freq=1,
            n_jobs=1,
            verbosity=-1,
        ).fit(
            train.iloc[inside],
            y.iloc[inside],
            sample_weight=weights[inside],
            eval_set=[(train.iloc[out], y.iloc[out])],
            eval_sample_weight=[weights[out]],
            callbacks=[lightgbm.early_stopping(50, verbose=False)],
        )
        found.append(_predicted(task, model, test))
    return np.mean(found, axis=0)


def autogluon(task: NaturalTask) -> np.ndarray:
    """Its LightGBM, CatBoost and forests, blended for the loss that is scored here."""
    from autogluon.tabular import TabularPredictor

    aim = {"problem_type": "regression"} if task.is_regression else {"eval_metric": "log_loss"}
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor(task.label, path=folder, verbosity=0, **aim).fit(
            task.train[[*task.features, task.label]],
            included_model_types=["GBM", "CAT", "RF", "XT"],
            time_limit=AUTOGLUON_SECONDS,
            num_cpus=1,
        )
        found = _predicted(task, model, task.test[task.features])
        return np.asarray(found if task.is_regression else found.sort_index(axis=1))


def _predicted(task: NaturalTask, model, rows):
    return model.predict(rows) if task.is_regression else model.predict_proba(rows)
