"""A pytest-style benchmark for machine unlearning in vision.

The public names load on first use, so that reading scorecards never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unlearnbench.api import evaluate as evaluate
    from unlearnbench.errors import BenchError as BenchError
    from unlearnbench.errors import NotApplicable as NotApplicable
    from unlearnbench.models.classifier import Classifier as Classifier
    from unlearnbench.models.classifier import mark_middle as mark_middle
    from unlearnbench.models.muon import Muon as Muon
    from unlearnbench.models.optim import anneal as anneal
    from unlearnbench.models.optim import descend as descend
    from unlearnbench.models.optim import distillation as distillation
    from unlearnbench.models.optim import sgd as sgd
    from unlearnbench.results.scorecard import Scorecard as Scorecard
    from unlearnbench.results.store import load_scorecards as load_scorecards
    from unlearnbench.tasks.custom_suite import define_suite as define_suite
    from unlearnbench.unlearner import ForgetRequest as ForgetRequest
    from unlearnbench.unlearner import Split as Split
    from unlearnbench.unlearner import Unlearner as Unlearner

_HOMES = {
    "evaluate": "api",
    "load_scorecards": "results.store",
    "BenchError": "errors",
    "NotApplicable": "errors",
    "anneal": "models.optim",
    "descend": "models.optim",
    "distillation": "models.optim",
    "sgd": "models.optim",
    "Classifier": "models.classifier",
    "mark_middle": "models.classifier",
    "Muon": "models.muon",
    "define_suite": "tasks.custom_suite",
    "ForgetRequest": "unlearner",
    "Split": "unlearner",
    "Unlearner": "unlearner",
    "Scorecard": "results.scorecard",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unlearnbench' has no attribute {name!r}")
    return getattr(import_module(f"unlearnbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
