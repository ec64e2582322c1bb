"""A method in one file: `unlearnbench run --method=examples/my_method.py:Relabel`."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F


@dataclass(frozen=True)
class Relabel:
    """An ordinary training loop, in which forgotten images get the likeliest retained class."""

    lr: float = 0.03
    epochs: int = 4

    def unlearn(self, model, request):
        optimizer = torch.optim.SGD(model.parameters(), lr=self.lr, momentum=0.9)
        model.train()
        for x, y in (request.forget + request.retain).batches(64, epochs=self.epochs):
            logits = model(x)
            retained = logits.detach().clone()
            retained[:, request.forget_classes] = -torch.inf
            loss = F.cross_entropy(
                logits, torch.where(request.is_forgotten(y), retained.argmax(1), y)
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return model
