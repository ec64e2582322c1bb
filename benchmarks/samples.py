"""The figures of docs/samples.md: `python benchmarks/samples.py TABLE [SUITE]`.

`draws` counts the verdicts over 100 draws of the coins on `digits-samples`. `controls` runs the
original, retraining and the controls on a suite. `groups` gives each group's shift in accuracy.
"""

import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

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
    for number, method in enumerate(["retrain", *methods]):
        seeds = cards(suite, [method], seeds=3)
        by_group = list(zip(*(card.groups for card in seeds), strict=True))
        if number == 0:
            yield ["Model", *(one[0].name for one in by_group), "RS"]
            yield ["original", *(f"{fmean(g.original for g in one):.1f}" for one in by_group), ""]
        shifts = (f"{fmean(group.shift for group in one):+z.1f}" for one in by_group)
        yield [method, *shifts, f"{fmean(card.metrics['rs'] for card in seeds):.1f}"]


if __name__ == "__main__":
    tables = {table.__name__: table for table in (draws, controls, groups)}
    if len(sys.argv) < 2 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    header, *rows = tables[sys.argv[1]](*sys.argv[2:])
    print(markdown_table(header, rows))
