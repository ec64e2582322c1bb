import copy
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench import Classifier, ForgetRequest, Search, descend, sgd, upload


@dataclass(frozen=True)
class BoundaryShrink:
    """Relabel each forgotten image as the retained class just across the decision boundary.

    Chen et al. 2023. One FGSM step on the original finds that class. BatchNorm's statistics stay
    as they are, since the batches hold forgotten classes alone.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2303.11570"
    # In the inputs' units; the paper's 0.1 is for standardised images.
    epsilon: Annotated[float, Search(0.003, 0.3)] = 0.025
    lr: Annotated[float, Search(1e-6, 0.03, stronger="higher")] = 1e-5
    epochs: Annotated[float, Search(0.25, 30)] = 10
    batch_size: int = 64

    def neighbours(self, model: Classifier, request: ForgetRequest, x: Tensor, y: Tensor) -> Tensor:
        x = x.clone().requires_grad_()
        (gradient,) = torch.autograd.grad(F.cross_entropy(model(x), y), x)
        moved = x.detach() + self.epsilon * gradient.sign()
        logits: Tensor = model(moved.clamp(*request.input_range) if request.input_range else moved)
        forgotten = upload(torch.tensor(request.forget_classes), request.device)
        return logits.index_fill(1, forgotten, -torch.inf).argmax(1)

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        original = copy.deepcopy(model).requires_grad_(False)
        batches = request.forget.batches(self.batch_size, epochs=self.epochs)
        descend(
            sgd(model.parameters(), self.lr, weight_decay=0),
            (
                F.cross_entropy(model(x), self.neighbours(original, request, x, y))
                for x, y in batches
            ),
        )
        return model
