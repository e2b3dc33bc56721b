"""The same 16 CACM settings on census, through DoWhy with Lightning and through holdfast."""

import logging
import time
import warnings
from dataclasses import replace
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import peer
import torch
from torch import nn
from torch.utils.data import TensorDataset

from holdfast import InvariantClassifier
from holdfast.algorithms.batches import even_domains
from holdfast.algorithms.cacm import PUBLISHED_CACM
from holdfast.causal.constraints import derive_constraints
from holdfast.causal.declaration import declare
from holdfast.data.data import Data, TrainSet
from holdfast.data.metadata import Metadata
from holdfast.data.preparing import prepare
from holdfast.data.spec import Spec
from holdfast.learners.jobs import train_candidates
from holdfast.learners.learner import Candidate, Fold, NetworkArchitecture
from holdfast.learners.networks.learner import NetworkLearner
from holdfast.metrics.labels import Classes

SETTINGS = list(product((0.1, 1.0, 10.0, 100.0), (1.0, 0.1, 1e-2, 1e-4)))
WIDTH, STEPS, ROWS_A_SITE, RATE, HELD_OUT = 64, 1000, 128, 1e-3, 0.2

_ROUNDS = 4
_SHIFTS = {"sex": "selected"}


def encoded(table: pd.DataFrame, device: str) -> Data:
    graph = declare(_SHIFTS, None, label="income", env="site")
    metadata = Metadata.read(graph, derive_constraints(graph), Classes.fit(table.income), table)
    return prepare(Spec(graph=graph, device=device), metadata, table.drop(columns="income"))


def as_arrays(data: Data) -> list[np.ndarray]:
    """What both sides train on: standardised numbers and one-hot categories, then the codes."""
    matrix, width = data.views["scaled"]
    codes = [data.coded.codes[name] for name in ("income", "sex", "site")]
    return [np.ascontiguousarray(matrix[:, :width]), *codes]


def ours(data: Data) -> list[float]:
    """Each setting's held-out accuracy, with DoWhy's batches, penalty and optimiser."""
    order = np.random.default_rng(0).permutation(len(data))
    held_out, train = np.split(order, [int(HELD_OUT * len(order))])
    shape = NetworkArchitecture(
        name="mlp",
        hidden=(WIDTH, WIDTH),
        learning_rate=RATE,
        batch_size=2 * ROWS_A_SITE,
        steps=STEPS,
        paper_defaults=True,
    )
    algorithm = replace(PUBLISHED_CACM, batches=even_domains)
    candidates = [
        Candidate(
            algorithm, NetworkLearner, shape, {"l2": 0.0, "kernel": "rbf", "penalty": w, "gamma": g}
        )
        for w, g in SETTINGS
    ]
    fold = Fold(TrainSet.fit(data, train), held_out, data.views.take(held_out))
    results = {r.candidate: r for r in train_candidates(data, candidates, [fold])}
    return [(results[c].outputs.argmax(1) == data.coded.y[held_out]).mean() for c in candidates]


class Sites(list):
    """The dataset that DoWhy's loaders read. Worker processes only slow them down at this size."""

    N_WORKERS = 0


def theirs(arrays: list[np.ndarray], device: str, setting: tuple[float, float]) -> float:
    """One setting's held-out accuracy, as DoWhy's tutorial trains but with no logs or files."""
    import pytorch_lightning as lightning

    weight, gamma = setting
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    matrix, y, sex, domain = arrays
    columns = [torch.as_tensor(part) for part in (matrix, y, sex[:, None])]
    sites = Sites(TensorDataset(*(c[domain == site] for c in columns)) for site in (0, 1))
    loaders = peer.module("dataloaders.get_data_loader").get_loaders(
        sites, [0, 1], ROWS_A_SITE, holdout_fraction=HELD_OUT
    )
    layers = nn.Linear(matrix.shape[1], WIDTH), nn.Linear(WIDTH, WIDTH)
    body = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU())
    network = nn.Sequential(body, nn.Linear(WIDTH, 2))
    algorithm = peer.module("algorithms.cacm").CACM(
        network, lr=RATE, attr_types=["sel"], gamma=gamma, lambda_sel=weight
    )
    trainer = lightning.Trainer(
        accelerator=device,
        devices=1,
        max_steps=STEPS,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    with warnings.catch_warnings(action="ignore"):
        trainer.fit(algorithm, loaders["train_loaders"])
    x, y, _ = (
        torch.cat(part)
        for part in zip(*(b for loader in loaders["val_loaders"] for b in loader), strict=True)
    )
    return (network.cpu()(x).argmax(1) == y).float().mean().item()


def through_fit(table: pd.DataFrame, device: str) -> None:
    model = InvariantClassifier(_SHIFTS, env="site", device=device, verbose=False)
    model.set_params(algorithm="cacm", trials=len(SETTINGS), steps=STEPS)
    model.fit(table.drop(columns="income"), table.income)


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def report(data: Path, device: str) -> None:
    table = pd.read_csv(data / "tasks" / "census" / "train.csv")
    prepared = encoded(table, device)
    one = partial(theirs, as_arrays(prepared), device)
    cores, spawn = torch.get_num_threads(), get_context("spawn")
    with spawn.Pool(cores, torch.set_num_threads, [1]) as pool:
        # No side pays for imports or first calls.
        pool.map(one, SETTINGS[:cores], 1), one(SETTINGS[0]), ours(prepared)
        rounds = [
            [
                timed(list, map(one, settings)),
                timed(pool.map, one, settings, 1),
                timed(ours, prepared),
            ]
            for settings in np.reshape(SETTINGS, (_ROUNDS if cores <= 4 else 1, -1, 2)).tolist()
        ]
    in_turn, spread, stacked = (
        tuple(zip(*runs, strict=True)) for runs in zip(*rounds, strict=True)
    )
    rows = [
        ("DoWhy and Lightning, a setting at a time", sum(in_turn[0]), in_turn[1]),
        ("The same, in a process for each core", sum(spread[0]), spread[1]),
        ("holdfast, the same settings", np.mean(stacked[0]), stacked[1]),
        ("holdfast, a whole `fit` of its own 16", *timed(through_fit, table, device)),
    ]
    print("| search | seconds | times faster | held-out accuracy |\n|---|---|---|---|")
    for name, seconds, accuracies in rows:
        span = "" if accuracies is None else f"{np.min(accuracies):.3f} to {np.max(accuracies):.3f}"
        print(f"| {name} | {seconds:.1f} | {rows[0][1] / seconds:.1f} | {span} |")
