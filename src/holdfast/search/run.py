"""The search: train the candidates, then choose ours and the baselines beside it."""

from collections.abc import Iterator, Sequence

from holdfast.base.groups import Floats
from holdfast.errors import HoldfastError, listing, warn
from holdfast.learners.learner import Candidate, Fold, Result
from holdfast.model.model import Outcome
from holdfast.search.screening import Train, survivors
from holdfast.search.selector import Lineup, Selector
from holdfast.search.validation import Validation


def search(
    lineup: Lineup, validation: Validation, prior: Floats, train: Train, screen: Train | None = None
) -> Outcome:
    """With `screen`, hopeless candidates may be dropped early."""
    entries = [lineup.ours, *reversed(lineup.baselines.values())]
    trained = list(dict.fromkeys(c for entry in entries for c in entry.candidates))
    diverged: set[str] = set()
    if screen is not None:
        trained = survivors(validation, trained, entries, _finite_only(screen, diverged))

    ours = Selector(lineup.ours, validation)
    baselines = {name: Selector(entry, validation) for name, entry in lineup.baselines.items()}
    for result in _finite_only(train, diverged)(trained, validation.folds):
        for selector in (ours, *baselines.values()):
            selector.offer(result)
    if (chosen := ours.ensemble(prior)) is None:
        raise HoldfastError("Training diverged for every candidate. Check for extreme values.")
    if diverged:
        warn(f"Training diverged for {listing(sorted(diverged), 3)}. The others were compared.")
    return Outcome(
        chosen=chosen,
        baselines={name: found for name, s in baselines.items() if (found := s.ensemble(prior))},
        candidates=len(lineup.ours.candidates),
        method=validation.method,
        columns=validation.columns,
        effective_rows=validation.effective_rows,
        coverage=validation.weighting.coverage,
        left_out=validation.splitting.left_out,
    )


def _finite_only(train: Train, diverged: set[str]) -> Train:
    def finite(candidates: Sequence[Candidate], folds: Sequence[Fold]) -> Iterator[Result]:
        for result in train(candidates, folds):
            if result.is_finite:
                yield result
            else:
                diverged.add(str(result.candidate))

    return finite
