"""How far a limit widens for chance, and when there are too few images to decide."""

import math
from dataclasses import dataclass

ROUNDING = 1e-9
COARSEST = 25.0  # points: where three images move a figure by more, nothing can pass
# An allowance never swallows its limit. These are the multiples of it that can still pass.
FOR_IMAGES, FOR_CHANCE = 2, 5


@dataclass(frozen=True)
class Allowance:
    """A limit on how bad a figure may be. It passes up to `passes`, and fails above `fails`."""

    limit: float  # as it was set
    images: int = 0  # in the smallest group that the figure rests on
    resolution: float = 0  # how far three of those images move the figure
    chance: float = 0  # how far another seed can move it
    coarsest: float = math.inf  # the largest resolution with which anything can pass

    @property
    def passes(self) -> float:
        for_images = min(self.resolution, FOR_IMAGES * self.limit)
        return max(self.limit, for_images, min(self.chance, FOR_CHANCE * self.limit))

    @property
    def fails(self) -> float:
        """A limit of 0 is meant exactly, since no number of images would decide its allowance."""
        return max(self.limit, self.resolution, self.chance) if self.limit else 0

    @property
    def how(self) -> str:
        if self.passes == self.limit:
            return ""
        reason = "a few test images" if self.passes <= self.resolution else "chance between seeds"
        return f"{self.limit:g} widened for {reason}"

    def exceeds(self, badness: float) -> bool:
        """Return whether the value is over the limit by more than another seed could explain."""
        return badness > max(self.passes, self.chance if self.limit else 0) + ROUNDING

    def doubt(self, badness: float) -> str:
        """Return why this value can neither pass nor fail, or "" if it can be decided."""
        if badness > self.fails + ROUNDING:
            return ""
        times = self.resolution / max(self.coarsest, self.limit)  # as many images are needed
        if badness > self.passes + ROUNDING:
            # The resolution shrinks with the number of images, and chance with its square root.
            for_chance = (self.chance / (FOR_CHANCE * self.limit)) ** 2
            times = max(times, self.resolution / (FOR_IMAGES * self.limit), for_chance)
        if times <= 1 + ROUNDING:
            return ""
        if not self.images:
            return "the seeds differ too much; more seeds would decide it"
        needed = math.ceil(self.images * times - ROUNDING)
        return f"a group has only {self.images} test images, and {needed} would decide it"
