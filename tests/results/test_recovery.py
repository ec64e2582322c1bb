"""The attacks' readings, and the verdicts that follow from them."""

import numpy as np
import pytest
from scipy import stats

from unlearnbench.results.noise import STUDENT
from unlearnbench.results.recovery import noise, read_attack
from unlearnbench.results.scorecard import Group


def test_noise_is_a_prediction_interval():
    assert pytest.approx({n: stats.t.ppf(0.975, n) for n in STUDENT}, abs=1e-3) == STUDENT
    group = Group(name="a", forgotten=True, count=10**6, accuracy=0, original=0, masked=0, shift=0)
    values = [48.0, 52.0, 53.0]
    _, high = stats.t.interval(0.95, 2, 0, np.std(values, ddof=1) * (4 / 3) ** 0.5)
    assert noise(values, [group]) == pytest.approx(high, rel=1e-3)


@pytest.mark.parametrize(
    ("found", "original", "scaled", "finding"),
    [
        (80, 80, 1, "recoverable"),
        (51, 80, 1 / 30, "matches"),
        (20, 80, -1, "marked"),
        (52, 52, None, "inconclusive"),
    ],
)
def test_the_scale_runs_from_retrained_to_original(found, original, scaled, finding):
    group = Group(name="a", forgotten=True, count=3000, accuracy=0, original=0, masked=0, shift=0)
    reading = read_attack("probe", found, original, [49.0, 50.0, 51.0], [group])
    assert (reading.scaled, reading.finding) == (pytest.approx(scaled), finding)
