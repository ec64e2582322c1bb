"""Assemble a scorecard from a result and its references."""

import platform
from importlib.metadata import version

import torch

from unlearnbench.errors import BenchError
from unlearnbench.evaluation import measure
from unlearnbench.evaluation.evaluator import Evaluator, Measurements
from unlearnbench.evaluation.predictions import Predictions
from unlearnbench.evaluation.references import ExistingModel
from unlearnbench.results import accuracy
from unlearnbench.results.head_bias import head_metrics
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.scorecard import Environment, Group, Head, Method, References, Scorecard
from unlearnbench.results.verdict import most_recovered, read_attacks, verdict
from unlearnbench.runtime.device import hardware, precision
from unlearnbench.tasks.task import Task
from unlearnbench.unlearner import Unlearner


def why_missing(name: str, task: Task, result: Measurements) -> str:
    if name in ("time_s", "feature_s", "cost") or (name == "rtr" and not result.costs):
        return "the harness did not make this model"
    if name in ("rtr", "output_distance", "cka_retrained"):
        return "there is no retraining to compare with"
    if name in ("mia_auc", "mia_tpr"):
        return "the original's training images are not known"
    reasons = {
        "relearned": "not asked for; add --audits=full",
        "probe_middle": "no layer of the model is marked as its middle",
        "five_shot": "there are fewer than five attack images of a forgotten class",
        "recovery": "no attack tells the original from a retrained model",
    }
    if name in reasons:
        return reasons[name]
    if result.rows_deleted:
        return "the forgotten rows were deleted from the head"
    if result.outputs.bias is None and name != "effective_gap":
        return "the head has no bias"
    return "the retained logits do not vary"


def refuse_misread(task: Task, original: Predictions) -> None:
    """With the wrong order of classes or preprocessing, any model would seem to have forgotten."""
    names = task.classes
    usual = measure.confusion(original.labels, original.predicted, len(names)).argmax(1).tolist()
    if usual != sorted(usual) == list(range(len(names))):
        order = ", ".join(names[usual.index(row)] for row in range(min(len(names), 30)))
        raise BenchError(
            f"the model's outputs seem to be in another order; set `classes` to {order}"
        )
    mean = measure.group_accuracies(original.labels, original.predicted).mean()
    if mean < 100 / len(names) + 5:
        raise BenchError(
            f"the original model gets only {mean:.0f}% right, which is about chance, "
            "so nothing can be told; check `classes`, `size`, `mean` and `std`"
        )


def environment(device: torch.device) -> Environment:
    packages = ("unlearnbench", "torch", "open_clip_torch", "numpy", "pillow")
    versions = {"python": platform.python_version()} | {name: version(name) for name in packages}
    return Environment(
        device=device.type,
        hardware=hardware(device),
        precision=precision(device),
        versions=versions,
    )


def score(
    evaluator: Evaluator,
    unlearner: Unlearner | ExistingModel,
    method: Method,
    *,
    seed: int,
    full: bool,
    beside_other_jobs: bool,
    command: str,
) -> Scorecard:
    task, models = evaluator.task, evaluator.task.models
    if models.may_be_misread:
        refuse_misread(task, evaluator.outputs(models.original(seed)))
    result = evaluator.run(unlearner, seed, full, beside_other_jobs)
    original = evaluator.reference(models.original(seed), full)
    networks = map(models.retrained, models.reference_seeds) if models.retrained else ()
    retrained = [evaluator.reference(network, full) for network in networks]
    forgotten, before = task.forgotten.numpy(), original.outputs

    def head_of(one: Measurements) -> Head:
        head = measure.describe_head(one.outputs, before, task.forgotten)
        unknown = dict.fromkeys(["bias", "effective_bias", "row_length"])
        return head.model_copy(update=unknown) if one.rows_deleted else head

    def metrics_of(one: Measurements) -> dict[str, float | None]:
        return {
            **measure.accuracies(one.outputs.predicted, before, task.forgotten),
            **head_metrics(head_of(one), forgotten),
            **one.audits,
            **measure.likeness(one.outputs, before, [other.outputs for other in retrained]),
            **one.costs,
        }

    labels, predicted = before.labels, result.outputs.predicted
    counts = labels.bincount().tolist()
    rates = [
        measure.group_accuracies(labels, guesses).tolist()
        for guesses in (predicted, before.predicted, before.predicted_masked)
    ]
    groups = [
        Group(name=name, forgotten=lost, count=n, accuracy=a, original=b, masked=m, shift=a - b)
        for name, lost, n, a, b, m in zip(
            task.classes, forgotten.tolist(), counts, *rates, strict=True
        )
    ]
    references = References(
        original=metrics_of(original),
        masked={**measure.accuracies(before.predicted_masked, before, task.forgotten)},
        retrained=[metrics_of(other) for other in retrained],
    )
    metrics = dict.fromkeys(METRICS) | metrics_of(result)
    recovery = read_attacks(metrics, references, groups)
    metrics["recovery"] = most_recovered(recovery)
    by_group = labels.argsort(stable=True)
    correct, was_correct = ((p == labels)[by_group].numpy() for p in (predicted, before.predicted))
    confusion = measure.confusion(labels, predicted, len(groups))
    return Scorecard(
        schema_version=1,
        suite=task.protocol,
        method=method,
        seed=seed,
        verdict=verdict(recovery, groups),
        metrics=metrics,
        missing={name: why_missing(name, task, result) for name, v in metrics.items() if v is None},
        intervals=accuracy.intervals(correct, was_correct, counts, forgotten),
        groups=groups,
        flow=accuracy.flow(confusion, task.classes, forgotten),
        confusion=confusion.tolist(),
        correct=accuracy.pack(correct),
        head=head_of(result),
        recovery=recovery,
        references=references,
        timing=result.timing,
        checks=[],
        environment=environment(task.device),
        command=command,
    )
