from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from unlearnbench import Classifier, ForgetRequest, Search, upload
from unlearnbench.methods.sf import ShallowFinetune


@dataclass(frozen=True)
class LBHR(ShallowFinetune):
    """Fine-tune the head on the retain set, with a hinge that holds the forgotten biases up.

    Lower-Bound Hinge Regularization (Zheng et al. 2026) adds
    `strength` x the sum over forgotten c of max(0, `b_min` - b_c)^2.
    """

    b_min: float = -0.01
    strength: Annotated[float, Search(0.1, 10)] = (
        1.0  # the paper's lambda, whose value it does not give
    )

    def loss(self, model: Classifier, request: ForgetRequest, x: Tensor, y: Tensor) -> Tensor:
        forgotten = upload(torch.tensor(request.forget_classes), request.device)
        shortfall = (self.b_min - model.bias().index_select(0, forgotten)).relu()
        return super().loss(model, request, x, y).add(shortfall @ shortfall, alpha=self.strength)
