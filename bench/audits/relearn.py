"""The most expensive attack: train the network briefly on the attack images."""

from typing import Any

import torch
import torch.nn.functional as F

from unlearnbench.audits.audit import AuditInputs, Readings
from unlearnbench.audits.statistics import balanced, mean_accuracy
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.optim import anneal, descend
from unlearnbench.results.metrics import declared
from unlearnbench.runtime.seeding import isolated
from unlearnbench.tasks.task import Task
from unlearnbench.unlearner import Split

STEPS, BATCH = 30, 64
RATE, HEAD_RATE = 1e-3, 3e-2


def relearn(model: Classifier, task: Task, attack: Split, forgotten: Split) -> float:
    """Train `model` on `attack`, and return its accuracy on the forgotten classes.

    Their rows start again from the mean retained row. Rows that were pushed far down would
    otherwise take all the steps to come back, and hide what the network still knows.
    """
    weights, generator = balanced(attack.labels().cpu()), torch.Generator().manual_seed(0)
    draws = torch.multinomial(weights, STEPS * BATCH, True, generator=generator)
    batches = attack[draws].batches(BATCH, shuffle=False)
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
            batches = forgotten.batches(task.batch_size, shuffle=False)
            predicted = torch.cat([model(x).argmax(1) for x, _ in batches])
    return mean_accuracy(predicted.cpu(), forgotten.labels().cpu())


class Relearning:
    metrics, full = declared("relearned"), True

    def __call__(self, seen: AuditInputs) -> Readings:
        task = seen.task
        forgotten = seen.split(task.scored)[task.is_forgotten(task.scored)]
        with seen.model.borrow() as model:
            return {"relearned": relearn(model, task, seen.split(task.roles["attack"]), forgotten)}
