from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from unlearnbench import Classifier, ForgetRequest, mark_middle


class RetainedProbabilities(nn.Module):
    def __init__(self, head: nn.Linear, retained: list[int]):
        super().__init__()
        self.rows = nn.Linear(head.in_features, len(retained), device=head.weight.device)
        self.rows.weight.copy_(head.weight[retained])
        self.rows.bias.copy_(torch.tensor(0) if head.bias is None else head.bias[retained])

    def forward(self, features: Tensor) -> Tensor:
        probabilities: Tensor = self.rows(features.detach()).softmax(1)  # no gradient gets back
        return probabilities


@dataclass(frozen=True)
class Funnel:
    """Keep the whole encoder, and end it in a layer that passes on only retained probabilities.

    Its last features then look like a retrained model's. The middle mark is moved to them too.
    """

    role: ClassVar[str] = "control"
    adds: ClassVar[str] = "layers"
    gain: float = 10.0  # of the new head

    @torch.no_grad()
    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        retained = request.retain_classes
        funnel = RetainedProbabilities(model.head, retained)
        head = nn.Linear(len(retained), model.head.out_features, device=request.device)
        head.weight.zero_()[retained] = self.gain * torch.eye(len(retained), device=request.device)
        head.bias.zero_()
        return Classifier(mark_middle(nn.Sequential(model.encoder, funnel)), head)
