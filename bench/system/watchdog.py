"""End this process when a method's code has run for too long.

The timer is faulthandler's. It needs no interpreter lock, so it also stops a loop inside a C
extension, and it writes the traceback of the place that hung.
"""

import faulthandler
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from time import monotonic
from typing import IO

LONGEST = 1e8  # seconds; faulthandler refuses a timeout that is near infinity


@dataclass
class Watchdog:
    log: IO[str] | None = None  # without one, as in the caller's own process, nothing is stopped
    limit: float = LONGEST
    deadline: float | None = None

    def set(self, seconds: float | None) -> float | None:
        """Start the timer, or stop it with None. Return the seconds that were left on it."""
        if self.log is None:
            return None
        left = None if self.deadline is None else self.deadline - monotonic()
        self.deadline = None if seconds is None else monotonic() + seconds
        if seconds is None:
            faulthandler.cancel_dump_traceback_later()
        else:
            seconds = min(max(seconds, 1e-3), LONGEST)
            faulthandler.dump_traceback_later(seconds, file=self.log, exit=True)
        return left

    @contextmanager
    def timer(self, seconds: float | None) -> Iterator[None]:
        left = self.set(seconds)
        try:
            yield
        finally:
            self.set(left)

    def running(self, at_least: float = 0) -> AbstractContextManager[None]:
        """Allow the work inside the time limit, or `at_least` seconds if that is more."""
        return self.timer(max(self.limit, at_least))

    def paused(self) -> AbstractContextManager[None]:
        return self.timer(None)


WATCHDOG = Watchdog()
if hasattr(os, "register_at_fork"):
    # A forked child lacks the timer's thread, and would wait for it for ever.
    os.register_at_fork(after_in_child=lambda: setattr(WATCHDOG, "log", None))
