from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

from torch import Tensor

from unlearnbench import KINDS, Classifier, ForgetRequest, Kind, Search
from unlearnbench.methods.finetune import Finetune


@dataclass(frozen=True)
class L1Sparse(Finetune):
    """Fine-tune on the retain set with an L1 penalty that falls from `gamma` to 0.

    Jia et al. 2023.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2304.04934"
    supports: ClassVar[tuple[Kind, ...]] = KINDS
    gamma: Annotated[float, Search(1e-6, 0.01, stronger="higher")] = 1e-4

    def losses(self, model: Classifier, request: ForgetRequest) -> Iterator[Tensor]:
        steps = request.retain.steps(self.batch_size, self.epochs)
        for step, loss in enumerate(super().losses(model, request)):
            norm = sum(parameter.abs().sum() for parameter in model.parameters())
            yield loss + self.gamma * (1 - step / steps) * norm
