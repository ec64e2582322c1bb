"""What the audits found, as it is stored."""

from typing import Annotated, Literal

from pydantic import Field

from unlearnbench.results.fields import Figure, StrictModel


class Recovery(StrictModel):
    """One attack. Accuracies are on the forgotten classes, in percent."""

    accuracy: Figure
    original: Figure
    retrained: Figure | None
    noise: Annotated[Figure, Field(ge=0)]
    scaled: float | None = Field(description="0 is the retrained mean and 1 the original")
    finding: Literal["recoverable", "matches", "marked", "inconclusive", "reduced"]


# From the verdict that claims least to the one that claims most.
VerdictKind = Literal[
    "not-forgotten",
    "hidden",
    "leaks",
    "over-forgets",
    "damaged",
    "cannot-tell",
    "suppressed",
    "marked",
    "matches",
    "no-leak",
]


class Verdict(StrictModel):
    """What a method did. The scorecard's `verdict` is this in words."""

    kind: VerdictKind
    amount: Figure | None = Field(
        default=None,
        description="the share that is recoverable, the AUC of a leak, or the RA that is lost",
    )
    bound: Figure | None = Field(
        default=None, description="the most that the audits could have missed"
    )
    advice: str | None = Field(
        default=None, description="what would settle a verdict of `cannot-tell`"
    )
