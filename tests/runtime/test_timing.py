"""The clock and the cost, on a machine whose clocks are made up."""

from threading import get_native_id
from types import SimpleNamespace

import pytest
import torch

from unlearnbench.evaluation import cost
from unlearnbench.runtime import timing
from unlearnbench.runtime.timing import Seconds, off_the_clock, timed

CPU = torch.device("cpu")


@pytest.fixture
def spend(monkeypatch):
    """Return a function that lets time pass, of which this thread or another may be queued."""
    now = {"wall": 0.0, "own": 0.0, "other": 0.0}

    def spend(wall, own=0, other=0):
        now.update(wall=now["wall"] + wall, own=now["own"] + own, other=now["other"] + other)

    monkeypatch.setattr(timing, "perf_counter", lambda: now["wall"])
    monkeypatch.setattr(
        timing, "queued_seconds", lambda: {get_native_id(): now["own"], -1: now["other"]}
    )
    return spend


def test_harness_work_is_off_the_clock(spend):
    def work():
        spend(2)
        with off_the_clock():
            spend(10, own=5)
            with off_the_clock():
                spend(100)

    assert timed(work, CPU)[1] == 2


def test_waiting_for_a_core_is_left_out_and_sleeping_is_not(spend):
    seconds = timed(lambda: spend(10, own=4, other=5), CPU)[1]
    assert (seconds, seconds.least, seconds.wall) == (6, 1, 10)
    assert timed(lambda: spend(10), CPU)[1].least == 10


@pytest.mark.parametrize(
    ("first", "rounds", "least"),
    [
        (Seconds(5, least=5, wall=5, cpu=9), [5], None),
        (Seconds(5, least=1, wall=9, cpu=9), [2], None),
        (Seconds(500, least=100, wall=900, cpu=900), [500], 100),
    ],
)
def test_a_disturbed_method_is_timed_again_on_one_thread_or_bounded(
    monkeypatch, first, rounds, least
):
    threads = [8]
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads[-1])
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    monkeypatch.setattr(cost, "queued_seconds", lambda: {0: 0})
    monkeypatch.setattr(cost, "head_epoch_seconds", lambda task, network: 1 / threads[-1])

    def round_of(seconds):
        return SimpleNamespace(seconds=seconds, trained_encoder=False, readers=[reader])

    reader = SimpleNamespace(drawn={})
    task = SimpleNamespace(device=CPU, models=SimpleNamespace(retraining_seconds=None))
    found, _ = cost.measure_cost(
        task, None, round_of(first), lambda: round_of(Seconds(2 * threads[-1])), 1 / 8, False
    )
    assert (found.rounds, found.least_s, threads[-1]) == (rounds, least, 8)
    assert found.head_epoch_s == (1 if found.one_thread else 1 / 8)
