"""An import that takes seconds must never run on a method's clock."""

from support import python, write

BUILT_IN = """
import sys
from unlearnbench.jobs.registry import find_method
from unlearnbench.evaluation.support import supported_kinds
from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.jobs.method_params import fields
from unlearnbench.suites.digits import DIGITS
from unlearnbench.system.imports import METHODS, is_ours, registered
from unlearnbench.tasks.suite import TaskOptions

evaluator = Evaluator(DIGITS.build(DIGITS, TaskOptions(device="cpu")))
for method in map(find_method, registered(METHODS)):
    kind = method.load()
    if is_ours(METHODS, method.name) and hasattr(kind, "unlearn"):
        if "classes" in supported_kinds(kind):
            evaluator.unlearn(kind(**{n: 1 for n in fields(method) if n.endswith("epochs")}), 0)
            assert not {"torch._dynamo", "sympy"} & set(sys.modules), method.name
            print(method.name)
"""

PLUGIN = """
import sys
from unlearnbench import evaluate

class Mine:
    def unlearn(self, model, request):
        print("imported before:", "torch._dynamo" in sys.modules)
        return model

evaluate(Mine, "digits")
"""


def test_no_built_in_method_imports_the_compiler():
    assert {"lbhr", "excise", "unsir", "cmf"} <= set(python(write("run.py", BUILT_IN)).split())


def test_a_plugin_finds_the_compiler_imported():
    out = python(write("run.py", PLUGIN))
    assert "imported before: True" in out and "False" not in out
