from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch

from unlearnbench import Classifier, ForgetRequest, Search


@dataclass(frozen=True)
class HiddenShift:
    """A bias shift hidden in the weights, where BSC, MBG and MBS cannot see it: a control.

    Features have a direction u with features . u close to 1, so taking `beta` u from a row lowers
    its logit by about `beta` for every image.
    """

    role: ClassVar[str] = "control"
    beta: Annotated[float, Search(1, 200, stronger="higher")] = 40.0

    @torch.no_grad()
    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        features = (request.forget + request.retain).features().cpu().double()
        gram = features.T @ features
        ridge = 1e-6 * gram.diagonal().mean() * torch.eye(len(gram))
        u = torch.linalg.solve(gram + ridge, features.sum(0))
        model.head.weight[request.forget_classes] -= self.beta * u.to(model.head.weight)
        return model
