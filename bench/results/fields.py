"""The types that every stored record is built from."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Name = Annotated[str, Field(min_length=1, max_length=300)]


Count = Annotated[int, Field(ge=0, le=10**12)]


Figure = Annotated[float, Field(ge=-1e100, le=1e100)]  # so that sums and squares stay finite


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


# What a request asks a model to forget.
Kind = Literal["classes", "images", "subjects"]
SAMPLES: tuple[Kind, ...] = ("images", "subjects")
KINDS: tuple[Kind, ...] = ("classes", *SAMPLES)

TRAIN_LEVELS = ("head", "last-block", "all")

# Which audits run. The tuner uses "none" where it needs only the accuracies.
Depth = Literal["none", "default", "full"]
