from dataclasses import dataclass
from typing import ClassVar

import torch

from unlearnbench import Classifier, ForgetRequest


@dataclass(frozen=True)
class PromptErasure:
    """Zero the forgotten classes' rows and biases.

    Haruna et al. 2026, eq. 4. FA can stay above 0 on a trained head, where all the other logits
    may be negative.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2604.08111"

    @torch.no_grad()
    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        for parameter in model.head.parameters():
            parameter[request.forget_classes] = 0
        return model
