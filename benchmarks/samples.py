"""The figures of docs/samples.md: `python benchmarks/samples.py TABLE [SUITE]`.

`draws` counts the verdicts over 100 draws of the coins on `digits-samples`. `controls` runs the
original, retraining and the controls on a suite. `groups` gives each group's shift in accuracy.
"""

import sys
from collections import Counter
from pathlib import Path

from unlearnbench.jobs.executors import InProcess
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.plan import Plan
from unlearnbench.reporting.escape import markdown_table
from unlearnbench.results.leakage import rank_tests
from unlearnbench.results.metrics import METRICS

FILE = Path(__file__).with_name("sample_controls.py")
CONTROLS = [f"{FILE}:{name}" for name in ("Temperature", "TooMuchAscent", "MatchedLoss")]
COLUMNS = ("fa", "ra", "leak_auc", "leak_auc_tuned", "canary_auc", "canary_auc_tuned", "leak_z")


def cards(suite, methods, **options):
    plan = Plan(Options(suite=suite, method=methods, **options), executor := InProcess())
    return [executor.runner.measure(job.but(timed=False)) for job in plan.jobs]


def draws():
    """The seeds lie beyond the references', so each retrained model is a fresh one."""
    found = cards("digits-samples", ["retrain"], seed=100, seeds=100)
    yield ["Model", "Verdicts"]
    yield ["retrain", str(dict(Counter(card.conclusion.kind for card in found)))]
    tests = [rank_tests(card, card.references.original) for card in found]
    caught = sum(any(test.rejects for test in some) for some in tests)
    yield [
        "original",
        f"caught on {caught}; least z {min(max(t.z for t in some) for some in tests):.1f}",
    ]


def controls(suite):
    yield ["Model", *(METRICS[name].label for name in COLUMNS), "Verdict"]
    for card in cards(suite, ["original", "retrain", *CONTROLS]):
        figures = (METRICS[name].show(card.metrics[name]) for name in COLUMNS)
        yield [card.method.name.rpartition(":")[2], *figures, card.verdict]


def groups(suite, *methods):
    """Each of the references is set against the original of seed 0, which shows the noise."""
    found = [
        *cards(suite, ["retrain"], param="seed=0,1,2,3"),
        *cards(suite, methods or ["original"]),
    ]
    yield ["Model", *(group.name for group in found[0].groups), "RS"]
    yield ["original's accuracy", *(f"{group.original:.1f}" for group in found[0].groups), ""]
    for card in found:
        shifts = (f"{group.shift:+z.1f}" for group in card.groups)
        yield [card.method.label, *shifts, f"{card.metrics['rs']:.1f}"]


if __name__ == "__main__":
    tables = {table.__name__: table for table in (draws, controls, groups)}
    if len(sys.argv) < 2 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    header, *rows = tables[sys.argv[1]](*sys.argv[2:])
    print(markdown_table(header, rows))
