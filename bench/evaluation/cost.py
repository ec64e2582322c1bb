"""Workloads timed beside a method, so that its cost can be given as a ratio on any machine."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unlearnbench.evaluation.method_inputs import InputReader
from unlearnbench.evaluation.model_copy import ModelCopy
from unlearnbench.evaluation.unlearning import Round
from unlearnbench.models.model_set import LazyModel
from unlearnbench.models.optim import descend, sgd
from unlearnbench.results.timing import Timing
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import best_of
from unlearnbench.tasks.task import Task

MAX_ROUNDS, ROUNDS_SECONDS = 5, 0.3  # a quick method is timed again, until either is reached


def epoch_seconds(task: Task, model: nn.Module, inputs: Tensor, steps: int) -> float:
    """One epoch of plain SGD over the fit split, from the fastest of three short runs."""
    labels = torch.zeros(len(inputs), dtype=torch.long, device=task.device)
    with isolated(0):
        optimizer = sgd(model.train().parameters(), lr=0)

        def work() -> None:
            descend(optimizer, (F.cross_entropy(model(inputs), labels) for _ in range(steps)))

        return best_of(3, work, task.device) * len(task.fit) / (steps * len(inputs))


def head_epoch_seconds(task: Task, network: LazyModel) -> float:
    """Return the time of an epoch of the head. This also pays for the optimisers' first use."""
    head = network.head()
    return epoch_seconds(task, head, torch.ones(128, head.in_features, device=task.device), 40)


def network_epoch_seconds(task: Task, network: LazyModel, fit: InputReader) -> float:
    inputs = fit.inputs(torch.arange(min(task.batch_size, len(task.fit))))
    return epoch_seconds(task, ModelCopy(task, network).model, inputs, 1)


def measure_cost(
    task: Task,
    network: LazyModel,
    first: Round,
    again: Callable[[], Round],
    head_epoch_s: float,
    concurrent: bool,
) -> tuple[Timing, dict[str, float]]:
    """Time a quick method again, and return its timing and its cost metrics."""
    rounds, retraining = [first.seconds], task.models.retraining_seconds
    while len(rounds) < MAX_ROUNDS and sum(rounds) + rounds[-1] < ROUNDS_SECONDS:
        rounds.append(again().seconds)
    trained, fit = first.trained_encoder, first.readers[0]
    timing = Timing(
        rounds=rounds,
        reached_encoder=trained,
        head_epoch_s=min(head_epoch_s, head_epoch_seconds(task, network)),
        network_epoch_s=network_epoch_seconds(task, network, fit) if trained else None,
        retraining_s=retraining() if retraining else None,
        beside_other_jobs=concurrent,
    )
    feature_s = sum(
        int(rows.sum()) * reader.activations.seconds_per_image(part, measure=bool(retraining))
        for reader in first.readers
        for part, rows in reader.drawn.items()
    )
    return timing, timing.costs(float(feature_s))
