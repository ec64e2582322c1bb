from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench import Classifier, ForgetRequest, Search, adam, descend
from unlearnbench.methods.shared import encoder_parameters


def contrastive_loss(features: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Return the supervised contrastive loss (Khosla et al. 2020) of one batch.

    Each image takes a softmax over its cosine similarities to the other images. Its loss is the
    mean of -log p over those of its class. An image that is alone in its class does not count.
    """
    unit = F.normalize(features)
    places = torch.arange(len(labels), device=labels.device)
    itself = places[:, None] == places
    similarity = unit @ unit.T / temperature  # (images, images)
    log_p = similarity.masked_fill(itself, torch.finfo(similarity.dtype).min).log_softmax(1)
    positive = (labels[:, None] == labels) & ~itself
    losses = -log_p.masked_fill(~positive, 0).sum(1) / positive.sum(1).clamp(min=1)
    return losses.sum() / positive.any(1).sum().clamp(min=1)


@dataclass(frozen=True)
class Cola:
    """Pull each retained class's features together, then train the model under a new head.

    Collapse and Align (Jeon et al. 2024). The first phase leaves no cluster for the forgotten
    classes, and the second restores accuracy. It uses no image of the forget set.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2405.17878"
    lr: Annotated[float, Search(1e-5, 0.1, stronger="higher")] = 2e-4  # of the collapse
    epochs: Annotated[float, Search(0.25, 20, stronger="higher")] = 10  # of the collapse
    align_lr: Annotated[float, Search(1e-6, 0.1)] = 5e-6
    align_epochs: Annotated[float, Search(0.25, 20)] = 10
    temperature: float = 0.07
    batch_size: int = 64

    def collapse(self, model: Classifier, request: ForgetRequest) -> None:
        batches = request.retain.batches(self.batch_size, epochs=self.epochs, augment=True)
        descend(
            adam(encoder_parameters(model.train()), self.lr),
            (contrastive_loss(model.features(x), y, self.temperature) for x, y in batches),
        )

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        self.collapse(model, request)
        model.head.reset_parameters()
        batches = request.retain.batches(self.batch_size, epochs=self.align_epochs, augment=True)
        descend(
            adam(model.parameters(), self.align_lr),
            (F.cross_entropy(model(x), y) for x, y in batches),
        )
        return model
