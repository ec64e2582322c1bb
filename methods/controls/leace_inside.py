from dataclasses import dataclass
from typing import ClassVar

from torch import nn

from unlearnbench import Classifier, ForgetRequest
from unlearnbench.methods.leace import Leace


@dataclass(frozen=True)
class LeaceInside(Leace):
    """LEACE with its matrix inside the encoder, where no attacker can take it off as an adapter."""

    role: ClassVar[str] = "control"
    adds: ClassVar[str] = "layers"

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        erased = super().unlearn(model, request)
        return Classifier(nn.Sequential(erased.encoder, erased.adapter), erased.head)
