from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench import Classifier, ForgetRequest, Search, adam, anneal, descend


@dataclass(frozen=True)
class Unsir:
    """Learn noise that the model least takes for each forgotten class, train on it, then repair.

    UNSIR (Tarun et al. 2023). It uses no image of the forget set.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2111.08947"
    noise_steps: int = 40
    noise_lr: float = 0.1
    noise_penalty: float = 0.1  # on each noise image's sum of squares
    noise_images: int = 16  # for each forgotten class, in each batch
    impair_lr: Annotated[float, Search(1e-5, 0.3, stronger="higher")] = 0.02
    repair_lr: Annotated[float, Search(1e-5, 0.1)] = 0.01
    impair_epochs: float = 1
    repair_epochs: Annotated[float, Search(0.25, 5)] = 1
    batch_size: int = 64

    def noise(self, model: Classifier, request: ForgetRequest) -> tuple[Tensor, Tensor]:
        """Return error-maximising inputs and their labels. Noise is scaled like the inputs."""
        spread, mean = torch.std_mean(examples := request.retain.sample(256).inputs())
        labels = torch.tensor(request.forget_classes * self.noise_images, device=request.device)
        start = torch.randn(len(labels), *examples.shape[1:], generator=request.generator)
        noise = start.to(request.device).requires_grad_()

        def loss() -> Tensor:
            error = F.cross_entropy(model(mean + spread * noise), labels)
            return self.noise_penalty * noise.square().sum() / len(noise) - error

        model.requires_grad_(False)
        descend(adam([noise], self.noise_lr), (loss() for _ in range(self.noise_steps)))
        model.requires_grad_(True)
        return (mean + spread * noise).detach(), labels

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        noise, noise_labels = self.noise(model, request)

        def losses(epochs: float, impair: bool) -> Iterator[Tensor]:
            for x, y in request.retain.batches(self.batch_size, epochs=epochs):
                if impair:
                    x, y = torch.cat([x, noise]), torch.cat([y, noise_labels])
                yield F.cross_entropy(model(x), y)

        impairing = adam(model.train().parameters(), self.impair_lr)
        descend(impairing, losses(self.impair_epochs, impair=True))
        repairing = adam(model.parameters(), self.repair_lr)
        schedule = anneal(repairing, request.retain.steps(self.batch_size, self.repair_epochs))
        descend(repairing, losses(self.repair_epochs, impair=False), schedule=schedule)
        return model
