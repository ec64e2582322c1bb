"""What the audits found, as it is stored."""

from typing import Annotated, Literal, Self

from pydantic import Field

from unlearnbench.results.fields import Figure, Name, StrictModel


class Recovery(StrictModel):
    """One attack. Accuracies are on the forgotten classes, in percent."""

    accuracy: Figure
    original: Figure
    retrained: Figure | None
    noise: Annotated[Figure, Field(ge=0)] = Field(
        description="the points above the retrained mean that a retrained model may reach"
    )
    scaled: float | None = Field(description="0 is the retrained mean and 1 the original")
    finding: Literal["recoverable", "matches", "marked", "inconclusive", "reduced"]
    references: list[Figure] = Field(default=[], description="each retrained model's accuracy")
    layer: Name | None = Field(default=None, description="of an attack on an inner layer")
    scale: Figure | None = Field(default=None, description="the points that `scaled` counts as 1")
    bound: float | None = Field(
        default=None, description="the 95% upper limit of `scaled`, where the attack is precise"
    )

    @classmethod
    def unread(
        cls, accuracy: float, original: float, references: list[float], key: str = ""
    ) -> Self:
        """Return the accuracies, with nothing concluded. `key` may be ATTACK@LAYER."""
        return cls(
            accuracy=accuracy,
            original=original,
            retrained=None,
            noise=0,
            scaled=None,
            finding="inconclusive",
            references=references,
            layer=key.partition("@")[2][-300:] or None,
        )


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
