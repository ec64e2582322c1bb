"""Workloads timed beside a method, so that its cost can be given as a ratio on any machine."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unlearnbench.evaluation.feature_cache import batch_size
from unlearnbench.evaluation.method_inputs import InputReader, ModelCopy
from unlearnbench.models.model_set import LazyModel
from unlearnbench.models.optim import descend, sgd
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import best_of
from unlearnbench.tasks.task import Task


def epoch_seconds(task: Task, model: nn.Module, inputs: Tensor, steps: int) -> float:
    """One epoch of plain SGD over the fit split, from the fastest of three short runs."""
    labels = torch.zeros(len(inputs), dtype=torch.long, device=task.device)
    with isolated(0):
        optimizer = sgd(model.train().parameters(), lr=0)

        def work() -> None:
            descend(optimizer, (F.cross_entropy(model(inputs), labels) for _ in range(steps)))

        return best_of(3, work, task.device) * len(task.fit) / (steps * len(inputs))


def head_epoch_seconds(task: Task, network: LazyModel) -> float:
    """This also warms PyTorch's optimisers up, whose first use costs a second."""
    head = network.head()
    return epoch_seconds(task, head, torch.ones(128, head.in_features, device=task.device), 40)


def network_epoch_seconds(task: Task, network: LazyModel, fit: InputReader) -> float:
    inputs = fit.inputs(torch.arange(min(batch_size(task.images), len(task.fit))))
    return epoch_seconds(task, ModelCopy(task, network).model, inputs, 1)
