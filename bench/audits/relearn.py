"""The dearest attack: train the network briefly on the attack images."""

import torch
import torch.nn.functional as F

from unlearnbench.activations import batch_size
from unlearnbench.audits.attacks import balanced, mean_accuracy
from unlearnbench.isolation import isolated
from unlearnbench.lending import Feed
from unlearnbench.loop import descend
from unlearnbench.models.classifier import Classifier

STEPS, BATCH, RATE = 30, 64, 3e-3


def relearn(model: Classifier, attack: Feed, scored: Feed) -> float:
    """Accuracy on the forgotten classes afterwards. This changes `model`."""
    task, generator = attack.task, torch.Generator().manual_seed(0)
    draws = torch.multinomial(balanced(attack.labels), STEPS * BATCH, True, generator=generator)
    batches = attack.split(generator)[draws].batches(BATCH, shuffle=False)
    forgotten = scored.split(generator)[task.forgotten[scored.labels]]
    with isolated(0):
        model.train().requires_grad_(True)
        optimizer = torch.optim.Adam(model.parameters(), RATE)
        descend(optimizer, (F.cross_entropy(model(x), y) for x, y in batches))
        model.eval()
        with torch.no_grad():
            batches = forgotten.batches(batch_size(task.images), shuffle=False)
            predicted = torch.cat([model(x).argmax(1) for x, _ in batches])
    return mean_accuracy(predicted.cpu(), forgotten.labels().cpu())
