"""Whatever is passed as X to a trained model, as the features that its ensembles read."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.errors import HoldfastError, listing, warn
from holdfast.features.encoding import SparseEncoder
from holdfast.features.module_inputs import MODULE_BATCH_SIZE, ModuleInputs, ModuleRows
from holdfast.features.pretrained.embedding import Runner, State
from holdfast.features.views import Views
from holdfast.model.model import Reader
from holdfast.model.storage import Stored
from holdfast.tables.inputs import Table, array_names, as_table, from_records, has_names, on_host


def reader(stored: Stored, X: Any, module: object, runner: Runner, estimator: str) -> Reader:
    encoder, names = stored.model.encoder, stored.input_names
    if isinstance(encoder, ModuleInputs):
        X = X if names is None else from_records(X, encoder.names)
        if names is not None and not has_names(X) and np.shape(X)[1:] == (len(names),):
            X = pd.DataFrame(on_host(X), columns=names)
        return _through_module(stored, encoder.rows_of(X), module, runner.device)
    table = named_table(stored, X, estimator)
    if isinstance(encoder, SparseEncoder):
        return lambda state: encoder.stream(table)
    return lambda state: encoder.stream(table, runner._replace(tuned=state))


def named_table(stored: Stored, X: Any, estimator: str) -> Table:
    encoder, names = stored.model.encoder, stored.input_names
    X = X if names is None else from_records(X, encoder.names)
    table = as_table(X, encoder.names)
    if names is None or not has_names(X):
        if table.shape[1] != stored.input_width:
            raise HoldfastError(
                f"X has {table.shape[1]} features, but {estimator} is expecting "
                f"{stored.input_width} features as input."
            )
        if not isinstance(encoder, SparseEncoder):
            _warn_of_positions(names, list(table.columns) if has_names(X) else None)
            table = pd.DataFrame(table.toarray()) if sparse.issparse(table) else table
            table = table.set_axis(names or array_names(table.shape[1]), axis=1)
    return sparse.csr_array(table, dtype=float) if isinstance(encoder, SparseEncoder) else table


def _warn_of_positions(trained: list[str] | None, given: list[str] | None) -> None:
    names = trained or given or []
    if names not in (array_names(len(names)), [*map(str, range(len(names)))]):
        lacking = "X has" if trained else "The model was fitted on an array, which has"
        warn(
            f"{lacking} no column names, so columns are taken by position: {listing(names, 4)}. "
            "Pass a DataFrame to both fit and predict, or an array to both."
        )


def _through_module(stored: Stored, rows: ModuleRows, module: object, device: str) -> Reader:
    from holdfast.base.devices import resolve_device, restore
    from holdfast.features.module_network import ModuleNetwork, in_batches

    def read(state: State | None) -> Iterable[Views]:
        assert state is not None
        if not len(rows):
            return []
        outputs = len(stored.model.outcome.chosen.prior)
        network = ModuleNetwork(module, rows, outputs, resolve_device(device))
        restore(network.module, state)
        size = stored.parameters["batch_size"] or MODULE_BATCH_SIZE
        return map(Views.of, in_batches(network, np.arange(len(rows)), size))

    return read
