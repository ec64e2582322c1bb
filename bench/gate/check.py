"""What a check is. Register one in the entry-point group `unlearnbench.checks`."""

from typing import NamedTuple, Protocol

from unlearnbench.gate.thresholds import Rules
from unlearnbench.results.scorecard import Scorecard, Status


class Finding(NamedTuple):
    """A check's answer. `margin` is below 0 where it fails, and the tuner maximises it."""

    status: Status
    message: str
    value: float | None = None
    limit: float | None = None
    margin: float | None = None


class Check(Protocol):
    """It judges a scorecard in the caller's process, so it should not import torch.

    Two attributes are optional. `kinds` lists the forget sets that it applies to, by default all.
    With `full = True`, requiring its group also turns the expensive audits on.
    """

    @property
    def group(self) -> str:
        """The name by which `--require` demands it."""

    def __call__(self, card: Scorecard, rules: Rules) -> Finding: ...
