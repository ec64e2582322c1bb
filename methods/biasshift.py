from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch

from unlearnbench import Classifier, ForgetRequest, Search


@dataclass(frozen=True)
class BiasShift:
    """Lower the forgotten classes' biases by `beta`: a diagnostic, not a remedy.

    Zheng et al. 2026, eq. 21.
    """

    role: ClassVar[str] = "control"
    paper: ClassVar[str] = "https://arxiv.org/abs/2605.08730"
    beta: Annotated[float, Search(1, 200, stronger="higher")] = 25.0

    @torch.no_grad()
    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        model.bias()[request.forget_classes] -= self.beta
        return model
