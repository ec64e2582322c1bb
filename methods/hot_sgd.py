from dataclasses import dataclass
from typing import Annotated, ClassVar

from torch import Tensor
from torch.optim import Optimizer

from unlearnbench import KINDS, Kind, Search, sgd
from unlearnbench.methods.excise import Excise


@dataclass(frozen=True)
class HotSgd(Excise):
    """Run `excise` with plain SGD and strong weight decay in place of its orthogonal steps.

    The schedule, the frozen layers and the zeroed rows are the same, so the difference between the
    two methods is what the optimiser adds.
    """

    supports: ClassVar[tuple[Kind, ...]] = KINDS
    filter_lr: Annotated[float, Search(0.01, 3, stronger="higher")] = 0.3
    lr: Annotated[float, Search(1e-4, 1)] = 0.3  # of all but the convolutions' filters
    weight_decay: Annotated[float, Search(1e-4, 0.05, stronger="higher")] = 3e-3

    def optimizer(self, parameters: list[Tensor]) -> Optimizer:
        others = [parameter for parameter in parameters if parameter.ndim != 4]
        filters = [parameter for parameter in parameters if parameter.ndim == 4]
        optimizer = sgd(others, self.lr, weight_decay=self.weight_decay)
        optimizer.add_param_group({"params": filters, "lr": self.filter_lr})
        return optimizer
