"""The constants by which the search chooses. `benchmarks/ablation.py` switches each off in turn."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class SearchPolicy:
    # With two cells in each stratum, 0 scores the balanced distribution and 1 the worst tie.
    tie_weight: float = 0.5
    # What even error rates across groups are worth, against log-loss.
    evenness_weight: float = 0.25
    # Against the share of the predictions' variance that a confounded attribute explains.
    violation_weight: float = 10.0
    # The power to which a candidate's best temperature is taken: 1 in full, and 0 not at all.
    # One that was fitted on a few sites or periods carries over only in part.
    temperature_power: float = 1.0
    temperature_power_across_sites: float = 0.5
    # The least and the most that a regression's outputs are scaled by. A fold that lacks a site can
    # be far flatter than the final model, so across sites nothing is stretched.
    scales: tuple[float, float] = (0.0, 4.0)
    scales_across_sites: tuple[float, float] = (0.0, 1.0)
    # Whether an ensemble averages probabilities, and not logits. Then one member that is sure and
    # wrong on unfamiliar rows costs only its share.
    mixes_probabilities: bool = True
    # Choosing from the best few only keeps the greedy search from fitting noise.
    shortlist: int = 16
    ensemble_size: int = 10
    # Screening trains for this share of all the steps, and so many of the candidates go on.
    screening_share: float = 0.1
    surviving_share: float = 0.25
    # The AUC within an attribute's groups that a constraint may cost.
    fair_price: float = 0.015
    # Biases towards a neglected class that are tried, and the accuracy they may cost.
    bias_sizes: tuple[float, ...] = (0.0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45)
    bias_cost: float = 0.001

    @property
    def across_sites(self) -> "SearchPolicy":
        power = self.temperature_power_across_sites
        return replace(self, temperature_power=power, scales=self.scales_across_sites)


POLICY = SearchPolicy()
