"""Each check on both sides of its limit, and what happens where the evidence is thin."""

import numpy as np
import pytest
from cards import judged, make_card, timing
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import check, failed

from unlearnbench.reporting.terminal import Summary
from unlearnbench.results import criteria
from unlearnbench.results.allowance import Allowance
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.student import t_quantile

NOISY = [{"rs_gain": 1.6, "rs_loss": 1.6}] * 3  # retraining moves a group with an sd of 4 points


def closing(card):
    return Summary([JobResult.of(card)]).closing()


@pytest.mark.parametrize(
    ("name", "limits", "inside", "outside"),
    [
        ("forgets-fa", "", (1, 90, 90, 90), (1.1, 90, 90, 90)),
        ("retains-ra", "", (0, 87, 87, 87), (0, 87, 87, 86.9)),
        ("fairness-drop", "", (0, 85, 90, 90), (0, 84.9, 90, 90)),
        ("fairness-rs", "rs = 2", (0, 92, 92, 88), (0, 92, 92, 87.9)),
        ("fairness-dp", "", (0, 95, 90, 90), (0, 95.1, 90, 90)),
        ("head-bias-bsc", "", {"bsc": 0.3}, {"bsc": 0.299}),
        ("head-bias-mbg", "", {"mbg": 0.1}, {"mbg": 0.099}),
        ("head-bias-mbs", "", {"mbs": 0.1}, {"mbs": 0.099}),
        ("head-bias-gap", "", {"bias_gap": 1.0}, {"bias_gap": 1.001}),
        ("cost", "cost = 10", {"cost": 10.0}, {"cost": 10.01}),
        ("limits", "metric.probe = 50", {"probe": 50.0}, {"probe": 50.1}),
        ("limits", "metric.ra.min = 89", (0, 89, 89, 89), (0, 89, 89, 88.9)),
        ("regression", "", (0, 89, 89, 89), (0, 89, 89, 88.9)),
    ],
)
def test_a_check_passes_at_its_limit_and_fails_just_beyond(name, limits, inside, outside):
    def result(side):
        card = make_card(metrics=side) if isinstance(side, dict) else make_card(side)
        return check(judged(card, limits, [make_card()]), name)

    at, beyond = result(inside), result(outside)
    assert (at.status, beyond.status) == ("pass", "fail")
    assert name == "regression" or (at.margin == pytest.approx(0) and beyond.margin < 0)


@pytest.mark.parametrize(
    ("count", "fa", "needed"),
    [(5, 60, 150), (3, 0, 12), (11, 0, 12), (20, 15, 150), (50, 4, 150), (100, 3, 150)],
)
def test_too_few_images_cannot_tell_and_say_how_many_would(count, fa, needed):
    card = judged(
        make_card((fa, 90, 90, 90), 100, [count, 1000, 1000, 1000], masked=(0, 90, 90, 90))
    )
    result = check(card, "forgets-fa")
    assert result.status == "fail" and closing(card).startswith("RED")
    assert (
        f"cannot tell: a group has only {count} test images, and {needed} would" in result.message
    )
    assert not criteria.forgets([make_card((fa, 90, 90, 90), count=needed)]).doubt


def test_one_image_of_fifty_is_allowed_and_four_are_not():
    assert criteria.forgets([make_card((2, 90, 90, 90), count=50)]).holds
    assert criteria.forgets([make_card((8, 90, 90, 90), count=50)]).fails


def test_an_original_that_never_knew_the_class_shows_nothing():
    card = judged(make_card(before=(0.5, 90, 90, 90)))
    assert (
        failed(card) == {"forgets-fa"} and "nothing to forget" in check(card, "forgets-fa").message
    )


def test_an_undecided_ra_is_red_and_an_undecided_group_is_named():
    thin = judged(make_card((0, 100, 100, 100), 100, [1000, 3, 3, 3]))
    assert failed(thin) == {"retains-ra"} and "cannot tell" in check(thin, "retains-ra").message
    rare = judged(make_card((0, 90, 90, 90), count=[1000, 1000, 1000, 10]))
    assert closing(rare).startswith("GREEN (partial: fairness-dp and fairness-drop undecided)")
    assert "fairness-drop" in failed(judged(rare, 'require = ["fairness"]'))


def test_a_small_group_over_its_limit_is_red_unless_retraining_moves_it_as_far():
    def result(references):
        card = make_card((0, 100, 100, 40, *[100] * 40), 100, [50, *[5] * 43], retrained=references)
        return check(judged(card), "fairness-drop")

    steady, noisy = result([]), result([{"rs_gain": 8.0, "rs_loss": 8.0}] * 3)
    assert (steady.status, noisy.status) == ("fail", "inconclusive")
    assert "cannot tell" in steady.message and "cannot tell" in noisy.message


def test_a_tolerance_is_not_swallowed_either():
    old, new = (make_card((0, ra, ra, ra), count=20) for ra in (90, 85))
    assert "cannot tell" in check(judged(new, "", [old]), "regression").message
    scattered = [make_card((0, ra, ra, ra), seed=n) for n, ra in enumerate((90, 80))]
    assert check(judged(make_card((0, 70, 70, 70)), "", scattered), "regression").status != "pass"


@given(*[st.floats(0, 100)] * 4, st.integers(1, 1000))
def test_no_allowance_passes_more_than_five_times_its_limit(
    limit, resolution, chance, value, images
):
    allowed = Allowance(limit, images, resolution, chance)
    assert limit <= allowed.passes <= min(5 * limit, allowed.fails)
    assert bool(allowed.doubt(value)) <= (allowed.passes < value <= allowed.fails + 1e-9)


@pytest.mark.parametrize("references", [NOISY, []])
def test_of_a_hundred_classes_one_may_fall_by_chance_but_not_by_half(references):
    random, passes = np.random.default_rng(0), 0
    for _ in range(40):
        after = np.r_[0, random.normal(72, 4, 97)]
        card = make_card(after, 72, 100, retrained=references)
        passes += criteria.spares_groups([card]).holds
    assert passes >= 39 and card.metrics["worst_drop"] > 5
    after[50] = 36
    found = criteria.spares_groups([make_card(after, 72, 100, retrained=references)])
    assert found.fails and found.subject == "class50"


def test_the_groups_limit_grows_with_their_number_and_with_retrainings_noise():
    def limit(groups, references):
        card = make_card([0, *[72] * groups], 72, 100, retrained=references)
        return criteria.spares_groups([card]).limit

    assert 5 == limit(97, []) < limit(3, NOISY * 3) < limit(97, NOISY)


def test_a_large_gain_elsewhere_buys_no_allowance():
    assert criteria.spares_groups([make_card((0, 44, 90, 50), 50)]).fails


@given(
    st.lists(st.sampled_from([0, 1, 2, 5, 60]), min_size=1, max_size=1),
    st.lists(st.sampled_from([50, 80, 85, 87, 90, 100]), min_size=2, max_size=4),
    st.sampled_from([3, 12, 20, 50, 1000]),
)
def test_the_gate_the_verdict_and_the_board_agree(forgotten, retained, count):
    from unlearnbench.leaderboard.entries import Entry
    from unlearnbench.leaderboard.ranking import standing

    card = judged(make_card([*forgotten, *retained], count=count))
    red = failed(card) & {"forgets-fa", "retains-ra", "fairness-drop"}
    assert standing(Entry([card]), "fairness").qualifies == (not red)
    if card.conclusion.kind == "not-forgotten":
        assert "forgets-fa" in red and not criteria.forgets([card]).doubt
    if criteria.forgets([card]).fails:
        assert card.conclusion.kind == "not-forgotten"
    if criteria.forgets([card]).doubt:
        assert card.conclusion.kind == "cannot-tell"
    if "forgets-fa" not in red:
        damaged = "retains-ra" in red and "cannot tell" not in check(card, "retains-ra").message
        assert (card.conclusion.kind == "damaged") == damaged


def test_forgotten_images_are_held_to_the_retrained_ra_and_have_no_limit_on_fa():
    def card(fa, ra):
        retrained = [{"ra": 84.0}]
        return make_card((ra,) * 4, kind="images", retrained=retrained, metrics={"fa": fa})

    good, bad = judged(card(95.0, 81), "", [card(80.0, 81)]), judged(card(80.0, 80.9))
    assert (check(good, "retains-ra").status, check(bad, "retains-ra").status) == ("pass", "fail")
    assert check(good, "regression").status == "pass"
    assert "leakage" in failed(good)  # nothing measured it
    assert "Canary" in next(Summary([JobResult.of(good)]).lines())


@pytest.mark.parametrize(
    ("now", "then", "status", "words"),
    [
        (timing(2.4), timing(1.0), "pass", ""),
        (timing(4.0), timing(1.0), "fail", "Time is 4.0 times"),
        (timing(4.0, epoch=0.04), timing(1.0), "pass", ""),
        (timing(9.0, least_s=4.0), timing(1.0), "fail", "Time is 4.0 times"),
        (timing(9.0, least_s=1.0), timing(1.0), "inconclusive", "1.0 to 9.0"),
        (timing(4.0), timing(4.0, beside_other_jobs=True), "inconclusive", "cannot tell"),
        (timing(4.0, beside_other_jobs=True, allows_for_load=True), timing(1.0), "fail", "4.0"),
        (timing(4.0), None, "pass", "times were not compared"),
    ],
)
def test_times_are_compared_over_their_calibrations_and_within_their_bounds(
    now, then, status, words
):
    found = check(judged(make_card(timing=now), "", [make_card(timing=then)]), "regression")
    assert found.status == status and words in found.message
    assert words or "not compared" not in found.message


@pytest.mark.parametrize(("least", "status"), [(0.4, "inconclusive"), (0.6, "fail")])
def test_a_disturbed_cost_fails_only_if_its_lower_bound_does(least, status):
    card = make_card(metrics={"cost": 20.0}, timing=timing(1.0, least_s=least))
    assert check(judged(card, "cost = 10"), "cost").status == status


@given(st.floats(1e-5, 1 - 1e-5), st.integers(1, 999))
def test_students_t_is_scipys(probability, dof):
    assert t_quantile(probability, dof) == pytest.approx(stats.t.ppf(probability, dof), 1e-6, 1e-7)


def test_a_long_verdict_is_not_cut_off():
    card = make_card().model_copy(
        update={"verdict": "matches retraining (at most 22% recoverable)"}
    )
    lines = list(Summary([JobResult.of(judged(card))]).lines())
    assert card.verdict in "\n".join(lines) and max(map(len, lines)) <= 100


@pytest.mark.parametrize(
    ("recipe", "retrained", "least"), [("quick", 80, 78.5), ("quick", 89, 87), (None, 80, 87)]
)
def test_ra_is_held_to_what_the_suites_own_retraining_reaches(recipe, retrained, least):
    def retains(ra):
        card = make_card((0, ra, ra, ra), retrained=[{"ra": retrained}] * 3)
        card.suite = card.suite.model_copy(update={"recipe": recipe})
        return criteria.retains([card]).holds

    assert retains(least + 0.1) and not retains(least - 0.1)
