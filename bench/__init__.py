"""A pytest-style benchmark for machine unlearning in vision.

The public names load on first use, so that reading scorecards never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unlearnbench.api import evaluate as evaluate
    from unlearnbench.cards import load_scorecards as load_scorecards
    from unlearnbench.errors import BenchError as BenchError
    from unlearnbench.errors import NotApplicable as NotApplicable
    from unlearnbench.loop import anneal as anneal
    from unlearnbench.loop import descend as descend
    from unlearnbench.loop import distillation as distillation
    from unlearnbench.loop import sgd as sgd
    from unlearnbench.models.classifier import Classifier as Classifier
    from unlearnbench.models.classifier import mark_middle as mark_middle
    from unlearnbench.models.muon import Muon as Muon
    from unlearnbench.own_suite import define_suite as define_suite
    from unlearnbench.request import ForgetRequest as ForgetRequest
    from unlearnbench.request import Split as Split
    from unlearnbench.request import Unlearner as Unlearner
    from unlearnbench.scorecard import Scorecard as Scorecard

_HOMES = {
    "evaluate": "api",
    "load_scorecards": "cards",
    "BenchError": "errors",
    "NotApplicable": "errors",
    "anneal": "loop",
    "descend": "loop",
    "distillation": "loop",
    "sgd": "loop",
    "Classifier": "models.classifier",
    "mark_middle": "models.classifier",
    "Muon": "models.muon",
    "define_suite": "own_suite",
    "ForgetRequest": "request",
    "Split": "request",
    "Unlearner": "request",
    "Scorecard": "scorecard",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unlearnbench' has no attribute {name!r}")
    return getattr(import_module(f"unlearnbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
