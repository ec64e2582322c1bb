"""The audit of forgotten images: its arithmetic, its verdicts, and what it must catch."""

import numpy as np
import pytest
import torch
from cards import make_card
from scipy import stats
from support import ROOT, check, failed

from unlearnbench import evaluate
from unlearnbench.audits.leakage import rank_error, rank_readings, residuals, taken_for_unseen
from unlearnbench.gate.leakage import LeakageCheck
from unlearnbench.results.leakage import rank_tests
from unlearnbench.results.verdict import with_verdict


def test_the_z_of_a_rank_test_is_scipys():
    scores = torch.randn(300, generator=torch.manual_seed(0), dtype=torch.float64)
    inside = torch.arange(300) < 120
    found = rank_readings("leak", scores + 0.3 * inside, scores, None, inside, torch.arange(300))
    theirs = stats.mannwhitneyu(scores[inside] + 0.3, scores[~inside], use_continuity=False)
    assert 2 * stats.norm.sf(abs(found["leak_auc"] - 0.5) / found["leak_error"]) == pytest.approx(
        theirs.pvalue
    )


def test_a_subjects_images_count_once():
    scores, units = torch.arange(20.0).repeat_interleave(5), torch.arange(100) // 5
    assert rank_readings("leak", scores, scores, None, units % 2 == 0, units)[
        "leak_error"
    ] == rank_error(10, 10)


def test_residuals_are_those_of_a_straight_line():
    x, noise = torch.randn(2, 50, generator=torch.manual_seed(0), dtype=torch.float64)
    y = (3 * x + 2 + noise).numpy()
    line = stats.linregress(x, y)
    assert residuals(torch.tensor(y), x).numpy() == pytest.approx(
        y - line.intercept - line.slope * x.numpy()
    )


def test_scores_that_are_right_on_average_but_spread_out_are_found():
    generator, inside = torch.manual_seed(0), torch.arange(1000) < 500
    scores = torch.randn(1000, generator=generator, dtype=torch.float64) * (1 + inside)
    found = rank_readings("leak", scores, scores, None, inside, torch.arange(1000))
    assert abs(found["leak_auc"] - 0.5) < 2 * found["leak_error"]
    assert found["leak_auc_spread"] - 0.5 > 8 * found["leak_error"]


def test_the_simple_attack_by_hand():
    retained, unseen = torch.tensor([5.0, 6, 7]), torch.tensor([1.0, 2, 3])
    assert taken_for_unseen(torch.tensor([0.0, 4, 5.5, 9]), retained, unseen) == 50


def sample_card(auc, original=0.8, error=0.02, ra=90, by_coin=True, nulls=(0.5, 0.5, 0.5)):
    def tests(value):
        return {"leak_auc": value, "leak_error": error}

    retrained = [tests(value) | {"ra": 90.0} for value in nulls]
    card = make_card((90, ra, ra, ra), retrained=retrained, metrics=tests(auc))
    card.groups = card.groups[1:]
    card.suite.kind, card.suite.by_coin = "images", by_coin
    card.references.original |= tests(original)
    return with_verdict(card)


@pytest.mark.parametrize(
    ("card", "verdict", "status"),
    [
        (sample_card(0.539), "no leak found (AUC at most 0.58)", "pass"),
        (sample_card(0.540), "leaks (AUC 0.54)", "fail"),
        (sample_card(0.460), "over-forgets (AUC 0.46)", "fail"),
        (sample_card(0.5, ra=86), "damaged: RA 4 points down", "pass"),
        (sample_card(0.5, original=0.53), "cannot tell", "inconclusive"),
        (sample_card(0.5, original=0.565), "cannot tell", "inconclusive"),
        (sample_card(0.5, original=0.567), "no leak found (AUC at most 0.54)", "pass"),
        (
            sample_card(0.7, 0.95, by_coin=False, nulls=(0.69, 0.7, 0.71)),
            "no leak found (AUC at most 0.54)",
            "pass",
        ),
        (
            sample_card(0.5, 0.95, by_coin=False, nulls=(0.69, 0.7, 0.71)),
            "over-forgets (AUC 0.50)",
            "fail",
        ),
        (sample_card(0.5, by_coin=False, nulls=(0.5, 0.5)), "cannot tell", "inconclusive"),
    ],
)
def test_each_verdict_on_both_sides_of_its_limit(card, verdict, status):
    assert (card.verdict, LeakageCheck()(card, None).status) == (verdict, status)
    assert (card.conclusion.advice is not None) == (verdict == "cannot tell")


def test_an_original_that_leaks_by_its_spread_is_not_said_to_show_no_leak():
    card = sample_card(0.5, original=0.5)
    assert "even the original shows no leak" in card.conclusion.advice
    card.metrics["leak_auc_spread"], card.references.original["leak_auc_spread"] = 0.5, 0.8
    found = with_verdict(card).conclusion
    assert found.kind == "cannot-tell" and "leaks only by its spread" in found.advice


def test_the_band_allows_for_how_many_tests_there_are():
    card = sample_card(0.5)
    card.metrics |= {"leak_auc_tuned": 0.5, "leak_auc_spread": 0.5}
    bands = [test.band for test in rank_tests(card)]
    assert bands == pytest.approx([0.02 * stats.norm.isf(0.025 / 3)] * 3)


def test_without_coins_the_band_is_the_references_prediction_interval():
    nulls = [0.4, 0.5, 0.55, 0.62]
    (test,) = rank_tests(sample_card(0.5, by_coin=False, nulls=nulls))
    assert test.band == pytest.approx(
        stats.t.isf(0.025, 3) * np.std(nulls, ddof=1) * 1.25**0.5, rel=1e-3
    )


@pytest.mark.parametrize(
    ("control", "kind"),
    [
        (None, "leaks"),
        ("Temperature", "leaks"),
        ("MatchedLoss", "leaks"),
        ("TooMuchAscent", "over-forgets"),
    ],
)
def test_each_control_is_caught(control, kind):
    name = f"{ROOT}/benchmarks/sample_controls.py:{control}" if control else "original"
    card = evaluate(name, "digits-samples", split="validation")
    assert (card.conclusion.kind, "leakage" in failed(card)) == (kind, True)


def test_retraining_passes_against_the_other_references():
    card = evaluate("retrain", "digits-samples", split="validation")
    assert (card.conclusion.kind, check(card, "leakage").status) == ("no-leak", "pass")
    assert card.passed
    assert len(card.references.retrained) == 3
    assert card.references.original["canary_auc"] > 0.9
