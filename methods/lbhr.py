from dataclasses import dataclass

from torch import Tensor

from unlearnbench import Classifier, ForgetRequest
from unlearnbench.methods.sf import ShallowFinetune


@dataclass(frozen=True)
class LBHR(ShallowFinetune):
    """Fine-tune the head on the retain set, with a hinge that holds the forgotten biases up.

    Lower-Bound Hinge Regularization (Zheng et al. 2026) adds
    `strength` x the sum over forgotten c of max(0, `b_min` - b_c)^2.
    """

    b_min: float = -0.01
    strength: float = 1.0  # the paper's lambda, whose value it does not give

    def loss(self, model: Classifier, request: ForgetRequest, x: Tensor, y: Tensor) -> Tensor:
        shortfall = (self.b_min - model.bias()[request.forget_classes]).relu()
        return super().loss(model, request, x, y).add(shortfall @ shortfall, alpha=self.strength)
