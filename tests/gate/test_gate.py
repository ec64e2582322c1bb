"""Thresholds, baselines, the audits' verdicts, and the gate's own error rates."""

from pathlib import Path

import pytest
from error_rates import caught, failures, outcomes, planted
from faults import FAULTS
from scipy import stats
from support import UNTIMED, check, cli, failed, flat, python, write

from unlearnbench import NotApplicable, evaluate, load_scorecards
from unlearnbench.gate.compare import seed_noise
from unlearnbench.methods.lbhr import LBHR
from unlearnbench.results.store import save_baseline, save_scorecard


@pytest.fixture
def saved(lbhr):
    return save_scorecard(lbhr, Path("cards"))


def test_a_failure_names_metric_value_limit_and_origin(saved, lbhr):
    write(
        "own.toml",
        'bsc = 0.1\n[suite.digits.method.LB-HR]\nbsc = { limit = 0.9999, reason = "why" }',
    )
    out = flat(cli("check", saved, "--thresholds=own.toml", code=1))
    assert f"BSC is {lbhr.metrics['bsc']:.4g}; it must be at least 0.9999" in out
    assert "own.toml [suite.digits.method.LB-HR]: why" in out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bcs = 1", "unknown key 'bcs'"),
        ("[suite.digit]\nfa = 1", "did you mean 'digits'"),
        ("[method.lbrh]\nfa = 1", "did you mean 'lbhr'"),
        ("[tolerance]\nprob = 1", "did you mean 'probe'"),
        ('[suite."digits/head"]\nfa = 1', "cannot be set by part"),
        ("fa = nan", "must be a number"),
        ("bsc = 90", "0 to 1"),
        ("metric.ra = 0.99", "for 99%, write 99"),
        ("dp_rise = 5", "for 5%, write 0.05"),
        ("tolerance.dp_retained = 3", "for 3%, write 0.03"),
        ("[suite.digits.tolerance]\nmia_auc = 5", "0 to 1"),
        ("tolerance.cost = 0.2", "a factor from 1 up"),
        ("fa = ", "not valid TOML"),
    ],
)
def test_a_bad_thresholds_file_is_an_error(saved, text, cause):
    assert cause in cli("check", saved, f"--thresholds={write('own.toml', text)}", code=4)


def test_reading_scorecards_imports_no_torch(saved):
    script = (
        "import sys; from unlearnbench.cli.main import main\n"
        "for words in '--help', 'methods', 'check cards', 'compare cards cards', 'leaderboard':\n"
        "    assert main(words.split()) == 0\n"
        "print('loaded', {'torch', 'pytest'} & set(sys.modules))"
    )
    assert "loaded set()" in python("-c", script)


def test_a_required_check_that_cannot_be_decided_fails(lbhr):
    card = evaluate("retrain", "digits")
    assert card.passed
    out = flat(cli("check", save_scorecard(card, Path("cards")), "--require=recovery", code=1))
    assert "recovery is required, but cannot be decided" in out and "full audits" in out


def test_a_baseline_is_matched_by_method_protocol_and_explicit_settings(lbhr):
    save_baseline([lbhr], Path("base.json"))
    for options in {"forget": "4"}, {"params": {"epochs": 7}}:
        card = evaluate("lbhr", "digits", baseline="base.json", **options)
        assert "--save-baseline" in check(card, "regression").message
        assert "regression" in failed(card)
    write("pyproject.toml", "[tool.unlearnbench.params.digits.lbhr]\nstrength = 0")
    assert "BSC is" in check(evaluate("lbhr", "digits", baseline="base.json"), "regression").message


def test_saving_a_baseline_keeps_the_others(lbhr):
    save_baseline([lbhr], Path("base.json"))
    evaluate("pe", "digits", save_baseline="base.json")
    assert [card.method.name for card in load_scorecards("base.json")] == ["lbhr", "pe"]


def test_another_machines_original_is_allowed_for(saved, lbhr):
    better = lbhr.model_copy(deep=True)
    better.metrics["ra"] += 8
    assert "RA is" in cli("check", saved, f"--baseline={save_scorecard(better, Path('a'))}", code=1)
    better.references.masked["ra"] += 8
    assert "nothing regressed" in cli(
        "check", saved, f"--baseline={save_scorecard(better, Path('b'))}"
    )


def test_an_unchanged_method_passes_on_fresh_seeds():
    fresh = outcomes(method=["lbhr"], seed=100, seeds=3, thresholds=UNTIMED)
    assert [failures(one) for one in fresh] == [{}] * 3
    assert {check(one.card, "regression").status for one in fresh} == {"pass"}
    assert len({tuple(one.card.head.original_bias) for one in fresh}) == 3


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught_by_the_check_that_it_names(fault):
    (outcome,) = planted(fault, thresholds=UNTIMED)
    assert caught(outcome, *FAULTS[fault]), failures(outcome)


def test_compare_says_what_exceeds_the_noise(saved):
    other = save_scorecard(evaluate("original", "digits"), Path("other"))
    rows = {line.split("  ")[0]: line for line in cli("compare", saved, other).splitlines()}
    assert rows["FA"].endswith("worse")
    assert not rows["Probe"].endswith(("worse", "better"))
    elsewhere = save_scorecard(evaluate("original", "digits", split="validation"), Path("third"))
    assert "nothing to compare" in cli("compare", saved, elsewhere, code=4)


def test_seed_noise_is_welchs_error_with_the_smaller_sides_t(lbhr):
    a, b = [1.0, 2.0, 4.0], [3.0, 3.5, 7.0, 9.0]
    sides = ([lbhr.model_copy(update={"metrics": {"probe": v}}) for v in side] for side in (a, b))
    error = (sum(b) / 4 - sum(a) / 3) / stats.ttest_ind(b, a, equal_var=False).statistic
    assert seed_noise(*sides, "probe") == pytest.approx(stats.t.ppf(0.975, 2) * error, rel=1e-3)


def test_stale_seeds_in_a_baseline_do_not_widen_the_tolerance(saved, lbhr):
    accepted, stale = lbhr.model_copy(deep=True), lbhr.model_copy(deep=True, update={"seed": 1})
    accepted.metrics["ra"] += 8
    accepted.method.code = "improved"
    save_baseline([accepted, stale], Path("base.json"))
    assert "RA is" in cli("check", saved, "--baseline=base.json", code=1)


def test_a_changed_recipe_is_not_excused_from_its_baseline(lbhr):
    changed = lbhr.model_copy(deep=True)
    changed.suite.model_digest = "another recipe"
    assert "model_digest" in cli("check", save_scorecard(changed, Path("cards")), code=1)


def test_a_method_with_a_baseline_cannot_bow_out():
    class Refuses(LBHR):
        def unlearn(self, model, request):
            raise NotApplicable("not today")

    assert "not today" in planted(Refuses)[0].message
    assert planted(Refuses, split="validation")[0].status == "not-applicable"


def test_limits_find_a_method_by_its_path():
    write("src/mine.py", "from unlearnbench.methods.pe import PromptErasure as M")
    write("own.toml", '[method."src/mine.py:M"]\nrequire = ["recovery"]')
    card = evaluate("src/mine.py:M", "digits", thresholds="own.toml")
    assert failed(card) == {"recovery"}
    assert "RED: recovery" in cli("check", save_scorecard(card, Path("cards")), code=1)


def test_a_saved_failure_stands_until_limits_are_given_to_judge_it_anew(lbhr):
    write("own.toml", "bsc = 0.9999")
    card = evaluate("lbhr", "digits", thresholds="own.toml", require="retains", scorecards="cards")
    assert "--thresholds=own.toml" in card.command and "--require=retains" in card.command
    assert "at least 0.9999" in flat(cli("check", "cards", "--save-baseline=base.json", code=1))
    assert not Path("base.json").exists()
    assert "GREEN" in cli("check", "cards", f"--thresholds={write('other.toml', 'bsc = 0.1')}")
