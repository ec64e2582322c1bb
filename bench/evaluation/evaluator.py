"""Run a method on a task: lend, time, observe. What several runs share is computed once."""

import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from torch import Tensor, nn

from unlearnbench.audits.relearn import relearn
from unlearnbench.errors import BenchError, MethodError
from unlearnbench.evaluation import cost, measure
from unlearnbench.evaluation.feature_cache import Activations
from unlearnbench.evaluation.method_inputs import InputReader, ModelCopy, forget_request
from unlearnbench.evaluation.predictions import Predictions, forward_of, from_cache, observe
from unlearnbench.evaluation.references import ExistingModel
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.model_set import LazyModel
from unlearnbench.results.scorecard import Timing
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import timed
from unlearnbench.system import cache
from unlearnbench.system.hashing import digest
from unlearnbench.tasks.task import Task
from unlearnbench.unlearner import Unlearner

MAX_ROUNDS, ROUNDS_SECONDS = 5, 0.3  # a quick method is timed again, until either is reached


@dataclass
class Measurements:
    outputs: Predictions
    audits: dict[str, float]
    timing: Timing | None = None
    costs: dict[str, float] = field(default_factory=dict)
    rows_deleted: bool = False


@contextmanager
def as_method_error(what: str) -> Iterator[None]:
    """Turn whatever a method's code raises, `sys.exit` and `pytest.skip` too, into its failure."""
    try:
        yield
    except (BenchError, KeyboardInterrupt):
        raise
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = (
            os.path.normpath(Path(__file__).parent / name)
            for name in ("evaluator", "../runtime/timing", "predictions")
        )
        hidden = (*ours, traceback.__file__.replace("traceback", "contextlib"))
        shown = [frame for frame in frames if not frame.filename.startswith(hidden)]
        where = "".join(traceback.format_list(shown[:4])).rstrip()
        raise MethodError(f"{what} raised {type(error).__name__}: {error}\n{where}") from error


class Evaluator:
    def __init__(self, task: Task):
        self.task = task
        self._activations: dict[tuple[str, int], Activations] = {}
        self._outputs: dict[str, Predictions] = {}

    def activations(self, network: LazyModel, index: Tensor) -> Activations:
        fresh = Activations(network, self.task.images, index)
        return self._activations.setdefault((network.key, id(index)), fresh)

    def feed(self, network: LazyModel, index: Tensor) -> InputReader:
        return InputReader(self.task, self.activations(network, index))

    def outputs(self, network: LazyModel) -> Predictions:
        if network.key not in self._outputs:
            head = network.head()
            forward = from_cache(self.task, nn.Identity(), head)
            source = partial(self.activations, network)
            self._outputs[network.key] = observe(self.task, forward, source, head)
        return self._outputs[network.key]

    def relearned(self, model: Classifier, network: LazyModel) -> dict[str, float]:
        attack, scored = self.task.roles["attack"], self.task.scored
        return {"relearned": relearn(model, self.feed(network, attack), self.feed(network, scored))}

    def reference(self, network: LazyModel, full: bool) -> Measurements:
        """A model that no method has touched, whose audits can therefore be cached."""
        task, outputs = self.task, self.outputs(network)
        audits: dict[str, Callable[[], dict[str, float]]] = {
            "default": lambda: measure.audit(outputs, task.forgotten)
        }
        if full:
            audits["relearn"] = lambda: self.relearned(ModelCopy(task, network).model, network)
        found: dict[str, float] = {}
        for name, compute in audits.items():
            found |= cache.fact(
                digest(measure.AUDITS_VERSION, task.key, network.key, name), compute
            )
        return Measurements(outputs, found, rows_deleted=network.rows_deleted)

    def run(
        self, method: Unlearner | ExistingModel, seed: int, full: bool, beside: bool
    ) -> Measurements:
        task, original = self.task, self.task.models.original(seed)
        if isinstance(method, ExistingModel):
            result = self.reference(method.network(task, seed), full)
            if (seconds := method.seconds(task)) is not None:
                result.costs = {"time_s": seconds, "feature_s": 0.0, "rtr": 100.0}
            return result

        head_epoch = cost.head_epoch_seconds(task, original)
        loan, model, feeds, seconds = self.round(method, original, seed)
        reached, rounds = loan.reached_encoder and task.train != "head", [seconds]
        with isolated(seed), as_method_error("the returned model"):
            forward = forward_of(task, loan, model)
            outputs = observe(task, forward, partial(self.activations, original), model.head)
            relearned = self.relearned(model, original) if full else {}
        while len(rounds) < MAX_ROUNDS and sum(rounds) + rounds[-1] < ROUNDS_SECONDS:
            rounds.append(self.round(method, original, seed)[-1])

        retraining, fit = task.models.retraining_seconds, self.feed(original, task.fit)
        timing = Timing(
            rounds=rounds,
            reached_encoder=reached,
            head_epoch_s=min(head_epoch, cost.head_epoch_seconds(task, original)),
            network_epoch_s=(cost.network_epoch_seconds(task, original, fit) if reached else None),
            retraining_s=retraining() if retraining else None,
            beside_other_jobs=beside,
        )
        drawn = sum(
            int(rows.sum()) * feed.activations.seconds_per_image(part, measure=bool(retraining))
            for feed in feeds
            for part, rows in feed.drawn.items()
        )
        audits = measure.audit(outputs, task.forgotten) | relearned
        return Measurements(outputs, audits, timing, timing.costs(float(drawn)))

    def round(
        self, method: Unlearner, original: LazyModel, seed: int
    ) -> tuple[ModelCopy, Classifier, list[InputReader], float]:
        task, loan = self.task, ModelCopy(self.task, original)
        feeds = [self.feed(original, index) for index in (task.fit, task.roles["validation"])]
        request = forget_request(task, feeds[0], feeds[1], seed)
        with isolated(seed), as_method_error("unlearn()"):
            model, seconds = timed(lambda: method.unlearn(loan.model, request), task.device)
        if not isinstance(model, Classifier):
            found = "None; is `return model` missing?" if model is None else type(model).__name__
            raise MethodError(f"unlearn() must return a Classifier, but returned {found}")
        head = getattr(model, "head", None)
        if not isinstance(head, nn.Linear):
            raise MethodError(f"the model's head must be an nn.Linear, not {type(head).__name__}")
        return loan, model, feeds, seconds
