"""The references' readings that the package ships are those that today's code would compute."""

import ast

import pytest

from unlearnbench.evaluation import readings
from unlearnbench.evaluation.auditing import Auditor
from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.suites.cifar import CIFAR10
from unlearnbench.suites.ship_weights import sources
from unlearnbench.tasks.suite import TaskOptions

RENEW = "run `python -m unlearnbench.suites.ship_weights`"


def test_they_are_from_today_s_code_and_weights():
    assert readings.shipped()["sources"] == sources(), RENEW


def test_their_key_follows_the_code_and_not_its_comments():
    texts = (
        "def f(x):\n  return x + 1",
        'def f(x):\n  "Doc."\n  return x+1 # c',
        "def f(x): return x + 2",
    )
    plain, documented, changed = (list(readings.syntax(ast.parse(text))) for text in texts)
    assert plain == documented != changed


@pytest.mark.real_data
def test_a_gate_computes_none_of_them(real_data, monkeypatch):
    monkeypatch.setattr(readings.cache, "fact", lambda *_, **__: pytest.fail(RENEW))
    task = CIFAR10.build(CIFAR10, TaskOptions(split="validation"))
    assert len(Evaluator(task).references(0, Auditor("classes", "full", built_in_only=True))) == 9


@pytest.mark.real_data
def test_they_hold_on_this_machine(real_data, monkeypatch):
    """This also sees a change in code that their key does not cover, such as the optimiser's."""
    task = CIFAR10.build(CIFAR10, TaskOptions(split="validation"))
    auditor, network = Auditor("classes", "full", built_in_only=True), task.models.retrained(7)

    def measure():
        evaluator = Evaluator(task)
        found = evaluator.measure(evaluator.existing(network), network, 0, auditor).findings
        return found.values | found.layers

    shipped = measure()
    monkeypatch.setattr(readings, "shipped", dict)
    assert measure() == pytest.approx(shipped, abs=1.5), RENEW
