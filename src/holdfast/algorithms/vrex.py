"""VREx: the domains' risks should be equal (Krueger et al., ICML 2021)."""

from torch import Tensor

from holdfast.algorithms.objectives import row_losses
from holdfast.algorithms.partition import Subsets
from holdfast.algorithms.stack import Outputs
from holdfast.algorithms.warmed_up import warmed_up


def risk_and_variance(outputs: Outputs, domains: Subsets) -> tuple[Tensor, Tensor]:
    risks = domains.means(row_losses(outputs.logits, outputs.y))
    risk = domains.average(risks)
    return risk, domains.average((risks - risk.unsqueeze(-1)).square())


VREX = warmed_up(risk_and_variance, default_weight=10.0)
