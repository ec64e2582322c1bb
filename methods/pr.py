from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F

from unlearnbench import Classifier, ForgetRequest, Search
from unlearnbench.methods.pe import PromptErasure


@dataclass(frozen=True)
class PromptReweighting:
    """Share each forgotten row out among the retained rows nearest to it, then zero it.

    Haruna et al. 2026, eq. 5: w_k <- normalize(w_k + alpha s_k w_t), where s is the softmax over
    retained k of cos(w_t, w_k) / temperature. It works on directions, and keeps each row's length.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2604.08111"
    alpha: Annotated[float, Search(0.01, 2)] = 1.0
    temperature: Annotated[float, Search(0.01, 1)] = 0.07

    @torch.no_grad()
    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        rows, retained = model.head.weight, request.retain_classes
        kept, lost = F.normalize(rows[retained]), F.normalize(rows[request.forget_classes])
        shares = (kept @ lost.T / self.temperature).softmax(0)  # (retained, forgotten)
        lengths = rows[retained].norm(dim=1, keepdim=True)
        rows[retained] = lengths * F.normalize(kept + self.alpha * shares @ lost)
        return PromptErasure().unlearn(model, request)
