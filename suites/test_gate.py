"""The gate's pytest items. The plugin makes one for each suite, method, setting, seed and check."""

from collections.abc import Callable
from typing import Any

import pytest

from unlearnbench.results.scorecard import Scorecard


class Replay:
    """A timer for pytest-benchmark that shows the harness's rounds, so nothing is run again."""

    def __init__(self) -> None:
        self.now = 0.0

    def read(self) -> float:
        return self.now

    def advance(self, seconds: float) -> None:
        self.now += seconds


CLOCK = Replay()


def test_check(get_scorecard: Callable[[], Scorecard], check_name: str) -> None:
    check = next(check for check in get_scorecard().checks if check.name == check_name)
    if check.status == "fail":
        pytest.fail(check.message, pytrace=False)
    if check.status != "pass":
        pytest.skip(f"{check.status}: {check.message}")


@pytest.mark.benchmark(timer=CLOCK.read, group="unlearning")
def test_time(get_scorecard: Callable[[], Scorecard], benchmark: Any) -> None:
    card = get_scorecard()
    if card.timing is None:
        pytest.skip("this model was not made in the run")
    rounds = iter(card.timing.rounds)
    benchmark.extra_info.update({name: card.metrics[name] for name in ("feature_s", "rtr", "cost")})
    benchmark.pedantic(lambda: CLOCK.advance(next(rounds)), rounds=len(card.timing.rounds))
