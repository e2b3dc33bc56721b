"""From a table, its labels and a graph to the task that the search gets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.base.groups import Codes, count, rank_of
from holdfast.base.seeds import generator
from holdfast.causal.constraints import Constraint, derive_constraints
from holdfast.causal.graph import CausalGraph
from holdfast.data.causes import interchangeable, read_causes
from holdfast.data.coded_rows import Shift
from holdfast.data.masking import PartMasks
from holdfast.data.roles import Roles
from holdfast.data.spec import Options
from holdfast.data.suspects import find_suspects
from holdfast.data.trainset import Task
from holdfast.errors import HoldfastError, listing, suggestion, warn
from holdfast.features.embedded import EmbeddedColumn, find_sources
from holdfast.features.encoding import Features, SparseEncoder, TableEncoder
from holdfast.features.module_inputs import ModuleInputs
from holdfast.features.pretrained.embedding import Runner
from holdfast.metrics.labels import encode_labels
from holdfast.metrics.quantity import Target, label_bins, label_numbers
from holdfast.model.attributes import AttributeEncoder, fit_guides, read_guides
from holdfast.model.model import AnyEncoder
from holdfast.search.validation import Validation, plan_validation
from holdfast.tables.inputs import Table, array_names

# Past these, a round of boosting costs more than trees are likely to bring.
_MOST_COLUMNS_FOR_TREES, _MOST_CLASSES_FOR_TREES = 256, 10


class Prepared(NamedTuple):
    task: Task
    shift: Shift
    constraints: list[Constraint]
    guides: list[AttributeEncoder]
    encoder: AnyEncoder
    classes: np.ndarray
    target: Target | None

    def validation(
        self, seed: int, compares_domains: bool = False, one_fold: bool = False
    ) -> Validation:
        rng = generator(seed, "folds")
        return plan_validation(self.task, self.shift, rng, compares_domains, one_fold)


def prepare(
    table: Table,
    labels: pd.Series,
    guide_columns: Mapping[str, pd.Series],
    graph: CausalGraph,
    roles: Roles,
    options: Options,
) -> Prepared:
    if (domain := options.domain) is not None and domain not in graph.guides:
        raise HoldfastError(
            f"The domain {domain!r} is not a declared attribute or environment. Declare it with "
            f"--shift or --env. {suggestion(domain, graph.guides) if graph.guides else ''}".strip()
        )
    target, targets = None, None
    if options.regression:
        numbers = label_numbers(labels)
        y, classes, target = label_bins(numbers, labels.name), np.zeros(0), Target.fit(numbers)
        targets = target.standardise(numbers)
    else:
        y, classes = encode_labels(labels)
    guides = fit_guides(graph, guide_columns, y)
    codes, ranks = read_guides(guides, guide_columns)
    if targets is not None:
        ranks[graph.label] = rank_of(targets)
    constraints = derive_constraints(graph)
    shift = Shift.of(graph, constraints, {graph.label: y, **codes}, ranks)
    if roles.causes:
        causes = _causes({name: guide_columns[name] for name in roles.causes}, options.algorithm)
        shift = replace(shift, causes=interchangeable(causes, y))
    encoder: AnyEncoder
    if options.module is None:
        encoder = fit_encoder(table, graph, roles, options)
        _warn_of_suspects(table, encoder, roles, y, options.algorithm)
        task = _task(table, encoder, shift, roles, options)
    else:
        encoder = ModuleInputs(roles.features(table, graph) if table.shape[1] else [])
        # The module reads its own inputs, so a row is known by its number alone.
        task = shift.task(Features(np.arange(len(y))[:, None], 1), count(y), None, domain)
    task = replace(task, targets=targets)
    task = replace(task, for_trees=_suits_trees(table, task, roles, options))
    return Prepared(task, shift, constraints, guides, encoder, classes, target)


def _task(
    table: Table,
    encoder: TableEncoder | SparseEncoder,
    shift: Shift,
    roles: Roles,
    options: Options,
) -> Task:
    features, seed, algorithm = encoder.encode(table), options.seed, options.algorithm
    if features.basic_width == 0 or features.matrix.min() == features.matrix.max() == 0:
        raise HoldfastError(
            f"No feature is of any use: each of {listing(encoder.names) or 'the columns'} has one "
            "value, or no value twice. Name a column of prose with --text, or of paths with "
            "--image."
        )
    unresolved, permuted = shift.balance.unresolved, None
    if unresolved and set(unresolved) <= set(roles.keep) and not options.finetune:
        donors = shift.permutation(generator(seed, "permutation"))
        swapped = {name: table[name].array[donors] for name in unresolved}
        permuted = encoder.encode(table.assign(**swapped)).matrix
    trained = shift.completed(features.matrix, generator(seed, "blanks"))
    task = trained.task(features, count(shift.y), permuted, options.domain)
    if algorithm == "multicause" or (algorithm == "auto" and roles.causes and not options.finetune):
        rng = generator(seed, "masks")
        masks = PartMasks.fit(encoder.parts(table), features.matrix, shift.y, rng)
        # `auto` judges on real rows alone: the annotations tell it which have a single cause.
        task = replace(task, masks=masks) if algorithm == "auto" else task.with_masks(masks, rng)
    return task


def _warn_of_suspects(
    table: Table, encoder: TableEncoder | SparseEncoder, roles: Roles, y: Codes, algorithm: str
) -> None:
    # Unnamed columns come out of a pipeline, and are nothing that a user could drop.
    if not encoder.names or list(table.columns) == array_names(table.shape[1]):
        return
    # A cause is meant to determine the label.
    has_causes = roles.causes or algorithm == "multicause"
    for suspect in find_suspects(table, [n for n in encoder.names if n not in roles.names], y):
        if suspect.kind != "leak" or not has_causes:
            warn(str(suspect))


def _suits_trees(table: Table, task: Task, roles: Roles, options: Options) -> bool:
    if options.end_to_end or options.algorithm == "trees":
        return not options.end_to_end
    plain = not (roles.text or roles.image or sparse.issparse(table))
    small = table.shape[1] <= _MOST_COLUMNS_FOR_TREES and task.outputs <= _MOST_CLASSES_FOR_TREES
    return plain and small


def _causes(columns: Mapping[str, pd.Series], algorithm: str) -> Codes:
    causes = read_causes(columns)
    if (causes != 1).all():
        raise HoldfastError(
            f"No row has any of the causes {listing(columns)}. Write 1 or yes where a row has one, "
            "or do not name them."
        )
    if algorithm != "multicause":
        _warn_if_never_alone(causes, list(columns))
    return causes


def _warn_if_never_alone(causes: Codes, names: Sequence[str]) -> None:
    alone = causes[(causes == 0).sum(axis=1) == len(names) - 1]
    if never := [name for name, has in zip(names, alone.T == 1, strict=True) if not has.any()]:
        warn(
            f"No training row has {listing(never)} as its only cause, so weights cannot teach it "
            "or show whether it was learned. --algorithm multicause needs no such rows."
        )


def fit_encoder(
    table: Table, graph: CausalGraph, roles: Roles, options: Options
) -> TableEncoder | SparseEncoder:
    if sparse.issparse(table) and roles.names:
        raise HoldfastError(
            f"A sparse matrix has no column {listing(roles.names)}. text, image, drop and keep "
            "need a DataFrame."
        )
    names = [] if sparse.issparse(table) else roles.features(table, graph)
    sources = find_sources(options.encoders, roles.text, roles.image)
    if options.finetune and not sources:
        raise HoldfastError(
            "There is no encoder to fine-tune. Name a column with --image, or with --text and an "
            "--encoder."
        )
    if sparse.issparse(table):
        return SparseEncoder.fit(table)
    runner = Runner(options.device, options.verbose)
    embedded = {
        name: partial(EmbeddedColumn.fit, medium=medium, source=source, runner=runner)
        for medium, source in sources.items()
        for name in getattr(roles, medium)
    }
    return TableEncoder.fit(table[names], roles.text, embedded)
