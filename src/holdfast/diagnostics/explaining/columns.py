"""How far predictions move when a column takes its value from another row."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, Floats
from holdfast.diagnostics.explaining.probe import Encoded, Probe

# Altered rows to predict for all columns together, and for one of them.
_BUDGET, _MOST_SWAPS, _FEWEST_SWAPS = 24_000, 2000, 100
_DONORS = 32


class ColumnEffects(NamedTuple):
    # [2, columns], ours and then plain training's: the mean move, and its standard error.
    importance: Floats
    error: Floats
    # [asked rows, columns, outputs]: our margins, less their mean over other rows' values.
    of_asked: Floats


def column_effects(probe: Probe, table: pd.DataFrame, asked: Codes, others: Codes) -> ColumnEffects:
    """`others` are the rows that the means are over, in random order."""
    columns = len(probe.encoder.columns)
    swaps = int(np.clip(_BUDGET // columns, _FEWEST_SWAPS, _MOST_SWAPS))
    others, rng = others[:swaps], np.random.default_rng(0)
    size, repeats = len(others), swaps // len(others)
    encoded = Encoded(probe, table.iloc[np.concatenate([others, asked])])
    before = probe.scores(encoded.read)
    sampled, own = np.tile(np.arange(size), repeats), size + np.arange(len(asked))
    # All columns share the donors, so that chance does not reorder them.
    donors = (sampled + rng.integers(1, size, len(sampled))) % size
    usual = np.arange(min(size, _DONORS))
    rows = np.concatenate([sampled, own.repeat(len(usual))])
    donors = np.concatenate([donors, np.tile(usual, len(own))])
    moves, of_asked = [], []
    for column in range(columns):
        after = probe.scores(encoded.swapped(rows, column, donors))
        move = abs(after[:, : len(sampled)] - before[:, sampled]).sum(axis=2)
        # What one class gains, others lose, so the sum counts it twice.
        moves.append(move.reshape(2, repeats, size).mean(axis=1) / (2 if probe.classes else 1))
        others_values = after[0, len(sampled) :].reshape(len(own), len(usual), after.shape[2])
        of_asked.append(probe.margins(before[0, own]) - probe.margins(others_values).mean(axis=1))
    by_row = np.stack(moves, axis=1)
    error = by_row.std(axis=2) / np.sqrt(size)
    return ColumnEffects(by_row.mean(axis=2), error, np.stack(of_asked, axis=1))
