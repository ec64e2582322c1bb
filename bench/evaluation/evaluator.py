"""Run a method on a task and measure its model. What several runs share is computed once."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor, nn

from unlearnbench.audits.audit import AuditedModel, AuditInputs
from unlearnbench.evaluation import cost
from unlearnbench.evaluation.auditing import Auditor, Findings
from unlearnbench.evaluation.feature_cache import Activations
from unlearnbench.evaluation.measure import refuse_misread
from unlearnbench.evaluation.method_errors import as_method_error
from unlearnbench.evaluation.method_inputs import InputReader
from unlearnbench.evaluation.model_copy import ModelCopy, restoring
from unlearnbench.evaluation.predictions import forward_of, from_cache, observe
from unlearnbench.evaluation.references import ExistingModel
from unlearnbench.evaluation.unlearning import Round, call_method
from unlearnbench.evaluation.weights import weights_of, weights_of_existing
from unlearnbench.models.model_set import LazyModel
from unlearnbench.results.scorecard import Weights
from unlearnbench.results.timing import Timing
from unlearnbench.runtime.seeding import isolated
from unlearnbench.system.hashing import digest
from unlearnbench.tasks.task import Task
from unlearnbench.unlearner import Split, Unlearner


@dataclass(frozen=True)
class Measurements:
    model: AuditedModel
    findings: Findings
    timing: Timing | None = None
    costs: dict[str, float] = field(default_factory=dict)
    weights: Weights | None = None


class Evaluator:
    def __init__(self, task: Task, *, with_references: bool = True):
        self.task, self.with_references = task, with_references
        self._activations: dict[str, Activations] = {}
        self._existing: dict[str, AuditedModel] = {}

    def activations(self, network: LazyModel, index: Tensor) -> Activations:
        key = digest(network.key, index.numpy().tobytes())
        return self._activations.setdefault(key, Activations(network, self.task, index))

    def reader(self, network: LazyModel, index: Tensor) -> InputReader:
        return InputReader(self.task, self.activations(network, index))

    def existing(self, network: LazyModel) -> AuditedModel:
        """Return a model that no method has touched, whose readings can therefore be cached."""
        task, head = self.task, network.head()
        # A LazyModel's key covers its encoder. Two CLIP models may share one and differ in prompts.
        key = digest(self.activations(network, task.scored).file_name(), weights_of(head).sha256)
        if key not in self._existing:
            forward = from_cache(task, nn.Identity(), head)
            self._existing[key] = AuditedModel(
                observe(task, forward, partial(self.activations, network), head),
                lambda: nullcontext(ModelCopy(task, network).model),
                key,
                network.rows_deleted,
            )
        return self._existing[key]

    def retrained(self) -> list[LazyModel]:
        models = self.task.models
        wanted = models.retrained and self.with_references
        return [models.retrained(n) for n in models.reference_seeds if wanted and models.retrained]

    def audit(self, model: AuditedModel, trunk: LazyModel, seed: int, auditor: Auditor) -> Findings:
        """`trunk` is the network whose frozen part gives `model` its inputs."""
        others = [other for other in map(self.existing, self.retrained()) if other is not model]

        def split(index: Tensor) -> Split:
            return self.reader(trunk, index).split(torch.Generator().manual_seed(0), seed)

        original = self.existing(self.task.models.original(seed))
        return auditor(AuditInputs(self.task, seed, model, original, others, split))

    def measure_existing(self, network: LazyModel, seed: int, auditor: Auditor) -> Measurements:
        model = self.existing(network)
        return Measurements(model, self.audit(model, network, seed, auditor))

    def references(self, seed: int, auditor: Auditor) -> list[Measurements]:
        """Return the measurements of the original, and then those of each retrained model."""
        original = self.task.models.original(seed)
        if self.task.models.may_be_misread:
            refuse_misread(self.task, self.existing(original).predictions)
        return [self.measure_existing(one, seed, auditor) for one in (original, *self.retrained())]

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
            network = method.network(task, seed)
            found, seconds = self.measure_existing(network, seed, auditor), method.seconds(task)
            costs = {} if seconds is None else {"time_s": seconds, "feature_s": 0.0, "rtr": 100.0}
            return replace(found, costs=costs, weights=weights_of_existing(network))

        head_epoch_s = cost.head_epoch_seconds(task, original) if timed else 0
        first = self.unlearn(method, seed)
        with isolated(seed), as_method_error("the returned model"):
            forward = forward_of(task, first.given, first.model)
            source = partial(self.activations, original)
            predictions = observe(task, forward, source, first.model.head)
            model = AuditedModel(predictions, partial(restoring, first.model))
            weights, findings = weights_of(first.model), self.audit(model, original, seed, auditor)
        if not timed:
            return Measurements(model, findings, None, {"time_s": first.seconds}, weights)
        again = partial(self.unlearn, method, seed)
        timing, costs = cost.measure_cost(task, original, first, again, head_epoch_s, concurrent)
        return Measurements(model, findings, timing, costs, weights)

    def fill(self, seed: int, name: str) -> None:
        """Build the table of the original's outputs that has this name in the cache, if any has."""
        for index in self.task.fit, self.task.members, *self.task.roles.values():
            source = self.activations(self.task.models.original(seed), index)
            for part in "features", "trunk":
                if source.file_name(part) == name:
                    source.table(part)
