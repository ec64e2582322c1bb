"""Assemble a scorecard from a result and its references."""

import platform
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version

import torch
from torch import Tensor

from unlearnbench.audits.audit import Predictions
from unlearnbench.evaluation import measure
from unlearnbench.evaluation.auditing import Auditor
from unlearnbench.evaluation.evaluator import Measurements
from unlearnbench.evaluation.weights import weights_of_existing
from unlearnbench.results import accuracy
from unlearnbench.results.findings import Recovery, Verdict
from unlearnbench.results.head_bias import head_metrics
from unlearnbench.results.metrics import HEAD_METRICS, METRICS, TIMES
from unlearnbench.results.scorecard import (
    ALWAYS,
    MAX_DENSE,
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
    if name == "rs_beyond":
        return NO_RETRAINING
    if name not in HEAD_METRICS:
        return NOT_MEASURED
    if result.model.rows_deleted:
        return "the forgotten rows were deleted from the head"
    if result.model.predictions.bias is None and name != "effective_gap":
        return "the head has no bias"
    return "the retained logits do not vary"


@cache
def versions() -> dict[str, str]:
    packages = ("unlearnbench", "torch", "open_clip_torch", "numpy", "pillow")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def environment(device: torch.device) -> Environment:
    return Environment(
        device=device.type,
        hardware=hardware(device),
        precision=precision(device),
        versions=versions(),
    )


def head_of(one: Measurements, original: Measurements) -> Head:
    unknown = dict.fromkeys(["bias", "effective_bias", "row_length"] * one.model.rows_deleted)
    return one.head.model_copy(update={"original_bias": original.head.bias, **unknown})


def metrics_of(
    task: Task, one: Measurements, references: Sequence[Measurements]
) -> dict[str, float | None]:
    original, *retrained = references
    head, others = head_of(one, original), [r.accuracies for r in retrained if r is not one]
    forgotten = task.forgotten.numpy()
    return {
        **measure.accuracies(one.accuracies, original.accuracies, task.forgotten),
        "rs_beyond": accuracy.rs_beyond(one.accuracies, others, forgotten),
        **(head_metrics(head, forgotten) if task.forget_classes else {}),
        **one.findings.values,
        **one.costs,
    }


def by_layer(result: Measurements, references: Sequence[Measurements]) -> dict[str, Recovery]:
    """Return the attacks on inner layers, with their accuracies alone. The verdict reads them."""
    original, *retrained = (one.findings.layers for one in references)
    return {
        key: Recovery.unread(accuracy, original[key], [one[key] for one in retrained], key)
        for key, accuracy in result.findings.layers.items()
        if retrained and all(key in one for one in (original, *retrained))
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
    first, *others = references
    # A retrained model that is scored is read against the other ones.
    references = [first, *(one for one in others if one.model.key != result.model.key)]
    before, forgotten = first.model.predictions, task.forgotten.numpy()
    original, *retrained = (metrics_of(task, one, references) for one in references)
    masked_rates = measure.group_accuracies(before.labels, before.predicted_masked)
    masked = original | measure.accuracies(masked_rates, first.accuracies, task.forgotten)
    known = [name for name, metric in METRICS.items() if task.forget.kind in metric.kinds]
    own = measure.group_accuracies(before.labels, result.model.predictions.predicted)
    result = replace(result, accuracies=own)  # a shipped figure may differ by an image
    metrics = dict.fromkeys([*known, *auditor.definitions]) | metrics_of(task, result, references)
    labels, predicted = before.labels, result.model.predictions.predicted
    by_group, groups = labels.argsort(stable=True), groups_after(task, predicted, before)
    correct, was_correct = ((p == labels)[by_group].numpy() for p in (predicted, before.predicted))
    cells, dense = measure.confusion_cells(labels, predicted, len(groups)), len(groups) <= MAX_DENSE
    rows = accuracy.rows_of(cells, forgotten | dense)
    counts, to_keep = [group.count for group in groups], auditor.depth != "none"  # unlike a trial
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
        intervals=accuracy.intervals(correct, was_correct, counts, forgotten) if to_keep else {},
        groups=groups,
        flow=accuracy.flow(rows, task.classes, forgotten),
        confusion=[row.tolist() for row in rows.values()] if dense else [],
        confusion_cells=[] if dense else cells.tolist(),
        correct=accuracy.pack(correct),
        head=head_of(result, first),
        recovery=by_layer(result, references),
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
        original_weights=weights_of_existing(task.models.original(seed)),
    )
    return with_verdict(card)
