"""One call of a method, on a fresh model and fresh data."""

from dataclasses import dataclass

import torch
from torch import nn

from unlearnbench.errors import MethodError
from unlearnbench.evaluation.method_errors import as_method_error
from unlearnbench.evaluation.method_inputs import InputReader, forget_request
from unlearnbench.evaluation.model_copy import ModelCopy
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.model_set import LazyModel
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import Seconds, timed
from unlearnbench.system.watchdog import WATCHDOG
from unlearnbench.tasks.task import Task
from unlearnbench.unlearner import Unlearner


@dataclass(frozen=True)
class Round:
    given: ModelCopy
    model: Classifier  # what the method returned
    readers: list[InputReader]  # of the fit and validation images
    seconds: Seconds
    trained_encoder: bool


def call_method(
    task: Task, method: Unlearner, original: LazyModel, readers: list[InputReader], seed: int
) -> Round:
    given, request = ModelCopy(task, original), forget_request(task, readers[0], readers[1], seed)
    with isolated(seed), as_method_error("unlearn()"), WATCHDOG.running():
        model, seconds = timed(lambda: method.unlearn(given.model, request), task.device)
    if not isinstance(model, Classifier):
        found = "None; is `return model` missing?" if model is None else type(model).__name__
        raise MethodError(f"unlearn() must return a Classifier, but returned {found}")
    head = getattr(model, "head", None)
    if not isinstance(head, nn.Linear):
        raise MethodError(f"the model's head must be an nn.Linear, not {type(head).__name__}")
    with as_method_error("the returned model"):
        if any(p.dtype in (torch.float16, torch.bfloat16) for p in model.parameters()):
            model.float()  # this loses nothing, and every model is scored in float32
        return Round(given, model, readers, seconds, given.trained_encoder(model))
