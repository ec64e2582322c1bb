"""Refuse "retrained" references against which a model would pass without having forgotten."""

from collections.abc import Sequence

import torch

from unlearnbench.audits.audit import AuditedModel
from unlearnbench.audits.encoder_change import contains
from unlearnbench.audits.statistics import mean_accuracy
from unlearnbench.errors import BenchError
from unlearnbench.models.model_set import LazyModel
from unlearnbench.tasks.task import Task

MOST_FA = 5.0  # percent; an output that was never trained wins almost no image
RETRAIN = "a reference must be trained from the start, without what is to be forgotten"


def refuse_knowing(
    task: Task, network: LazyModel, reference: AuditedModel, original: AuditedModel
) -> None:
    """Raise if a reference names the forgotten classes, or is the original with other biases."""
    name, own = network.file or "a retrained model", reference.predictions
    if (fa := mean_accuracy(own.forgotten.logits.argmax(1), own.forgotten.labels)) > MOST_FA:
        raise BenchError(
            f"{name} is given as retrained, but it still gets {fa:.0f}% of "
            f"{', '.join(task.protocol.forget)} right; {RETRAIN}"
        )
    rows = own.weight, original.predictions.weight
    shares_a_row = rows[0].shape == rows[1].shape and bool(torch.eq(*rows).all(1).any())
    if shares_a_row and contains(network.model, original.network.model.encoder):
        raise BenchError(f"{name} is given as retrained, but it is the original, edited; {RETRAIN}")


def refuse_own_reference(
    network: LazyModel, references: Sequence[LazyModel], original: LazyModel
) -> None:
    """Raise if the checkpoint is one of its references, or one of them with another head."""
    for other in references if network.weights else ():
        encoder = other.model.encoder
        shared = contains(network.model, encoder) and not contains(original.model, encoder)
        if shared or other.weights == network.weights:
            raise BenchError(
                f"{network.file or 'the checkpoint'} has the same weights as the retrained "
                f"reference {other.file}, so it would be compared with itself; use other references"
            )
