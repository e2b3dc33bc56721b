"""How much a column differed between training's own sites, periods and subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace

import numpy as np

from holdfast.base.groups import Codes, Floats
from holdfast.model.reference import Profile, Variation
from holdfast.monitoring.batches import FEWEST_IN_A_BATCH
from holdfast.monitoring.profiles import ranks


def with_variation(
    profile: Profile, values: Floats, batches: Sequence[list[Codes]], clusters: Mapping[str, Codes]
) -> Profile:
    """Each of `batches` is one way to divide the rows."""
    each = [astuple(_variation(profile, values, own)) for own in batches]
    # Blanks come in runs too, as when a day's weather is missing.
    scores = [np.isnan(values), *([ranks(profile, values)] if len(profile.shares) else [])]
    return replace(
        profile,
        variation=Variation(*np.max(each, axis=0).tolist()) if each else Variation(),
        likeness={
            name: max(likeness(own, code) for own in scores) for name, code in clusters.items()
        },
    )


def likeness(scores: Floats, cluster: Codes) -> float:
    """The intraclass correlation: 1 less the variance within clusters, over all of it."""
    rows, total = np.bincount(cluster), scores.var()
    if len(rows) in (1, len(cluster)) or total < 1e-12:
        return 0.0
    within = np.square(scores - (np.bincount(cluster, scores) / rows)[cluster]).sum()
    return max(float(1 - within / (len(cluster) - len(rows)) / total), 0.0)


def design_effect(profile: Profile, repeats: Mapping[str, float]) -> float:
    """How many rows are worth one independent one (Kish, 1965)."""
    return 1 + max((own * (repeats[name] - 1) for name, own in profile.likeness.items()), default=0)


def _variation(profile: Profile, values: Floats, batches: list[Codes]) -> Variation:
    is_blank, points = np.isnan(values), profile.points
    rows = np.array([len(own) for own in batches])
    blanks = np.array([is_blank[own].sum() for own in batches])
    blank_gap = float(abs(blanks / rows - (is_blank.sum() - blanks) / (len(values) - rows)).max())
    filled = [own[~is_blank[own]] for own in batches]
    most = (~is_blank).sum() - FEWEST_IN_A_BATCH / 2
    filled = [own for own in filled if FEWEST_IN_A_BATCH / 2 <= len(own) <= most]
    if not (len(profile.shares) and filled):
        return Variation(blank_gap=blank_gap)
    # A category's code; or for a number, even between two points and odd at one.
    slot = (
        np.nan_to_num(values).astype(int)
        if not len(points)
        else points.searchsorted(values) + points.searchsorted(values, "right")
    )
    total = np.bincount(slot[~is_blank], minlength=len(profile.shares) + 1)
    counts = np.array([np.bincount(slot[own], minlength=len(total)) for own in filled])
    own, rest = (found / found.sum(axis=1, keepdims=True) for found in (counts, total - counts))
    if not len(points):
        unseen = (own * (rest == 0)).sum(axis=1) + own[:, len(profile.shares) - 1]
        return Variation(abs(own - rest).max(), blank_gap, own.max(), unseen.max())
    outside = (rest.cumsum(axis=1) == 0) | (rest[:, ::-1].cumsum(axis=1)[:, ::-1] == 0)
    logs = np.log(abs(values), out=np.full(len(values), np.nan), where=values != 0)
    levels = [np.nanmean(logs[own]) for own in filled if values[own].any()]
    return Variation(
        gap=abs((own - rest).cumsum(axis=1)).max(),
        blank_gap=blank_gap,
        commonest=own[:, 1::2].max(),
        unseen=(own * outside).sum(axis=1).max(),
        log_factor=abs(np.array(levels) - np.nanmean(logs)).max() if levels else 0.0,
    )
