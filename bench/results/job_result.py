"""How one job ended: with a scorecard, an error, or a reason why the method does not apply."""

from pydantic import BaseModel, ConfigDict

from unlearnbench.results.scorecard import Scorecard


class JobResult(BaseModel):
    model_config = ConfigDict(defer_build=True)

    suite: str
    method: str
    card: Scorecard | None = None
    error: str | None = None
    reason: str | None = None
    protocol: str | None = None  # the id of the one that `reason` is about

    @classmethod
    def of(cls, card: Scorecard) -> "JobResult":
        return cls(suite=card.suite.name, method=card.method.label, card=card)
