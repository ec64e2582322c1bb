"""The dearest attack: train the network briefly on the attack images."""

from typing import Any

import torch
import torch.nn.functional as F

from unlearnbench.audits.attacks import balanced, mean_accuracy
from unlearnbench.evaluation.feature_cache import batch_size
from unlearnbench.evaluation.method_inputs import InputReader
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.optim import anneal, descend
from unlearnbench.runtime.seeding import isolated

STEPS, BATCH = 30, 64
RATE, HEAD_RATE = 1e-3, 3e-2


def relearn(model: Classifier, attack: InputReader, scored: InputReader) -> float:
    """Accuracy on the forgotten classes afterwards. This changes `model`.

    Their rows start again from the mean retained row. Rows that were pushed far down would
    otherwise take all the steps to come back, and hide what the network still knows.
    """
    task, generator = attack.task, torch.Generator().manual_seed(0)
    draws = torch.multinomial(balanced(attack.labels), STEPS * BATCH, True, generator=generator)
    batches = attack.split(generator)[draws].batches(BATCH, shuffle=False)
    forgotten = scored.split(generator)[task.forgotten[scored.labels]]
    with isolated(0):
        model.train().requires_grad_(True)
        head = list(model.head.parameters())
        for values in (parameter.detach() for parameter in head):
            values[task.forgotten] = values[~task.forgotten].mean(0)
        body = [p for p in model.parameters() if not any(p is other for other in head)]
        groups: list[dict[str, Any]] = [{"params": head, "lr": HEAD_RATE}, {"params": body}]
        optimizer = torch.optim.Adam(groups, RATE)
        losses = (F.cross_entropy(model(x), y) for x, y in batches)
        descend(optimizer, losses, schedule=anneal(optimizer, STEPS))
        model.eval()
        with torch.no_grad():
            batches = forgotten.batches(batch_size(task.images), shuffle=False)
            predicted = torch.cat([model(x).argmax(1) for x, _ in batches])
    return mean_accuracy(predicted.cpu(), forgotten.labels().cpu())
