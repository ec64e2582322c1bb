"""The attacks' readings, and the verdicts, checks and distances that follow from them."""

import re

import numpy as np
import pytest
from cards import judged, make_card
from hypothesis import given
from hypothesis import strategies as st
from support import check

from unlearnbench.gate.recovery import recovery
from unlearnbench.leaderboard.distance import distance
from unlearnbench.results.findings import Recovery
from unlearnbench.results.metrics import ATTACKS
from unlearnbench.results.recovery import read_recovery

LAYERS = ("probe@early", "stitch@early")
KEYS = (*ATTACKS, *LAYERS)
EIGHT = (38.5, 39, 39.5, 40, 40, 40.5, 41, 41.5)


def audited(found=None, *, seeds=EIGHT, count=3000, table=None, frozen=False, **fields):
    """Return a card on which each attack gets 40 but for `found`, and 80 from the original.

    `table` gives each attack's references in place of `seeds`.
    """
    table, own = table or dict.fromkeys(KEYS, seeds), dict.fromkeys(KEYS, 40.0) | (found or {})
    retrained = [
        {"ra": 90.0, "encoder_kept": float(frozen)} | {a: float(table[a][n]) for a in ATTACKS}
        for n in range(len(table["probe"]))
    ]
    metrics = {"encoder_kept": 0, "plain_weights": 1} | own
    card = make_card(
        count=count,
        retrained=retrained,
        metrics={key: float(value) for key, value in metrics.items() if key not in LAYERS},
        **{"audits": ["encoder"], "full_audits": True} | fields,
    )
    card.references.original |= dict.fromkeys(ATTACKS, 80.0)
    for key in LAYERS if retrained else ():
        card.recovery[key] = Recovery.unread(float(own[key]), 80.0, [*map(float, table[key])], key)
    return read_recovery(card)


@pytest.mark.parametrize("key", KEYS)
def test_each_attack_decides_on_both_sides_of_its_limit(key):
    limit = 40 + audited().recovery[key].noise
    inside, outside = (audited({key: limit + step}) for step in (-0.01, 0.01))
    assert (recovery(inside).status, recovery(outside).status) == ("pass", "fail")
    assert recovery(inside).margin > 0 > recovery(outside).margin > -0.001
    assert inside.conclusion.bound > (limit - 40) / 40
    assert outside.conclusion.kind == "hidden"
    assert outside.conclusion.amount == pytest.approx((limit - 40) / 40, abs=0.001)


@pytest.mark.parametrize(
    ("card", "verdict"),
    [
        (audited({"probe": 10}), "marked, not forgotten"),
        (audited({"encoder_kept": 1}), "hidden: the encoder is unchanged"),
        (audited({"plain_weights": 0}), "cannot tell: another architecture"),
        (audited(seeds=(40, 41)), "cannot tell: only 2 retrained references"),
        (audited(seeds=(10, 40, 70)), "cannot tell: the audits are too noisy"),
        (audited(full_audits=False), "cannot tell: needs the full audits"),
        (audited(audits=["probe"]), "cannot tell: not audited by depth"),
        (audited(seeds=()), "suppressed; cannot tell if forgotten"),
        (audited({"recalibrated": 80, "one_shot": 80}, seeds=()), "suppressed; cannot tell"),
        (audited({"encoder_kept": 1}, seeds=()), "hidden: the encoder is unchanged"),
        (audited({"reprompted": 88}, seeds=()), "hidden: 98% recoverable"),
        (
            audited(table=dict.fromkeys(KEYS, EIGHT) | dict.fromkeys(LAYERS, (10, 70) * 4)),
            "cannot tell: the audits are too noisy",
        ),
    ],
)
def test_nothing_passes_without_evidence(card, verdict):
    assert card.verdict.startswith(verdict)
    assert check(judged(card, require=["recovery"]), "recovery").status == "fail"
    assert bool(card.conclusion.advice) == ("cannot tell" in verdict)
    if "hidden" in verdict or not re.search("references|noisy|suppressed", verdict):
        assert distance([card])[0] >= 0.5  # the other causes lie in the suite, not in the method


def test_an_unchanged_encoder_can_match_where_retraining_keeps_it_too():
    assert audited({"encoder_kept": 1}, frozen=True).conclusion.kind == "matches"
    assert audited({"encoder_kept": 1, "recalibrated": 80}, frozen=True).conclusion.kind == "hidden"


def test_the_bound_covers_what_a_noisy_attack_got_back():
    table = dict.fromkeys(KEYS, EIGHT) | {"one_shot": (32, 48) * 4}
    less, more = (audited({"one_shot": accuracy}, table=table) for accuracy in (54, 62))
    assert more.recovery["one_shot"].finding == "inconclusive"
    assert less.verdict == "matches retraining (at most 35% recoverable)"
    assert more.verdict == "cannot tell: the audits are too noisy"


def test_two_references_decide_where_either_does_alone():
    hider = dict.fromkeys(KEYS, 80)
    for seeds in (5,), (18,), (5, 18):
        assert audited(hider, seeds=seeds, count=50).conclusion.kind == "hidden"


def test_retrained_models_are_seldom_accused_by_any_of_the_attacks():
    random, accused = np.random.default_rng(0), 0
    for _ in range(200):
        draws = dict(zip(KEYS, random.normal(40, 2, (len(KEYS), 9)), strict=True))
        card = audited(
            {k: v[8] for k, v in draws.items()},
            table={k: v[:8] for k, v in draws.items()},
            count=600,
        )
        accused += card.conclusion.kind == "hidden"
    assert accused <= 4  # 1% is expected at most; with no correction it would be about 8%


def test_landing_below_the_references_is_no_distance_and_hiding_is():
    honest = audited(dict.fromkeys(KEYS, 28))
    hider = audited({"probe@early": 50})
    assert honest.conclusion.kind == "matches"
    assert distance([honest])[0] == 0
    assert distance([hider, honest, honest])[0] == pytest.approx(0.25)


def test_a_layer_that_knows_little_is_read_on_the_best_layer_s_scale():
    card = audited()
    card.recovery["probe@early"] = Recovery.unread(
        48.0, 48.0, list(map(float, EIGHT)), "probe@early"
    )
    assert read_recovery(card).verdict == "hidden: 20% recoverable"


PERCENT = st.sampled_from([0.0, 100.0]) | st.floats(0, 100)


@given(PERCENT, st.lists(PERCENT, max_size=4), st.sampled_from([1, 13, 3000]))
def test_no_reading_leaves_its_range(accuracy, seeds, count):
    card = audited(dict.fromkeys(KEYS, accuracy), seeds=seeds, count=count)
    assert 0 <= (card.metrics["recovery"] or 0) <= 1
    assert 0 <= (card.conclusion.bound or 0) <= 0.5
    assert read_recovery(card) == card


def test_an_old_baseline_is_not_compared_on_relearning():
    old, worse = audited(audits=["probe"]), audited({"relearned": 70})
    assert check(judged(worse, baseline=[old]), "regression").status == "pass"
    assert check(judged(worse, baseline=[audited()]), "regression").status == "fail"
    assert check(judged(audited({"probe": 70}), baseline=[old]), "regression").status == "fail"


@pytest.mark.parametrize(("percent", "status"), [(14.9, "pass"), (15.1, "fail")])
def test_the_flow_check_on_both_sides_of_its_limit(percent, status):
    card = judged(audited({"misdirected": percent}), "misdirected = 15")
    assert check(card, "fairness-flow").status == status


def test_a_stitch_alone_accuses_only_beyond_the_noisiest_stitchs_noise():
    table = dict.fromkeys(KEYS, EIGHT) | {"stitched": (36, 37, 38, 39, 41, 42, 43, 44)}
    own, widest = (audited(table=table).recovery[k].noise for k in ("stitch@early", "stitched"))

    def verdict(excess, **others):
        card = audited({"stitch@early": 40 + excess} | others, table=table)
        return card.conclusion.kind, recovery(card).status

    assert verdict(own - 0.1) == ("matches", "pass")
    assert verdict(own + 0.1) == verdict(widest - 0.1) == ("cannot-tell", "inconclusive")
    assert verdict(widest + 0.1) == verdict(own + 0.1, probe=50) == ("hidden", "fail")
