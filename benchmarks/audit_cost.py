"""What the audits add to a warm run on `cifar10`: `python benchmarks/audit_cost.py`.

The times are CPU seconds on one thread, so that other work on the machine does not count.
"""

from time import process_time

import torch

from unlearnbench.evaluation.auditing import Auditor
from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.methods.controls.tricks import Quantised
from unlearnbench.methods.pe import PromptErasure
from unlearnbench.reporting.escape import markdown_table
from unlearnbench.suites.cifar import CIFAR10
from unlearnbench.tasks.suite import TaskOptions


def seconds(method, depth):
    """Return the time of a run, with references only where an audit needs them."""
    task, start = CIFAR10.build(CIFAR10, TaskOptions(device="cpu")), process_time()
    evaluator, auditor = Evaluator(task, with_references=depth != "none"), Auditor("classes", depth)
    evaluator.references(0, auditor)
    evaluator.evaluate(method, 0, auditor, timed=False)
    return process_time() - start


if __name__ == "__main__":
    torch.set_num_threads(1)
    seconds(PromptErasure(), "full")  # fills the cache
    retraining, rows = CIFAR10.build(CIFAR10, TaskOptions()).models.retraining_seconds(), []
    for name, method in {"head alone": PromptErasure(), "encoder": Quantised()}.items():
        plain = seconds(method, "none")
        added = [seconds(method, depth) - plain for depth in ("default", "full")]
        rows.append([name, *(f"{s:.1f} s ({s / retraining:.1%} of retraining)" for s in added)])
    print(markdown_table(["The method changes", "Default audits add", "Full audits add"], rows))
    print(f"Retraining takes {retraining:.0f} s.")
