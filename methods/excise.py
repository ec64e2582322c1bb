from dataclasses import dataclass
from typing import Annotated, ClassVar

from torch import Tensor
from torch.optim import Optimizer

from unlearnbench import KINDS, Classifier, ForgetRequest, Kind, Muon, Search, anneal, descend
from unlearnbench.methods.pe import PromptErasure
from unlearnbench.methods.shared import scaled_losses


@dataclass(frozen=True)
class Excise:
    """Wash out what only the forget set uses, by hot orthogonal steps on the retain set.

    SGD hardly moves the directions of a filter that retained images do not use, so what they hold
    survives fine-tuning. An orthogonalised step is equally long in every direction, and the filter
    is then scaled back to its old length. What the retain set does not renew therefore decays at
    each step. The rate falls to 0, which lets the retained classes settle. The first layers are
    the most expensive to train and the least particular to a class, so they are left alone.
    """

    supports: ClassVar[tuple[Kind, ...]] = KINDS
    filter_lr: Annotated[float, Search(0.01, 1, stronger="higher")] = 0.1
    lr: Annotated[float, Search(1e-4, 0.3)] = 0.05  # of all but the convolutions' filters
    epochs: Annotated[float, Search(1, 10, stronger="higher")] = 2.2
    batch_size: Annotated[int, Search(32, 128)] = 128
    weight_decay: float = 5e-4
    frozen: float = 0.25  # the share of convolutions, from the first on, that stay as they are
    scales: tuple[float, ...] = (1.0,)  # of the images, over equal parts of the run

    def optimizer(self, parameters: list[Tensor]) -> Optimizer:
        return Muon(parameters, self.lr, self.filter_lr, self.weight_decay, keep_lengths=True)

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        PromptErasure().unlearn(model.train(), request)
        parameters: list[Tensor] = list(model.parameters())
        filters = [place for place, parameter in enumerate(parameters) if parameter.ndim == 4]
        count = min(int(self.frozen * len(filters)), len(filters) - 1)
        for parameter in parameters[: filters[count] if count > 0 else 0]:
            parameter.requires_grad_(False)
        optimizer = self.optimizer(parameters)
        steps = request.retain.steps(self.batch_size, self.epochs)
        batches = request.retain.batches(self.batch_size, epochs=self.epochs)
        losses = scaled_losses(model, batches, self.scales if request.input_range else (1,), steps)
        descend(optimizer, losses, schedule=anneal(optimizer, steps))
        return model
