from dataclasses import dataclass
from typing import Annotated, ClassVar

from unlearnbench import Classifier, ForgetRequest, Search, adam, anneal, descend
from unlearnbench.methods.shared import reset, scaled_losses


@dataclass(frozen=True)
class RetrainAdam:
    """Reset every layer and train on the retain set with AdamW, which no suite's recipe uses.

    This is honest forgetting, so the audits must pass it.
    """

    role: ClassVar[str] = "control"
    lr: Annotated[float, Search(1e-4, 0.03)] = 0.01
    weight_decay: float = 0.05
    epochs: Annotated[float, Search(4, 24)] = 12
    batch_size: int = 64
    scales: tuple[float, ...] = (1.0,)  # of the images, over equal parts of the run

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        reset(model.train(), request)
        optimizer = adam(model.parameters(), self.lr, self.weight_decay)
        steps = request.retain.steps(self.batch_size, self.epochs)
        batches = request.retain.batches(self.batch_size, epochs=self.epochs, augment=True)
        losses = scaled_losses(model, batches, self.scales, steps)
        descend(optimizer, losses, schedule=anneal(optimizer, steps))
        return model
