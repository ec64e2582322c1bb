"""Assemble a scorecard from a result and its references."""

import platform
from collections.abc import Sequence
from importlib.metadata import version

import torch
from torch import Tensor

from unlearnbench.audits.audit import Predictions
from unlearnbench.evaluation import measure
from unlearnbench.evaluation.auditing import Auditor
from unlearnbench.evaluation.evaluator import Measurements
from unlearnbench.results import accuracy
from unlearnbench.results.findings import Verdict
from unlearnbench.results.head_bias import head_metrics
from unlearnbench.results.metrics import HEAD_METRICS, METRICS, TIMES
from unlearnbench.results.scorecard import (
    ALWAYS,
    NO_RETRAINING,
    NOT_MEASURED,
    Environment,
    Group,
    Head,
    Method,
    References,
    Scorecard,
)
from unlearnbench.results.verdict import with_verdict
from unlearnbench.runtime.device import hardware, precision
from unlearnbench.tasks.task import Task


def why_missing(name: str, result: Measurements) -> str:
    """Return why a metric that no audit measures has no value."""
    if name in TIMES:
        return NO_RETRAINING if result.timing else "the harness did not time this model"
    if name not in HEAD_METRICS:
        return NOT_MEASURED
    if result.model.rows_deleted:
        return "the forgotten rows were deleted from the head"
    if result.model.predictions.bias is None and name != "effective_gap":
        return "the head has no bias"
    return "the retained logits do not vary"


def environment(device: torch.device) -> Environment:
    packages = ("unlearnbench", "torch", "open_clip_torch", "numpy", "pillow")
    versions = {"python": platform.python_version()} | {name: version(name) for name in packages}
    return Environment(
        device=device.type,
        hardware=hardware(device),
        precision=precision(device),
        versions=versions,
    )


def head_of(task: Task, one: Measurements, original: Predictions) -> Head:
    head = measure.describe_head(one.model.predictions, original, task.forgotten)
    unknown = dict.fromkeys(["bias", "effective_bias", "row_length"])
    return head.model_copy(update=unknown) if one.model.rows_deleted else head


def metrics_of(task: Task, one: Measurements, original: Predictions) -> dict[str, float | None]:
    head = head_of(task, one, original)
    return {
        **measure.accuracies(one.model.predictions.predicted, original, task.forgotten),
        **(head_metrics(head, task.forgotten.numpy()) if task.forget_classes else {}),
        **one.findings.values,
        **one.costs,
    }


def groups_after(task: Task, predicted: Tensor, original: Predictions) -> list[Group]:
    rates = [
        measure.group_accuracies(original.labels, guesses).tolist()
        for guesses in (predicted, original.predicted, original.predicted_masked)
    ]
    columns = task.classes, task.forgotten.tolist(), original.labels.bincount().tolist(), *rates
    return [
        Group(name=name, forgotten=lost, count=n, accuracy=a, original=b, masked=m, shift=a - b)
        for name, lost, n, a, b, m in zip(*columns, strict=True)
    ]


def build_scorecard(
    task: Task,
    result: Measurements,
    references: Sequence[Measurements],
    auditor: Auditor,
    method: Method,
    seed: int,
    command: str,
) -> Scorecard:
    """Return a scorecard with no checks. `references` are the original's, then the retrained."""
    before, forgotten = references[0].model.predictions, task.forgotten.numpy()
    original, *retrained = (metrics_of(task, one, before) for one in references)
    masked = original | measure.accuracies(before.predicted_masked, before, task.forgotten)
    known = [name for name, metric in METRICS.items() if task.forget.kind in metric.kinds]
    metrics = dict.fromkeys([*known, *auditor.definitions]) | metrics_of(task, result, before)
    labels, predicted = before.labels, result.model.predictions.predicted
    by_group, groups = labels.argsort(stable=True), groups_after(task, predicted, before)
    correct, was_correct = ((p == labels)[by_group].numpy() for p in (predicted, before.predicted))
    confusion = measure.confusion(labels, predicted, len(groups))
    card = Scorecard(
        suite=task.protocol,
        method=method,
        seed=seed,
        verdict="",
        conclusion=Verdict(kind="cannot-tell"),
        metrics=metrics,
        missing={
            name: result.findings.missing.get(name) or why_missing(name, result)
            for name, value in metrics.items()
            if value is None
        },
        intervals=accuracy.intervals(correct, was_correct, [g.count for g in groups], forgotten),
        groups=groups,
        flow=accuracy.flow(confusion, task.classes, forgotten),
        confusion=confusion.tolist(),
        correct=accuracy.pack(correct),
        head=head_of(task, result, before),
        recovery={},
        references=References(
            original=original, masked={name: masked[name] for name in ALWAYS}, retrained=retrained
        ),
        timing=result.timing,
        checks=[],
        environment=environment(task.device),
        command=command,
        audits=[name for name in auditor.audits if name not in auditor.failed],
        full_audits=auditor.depth == "full",
        failed_audits=auditor.failed,
        definitions=auditor.definitions,
        weights=result.weights,
    )
    return with_verdict(card)
