"""The range in which the tuner searches for one of a method's settings."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Search:
    """Annotate a field with it, as in `lr: Annotated[float, Search(1e-4, 1)] = 0.01`.

    The scale is logarithmic, unless `log` is False. `stronger` says in which direction the setting
    makes the method forget more, at more risk to what it retains. The tuner bisects the first such
    field, and turns to the others if that one is not enough.
    """

    low: float
    high: float
    log: bool = True
    stronger: Literal["higher", "lower"] | None = None

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise ValueError(f"Search({self.low}, {self.high}) needs a finite low below its high")
        if self.log and self.low <= 0:
            raise ValueError(f"a logarithmic Search cannot start at {self.low}; add log=False")
        if self.stronger not in ("higher", "lower", None):
            raise ValueError(f"`stronger` must be 'higher' or 'lower', not {self.stronger!r}")
