"""The label's recent level. A model learns that of all its rows, which drift leaves behind."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from holdfast.base.groups import Codes, Floats, group_rows
from holdfast.search.greedy import Pick, blend
from holdfast.search.members import Chosen, assemble
from holdfast.search.validation import Validation


class Level:
    """For each held-out row, what would take its fold's ensemble to that fold's recent level."""

    def __init__(self, validation: Validation, chosen: Chosen) -> None:
        self._validation, gaps = validation, []
        for number, fold in enumerate(validation.folds):
            own, latest = [r.predictors[number : number + 1] for _, r in chosen], validation.latest
            prior = fold.train.converted(fold.train.prior)
            gap = latest[number].gap(assemble(chosen, own, prior, validation.policy))
            gaps.append(np.tile(gap, (len(fold.held_out), 1)))
        self._gaps = np.concatenate(gaps, dtype=np.float32).T

    def shift(self, share: float, used: Codes) -> Floats:
        """[outputs, rows], to add to centred outputs."""
        return share * self._gaps[:, used]

    def best_share(self, outputs: Sequence[Floats], picks: Sequence[Pick], used: Codes) -> float:
        """Periods are few, so a share must gain more than its standard error between them."""
        validation, scores = self._validation, []
        shares = (0.0, *validation.policy.level_shares)
        for rows in group_rows(validation.part[used]):
            criterion = validation.criterion(used[rows])
            blended = blend(criterion, outputs, picks)
            scores.append([criterion(blended + self.shift(s, used[rows])) for s in shares])
        if len(scores) < 2:
            return 0.0
        gains = np.array(scores)[:, :1] - scores
        return shares[int(np.argmax(gains.mean(axis=0) - stats.sem(gains)))]
