"""Other people's audits and checks."""

import math
import shutil
from pathlib import Path

import pytest
from cards import make_card
from support import RESULTS, ROOT, check, cli, failed, flat, python, register, write

from unlearnbench import BenchError, evaluate, load_scorecards
from unlearnbench.jobs.judging import gate_for_saved
from unlearnbench.jobs.options import Options
from unlearnbench.leaderboard.entries import Entry, load_entries
from unlearnbench.leaderboard.ranking import table
from unlearnbench.results.store import save_scorecard

AUDIT, CHECK = f"{ROOT}/examples/my_audit.py:Neighbour", f"{ROOT}/examples/my_check.py:Floor"
ENTRY_POINTS = """
[unlearnbench.audits]
neighbour = my_audit:Neighbour
broken = nowhere:Audit
[unlearnbench.checks]
floor = my_check:Floor
"""


def test_an_installed_audit_is_gated_and_its_scorecard_opens_without_it(lbhr):
    env = register("site", ENTRY_POINTS)
    for name in "my_audit.py", "my_check.py":
        shutil.copy(ROOT / "examples" / name, "site")
    write("limits.toml", "cost = inf\ntolerance.cost = inf\n[metric]\nneighbour = 20")
    words = ["--suite=digits", "--method=lbhr", "--thresholds=limits.toml", "--audits=full"]
    out = flat(python("-m", "unlearnbench", "run", *words, env=env, code=1))
    assert "it must be at most 20" in out and "the audit broken failed" in out

    (card,) = load_scorecards("scorecards")  # this process has no such plugins
    assert (failed(card), check(card, "floor").status) == ({"limits"}, "pass")
    assert card.metrics["neighbour"] == card.references.original["neighbour"] > 80
    assert all(other["neighbour"] is not None for other in card.references.retrained)
    assert "Neighbour is" in cli("check", "scorecards", "--thresholds=limits.toml", code=1)

    card.method.name = "newcomer"
    entries = load_entries([next(RESULTS.glob(f"digits-{card.suite.id}"))])
    before, after = (
        [
            (row.entry.card.method.name, row.score)
            for row in table(some).standings
            if row.entry in entries
        ]
        for some in (entries, [*entries, Entry([card])])
    )
    assert before == after


def test_a_plugins_metric_regresses_by_its_declared_tolerance(lbhr):
    card = evaluate("pe", "digits", audits=AUDIT)
    assert "--audits=my_audit.py:Neighbour" in card.command

    def against(change):
        old = card.model_copy(deep=True)
        old.metrics["neighbour"] += change
        gate = gate_for_saved(Options(baseline=save_scorecard(old, Path(str(change)))), [card])
        return check(gate.judge(card.model_copy(update={"timing": None})), "regression").status

    assert (against(-4.9), against(-5.1)) == ("pass", "fail")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("metrics = {'fa': M}", "called 'fa' already"),
        ("metrics = {'x': 'percent'}", "unlearnbench.Metric"),
        ("metrics = {'x': M}", "returned 'y'"),
        ("metrics = {'y': M}; __call__ = lambda self, seen: 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_named_audit_that_breaks_the_contract_is_an_error(body, cause, lbhr):
    source = "from unlearnbench import Metric\nM = Metric('X', 'percent', 'lower', '')\n"
    write("a.py", f"{source}class A:\n    __call__ = lambda self, seen: {{'y': 1}}\n    {body}")
    with pytest.raises(BenchError, match=cause):
        evaluate("pe", "digits", audits="a.py:A")


def test_an_audit_that_trains_the_model_changes_no_other_figure(lbhr):
    write(
        "a.py",
        "from unlearnbench import Metric\nclass A:\n"
        "    metrics = {'norm': Metric('Norm', 'units', None, '')}\n"
        "    def __call__(self, seen):\n"
        "        with seen.model.borrow() as model: model.head.weight.data.zero_()\n"
        "        with seen.model.borrow() as model: w = model.head.weight.clone()\n"
        "        return {'norm': w.norm().item()}",
    )
    card = evaluate("lbhr", "digits", audits="a.py:A")
    assert card.metrics["norm"] == pytest.approx(math.hypot(*card.head.row_length))


def judged(card, *checks, **options):
    return gate_for_saved(Options(checks=checks, **options), [card]).judge(card)


def test_a_check_of_ones_own_passes_and_fails_at_its_limit():
    found = (check(judged(make_card((0, 90, n)), CHECK), "my_check:Floor") for n in (85, 84.9))
    assert [one.status for one in found] == ["pass", "fail"]


def test_a_check_that_raises_or_cannot_decide_what_is_required_is_red():
    write(
        "c.py",
        "class Raises:\n    group = 'a'\n    def __call__(self, card, rules): 1 / 0\n"
        "class Unsure:\n    group = 'b'\n    def __call__(self, c, r): return 'inconclusive', 'hm'",
    )
    assert failed(judged(make_card(), "c.py:Raises", "c.py:Absent")) == {"c:Raises", "c:Absent"}
    assert not failed(judged(make_card(), "c.py:Unsure"))
    assert failed(judged(make_card(), "c.py:Unsure", require="b")) == {"c:Unsure"}
