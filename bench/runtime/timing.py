"""The harness's clock."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import TypeVar

import torch

from unlearnbench.runtime.device import synchronize
from unlearnbench.system.watchdog import WATCHDOG

T = TypeVar("T")

_pauses: list[float] = []  # seconds spent off the clock, for each timer that is running


@contextmanager
def off_the_clock() -> Iterator[None]:
    """Harness work that a method sets off, such as filling the cache, is not the method's time."""
    start, before = perf_counter(), list(_pauses)
    try:
        with WATCHDOG.paused():
            yield
    finally:
        _pauses[:] = [paused + perf_counter() - start for paused in before]


def timed(call: Callable[[], T], device: torch.device) -> tuple[T, float]:
    """Return the call's result and its seconds, with the device idle at both ends."""
    synchronize(device)
    _pauses.append(0.0)
    start = perf_counter()
    try:
        result = call()
        synchronize(device)
        return result, perf_counter() - start - _pauses[-1]
    finally:
        _pauses.pop()


def best_of(rounds: int, call: Callable[[], object], device: torch.device) -> float:
    return min(timed(call, device)[1] for _ in range(rounds))
