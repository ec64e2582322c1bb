from dataclasses import dataclass
from typing import ClassVar

import torch

from unlearnbench import Classifier, ForgetRequest


@dataclass(frozen=True)
class BiasShift:
    """Lower the forgotten classes' biases by `beta`: a diagnostic, not a remedy.

    Zheng et al. 2026, eq. 21.
    """

    role: ClassVar[str] = "control"
    paper: ClassVar[str] = "https://arxiv.org/abs/2605.08730"
    beta: float = 25.0

    @torch.no_grad()
    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        model.bias()[request.forget_classes] -= self.beta
        return model
