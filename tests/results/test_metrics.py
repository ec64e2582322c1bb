"""Each statistic against SciPy, scikit-learn or a case worked by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from unlearnbench.results import accuracy
from unlearnbench.results.head_bias import guessed, head_metrics
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.scorecard import Head


def test_accuracy_metrics_by_hand():
    after, before = np.array([0.0, 90, 80, 40]), np.array([98.0, 92, 30, 50])
    found = accuracy.accuracy_metrics(after, before, np.array([True, False, False, False]))
    expected = {"fa": 0, "ra": 70, "rs": 62 / 3, "rs_gain": 50 / 3, "rs_loss": 4}
    assert found == pytest.approx(expected | {"worst_drop": 10, "dp": 0.9, "dp_retained": 0.5})


def test_head_metrics_by_hand_with_an_even_count():
    bias, forgotten = [-3.0, -1.0, 0.5, 1.5], np.array([True, True, False, False])
    head = Head(
        bias=bias,
        original_bias=None,
        effective_bias=[0.0, 0.0, 1.0, 1.0],
        row_length=None,
        logit_spread=2.0,
    )
    assert head_metrics(head, forgotten) == pytest.approx(
        {"bsc": 1 / 4, "mbg": special.expit(-2.5), "mbs": special.expit(-3.5), "bias_gap": 1.5}
        | {"effective_gap": 0.5, "leak_bias": 100, "leak_effective": 100}
    )


def test_guessing_among_ties_is_chance():
    assert guessed(np.zeros(10), np.arange(10) < 3) == pytest.approx(30)


def test_flow_by_hand():
    found = accuracy.flow(np.array([[0, 1, 3], [0, 4, 0], [0, 0, 4]]), "abc", np.arange(3) == 0)
    assert found == {"a": {"c": 75, "b": 25}}


def test_bootstrap_is_paired_and_matches_scipy():
    random = np.random.default_rng(1)
    before = random.random(1200) < 0.7
    after = before | (random.random(1200) < 0.3)
    ours = accuracy.intervals(after, before, [600, 600], np.array([True, False]))

    def scipy(statistic, *samples):
        return stats.bootstrap(
            samples, statistic, paired=True, method="percentile", rng=0
        ).confidence_interval

    shift = scipy(lambda a, b: 100 * abs(a.mean() - b.mean()), after[600:], before[600:])
    assert ours["rs"] == pytest.approx(shift, abs=0.35)
    assert ours["fa"] == pytest.approx(scipy(lambda a: 100 * a.mean(), after[:600]), abs=0.35)


@given(st.lists(st.booleans(), min_size=1))
def test_bits_survive_packing(bits):
    assert accuracy.unpack(accuracy.pack(np.array(bits)), len(bits)).tolist() == bits


RANGES = {"percent": (0, 100), "points": (0, 100), "0 to 1": (0, 1), "spreads": (0, np.inf)}


def assert_in_range(values):
    for name, value in values.items():
        low, high = RANGES[METRICS[name].unit]
        assert value is None or (np.all(low <= value) and np.all(value <= high)), name


@given(st.data(), st.lists(st.integers(1, 40), min_size=2, max_size=13))
def test_no_accuracy_metric_or_interval_leaves_its_range(data, counts):
    forgotten = np.arange(len(counts)) < data.draw(st.integers(0, len(counts) - 1))
    right = [[data.draw(st.sampled_from([0, n // 3, n])) for n in counts] for _ in range(2)]
    after, before = 100 * np.array(right) / counts
    assert_in_range(accuracy.accuracy_metrics(after, before, forgotten))
    bits = [
        np.concatenate([np.arange(n) < k for n, k in zip(counts, r, strict=True)]) for r in right
    ]
    found = accuracy.intervals(*bits, counts, forgotten)
    assert_in_range({name: np.array(bounds) for name, bounds in found.items()})


@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=13), st.integers(1, 12), st.floats(0, 9))
def test_no_head_metric_leaves_its_range(bias, lost, spread):
    lists = dict.fromkeys(["bias", "original_bias", "effective_bias", "row_length"], bias)
    forgotten = np.arange(len(bias)) < min(lost, len(bias) - 1)
    assert_in_range(head_metrics(Head(**lists, logit_spread=spread), forgotten))
