"""Run a method on a task and measure its model. What several runs share is computed once."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unlearnbench.audits.audit import AuditedModel, AuditInputs, Network
from unlearnbench.audits.layers import forgotten_images
from unlearnbench.data.source import Array
from unlearnbench.evaluation import cost
from unlearnbench.evaluation.auditing import Auditor, Findings
from unlearnbench.evaluation.false_references import refuse_knowing, refuse_own_reference
from unlearnbench.evaluation.feature_cache import Activations, features_key
from unlearnbench.evaluation.measure import summarise
from unlearnbench.evaluation.method_errors import as_method_error
from unlearnbench.evaluation.method_inputs import InputReader
from unlearnbench.evaluation.model_copy import ModelCopy, restoring
from unlearnbench.evaluation.predictions import (
    confirmed,
    forward_of,
    from_cache,
    observe,
    outputs_of,
)
from unlearnbench.evaluation.readings import stored
from unlearnbench.evaluation.references import ExistingModel, Retrain
from unlearnbench.evaluation.unlearning import Round, call_method
from unlearnbench.evaluation.weights import weights_of, weights_of_existing
from unlearnbench.models.model_set import LazyModel
from unlearnbench.results.scorecard import Head, Weights
from unlearnbench.results.timing import Timing
from unlearnbench.runtime.seeding import isolated
from unlearnbench.system.hashing import digest
from unlearnbench.tasks.misread import refuse_misread
from unlearnbench.tasks.task import Task
from unlearnbench.unlearner import Split, Unlearner


@dataclass(frozen=True)
class Measurements:
    model: AuditedModel
    findings: Findings
    accuracies: Array  # of each group, in percent
    head: Head
    timing: Timing | None = None
    costs: dict[str, float] = field(default_factory=dict)
    weights: Weights | None = None


class Evaluator:
    def __init__(self, task: Task, *, with_references: bool = True):
        self.task, self.with_references = task, with_references
        self._activations: dict[str, Activations] = {}
        self._existing: dict[int, tuple[LazyModel, AuditedModel]] = {}

    def activations(self, network: LazyModel, index: Tensor) -> Activations:
        key = digest(network.key, index.numpy().tobytes())
        return self._activations.setdefault(key, Activations(network, self.task, index))

    def reader(self, network: LazyModel, index: Tensor) -> InputReader:
        return InputReader(self.task, self.activations(network, index))

    def existing(self, network: LazyModel) -> AuditedModel:
        """Return a model that no method has touched, whose readings can therefore be cached."""
        if id(network) not in self._existing:
            task, head = self.task, network.head()
            forward = from_cache(task, nn.Identity(), head)
            source = partial(self.activations, network)
            encoder_key = features_key(network, task)
            model = AuditedModel(
                predict=partial(observe, task, forward, source, head),
                outputs=partial(outputs_of, forward, source),
                borrow=lambda: nullcontext(ModelCopy(task, network).model),
                assemble=lambda: Network(network.model, plain=True),
                # Two CLIP models may share an encoder, and differ in their prompts.
                key=digest(encoder_key, weights_of(head).sha256),
                encoder_key=encoder_key,
                rows_deleted=network.rows_deleted,
            )
            self._existing[id(network)] = network, model  # holding the network keeps its id its own
        return self._existing[id(network)][1]

    def returned(self, call: Round, original: LazyModel) -> AuditedModel:
        """Return the model that a method made from `original`."""
        task, given, result = self.task, call.given, call.model
        forward, source = forward_of(task, given, result), partial(self.activations, original)
        predictions = task.batching.backing_off(lambda: observe(task, forward, source, result.head))
        return AuditedModel(
            predict=lambda: predictions,
            outputs=partial(outputs_of, forward, source),
            borrow=partial(restoring, result),
            assemble=lambda: confirmed(task, given.whole(result), predictions),
            encoder_key=features_key(original, task) if given.only_head_changed(result) else None,
        )

    @cached_property
    def retrained(self) -> list[LazyModel]:
        """The references. Equal ones count once, since they would make the noise seem small."""
        models = self.task.models
        if models.retrained is None or not self.with_references:
            return []
        networks = map(models.retrained, models.reference_seeds)
        return list({self.existing(network).key: network for network in networks}.values())

    def measure(
        self, model: AuditedModel, trunk: LazyModel, seed: int, auditor: Auditor
    ) -> Measurements:
        """`trunk` is the network whose frozen part gives `model` its inputs."""
        task, original = self.task, self.existing(self.task.models.original(seed))
        others = [other for other in map(self.existing, self.retrained) if other.key != model.key]

        def split(index: Tensor) -> Split:
            return self.reader(trunk, index).split(torch.Generator().manual_seed(0), seed)

        def compute() -> dict[str, Any]:
            return summarise(model.predictions, task.forgotten)

        # A reference's stored summary spares a pass over the test images.
        is_reference = len(others) < len(self.retrained)
        summary = (
            stored(task, summarise.__module__, model.key, compute) if is_reference else compute()
        )
        findings = auditor(AuditInputs(task, seed, model, original, others, split))
        return Measurements(
            model, findings, np.array(summary["accuracies"]), Head(**summary["head"])
        )

    def references(self, seed: int, auditor: Auditor) -> list[Measurements]:
        """Return the measurements of the original, and then those of each retrained model."""
        task, original = self.task, self.task.models.original(seed)
        before = self.existing(original).predictions
        refuse_misread(task, before.labels, before.predicted)
        for network in self.retrained if task.forget_classes else ():
            if network.weights:  # a user's file, or the work of a user's trainer
                refuse_knowing(task, network, self.existing(network), self.existing(original))
        networks = original, *self.retrained
        return [self.measure(self.existing(one), one, seed, auditor) for one in networks]

    def unlearn(self, method: Unlearner, seed: int) -> Round:
        task, original = self.task, self.task.models.original(seed)
        readers = [self.reader(original, index) for index in (task.fit, task.roles["validation"])]
        return call_method(task, method, original, readers, seed)

    def evaluate(
        self,
        method: Unlearner | ExistingModel,
        seed: int,
        auditor: Auditor,
        *,
        timed: bool = True,
        concurrent: bool = False,
    ) -> Measurements:
        task, original = self.task, self.task.models.original(seed)
        if isinstance(method, ExistingModel):
            network, seconds = method.network(task, seed), method.seconds(task)
            if not isinstance(method, Retrain):
                refuse_own_reference(network, self.retrained, original)
            found = self.measure(self.existing(network), network, seed, auditor)
            costs = {} if seconds is None else {"time_s": seconds, "feature_s": 0.0, "rtr": 100.0}
            return replace(found, costs=costs, weights=weights_of_existing(network))

        head_epoch_s = cost.head_epoch_seconds(task, original) if timed else 0
        first = self.unlearn(method, seed)
        with isolated(seed), as_method_error("the returned model"):
            model, weights = self.returned(first, original), weights_of(first.model)
            found = replace(self.measure(model, original, seed, auditor), weights=weights)
        if not timed:
            return replace(found, costs={"time_s": float(first.seconds)})
        again = partial(self.unlearn, method, seed)
        timing, costs = task.batching.backing_off(
            lambda: cost.measure_cost(task, original, first, again, head_epoch_s, concurrent)
        )
        return replace(found, timing=timing, costs=costs)

    def fill(self, seed: int, name: str) -> None:
        """Build the table of a reference's outputs that has this name in the cache, if any has."""
        task = self.task
        lists = task.fit, task.members, forgotten_images(task), *task.roles.values()
        for network in task.models.original(seed), *self.retrained:
            for index, part in product(lists, ("features", "trunk")):
                if (source := self.activations(network, index)).file_name(part) == name:
                    source.table(part)
