"""How one job ended."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from unlearnbench.results.scorecard import Scorecard

JobStatus = Literal["scored", "reusable", "not-applicable", "error", "timeout", "crashed"]


class JobResult(BaseModel):
    model_config = ConfigDict(defer_build=True)

    suite: str
    method: str  # its label
    status: JobStatus
    card: Scorecard | None = None
    message: str = ""  # why there is no scorecard
    protocol: str | None = None  # the id of the protocol that the method does not apply to
    fingerprint: str | None = None  # of the saved scorecard that is reusable
    files: dict[str, str] = {}  # the digest of each file that the method imported or read

    @classmethod
    def of(cls, card: Scorecard) -> "JobResult":
        return cls(suite=card.suite.name, method=card.method.label, status="scored", card=card)

    @property
    def failed(self) -> bool:
        return self.status in ("error", "timeout", "crashed")

    def as_error(self, message: str) -> "JobResult":
        return JobResult(suite=self.suite, method=self.method, status="error", message=message)
