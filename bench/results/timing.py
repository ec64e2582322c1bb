"""How long a method took, as it is stored."""

from typing import Annotated

from pydantic import Field

from unlearnbench.results.fields import StrictModel


class Timing(StrictModel):
    """Seconds. All but `rounds` are estimates, from a few steps taken in the same run."""

    rounds: Annotated[list[float], Field(min_length=1)]
    reached_encoder: bool = Field(description="whether the encoder's parameters were changed")
    head_epoch_s: Annotated[float, Field(gt=0)]
    network_epoch_s: Annotated[float, Field(gt=0)] | None
    retraining_s: Annotated[float, Field(gt=0)] | None
    beside_other_jobs: bool
    allows_for_load: bool = Field(
        default=False, description="whether waiting for a core was measured and left out"
    )
    one_thread: bool = Field(
        default=False, description="whether it was timed on one thread, as the machine was busy"
    )
    least_s: Annotated[float, Field(ge=0)] | None = Field(
        default=None, description="where other work may have slowed the rounds, a lower bound"
    )

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that the method can take on this machine when that is idle."""
        most = min(self.rounds)
        if self.beside_other_jobs and not self.allows_for_load:
            return 0, most
        return most if self.least_s is None else min(self.least_s, most), most

    def costs(self, feature_s: float) -> dict[str, float]:
        time_s = min(self.rounds)
        epoch_s = self.network_epoch_s or self.head_epoch_s
        costs = {"time_s": time_s, "feature_s": feature_s, "cost": time_s / epoch_s}
        if self.retraining_s:
            costs["rtr"] = 100 * (time_s + feature_s) / self.retraining_s
        return costs
