from dataclasses import dataclass

import torch

from unlearnbench import Classifier, ForgetRequest, upload
from unlearnbench.methods.tsbgm import TSBGM


@dataclass(frozen=True)
class TSBGRM(TSBGM):
    """Destroy and repair the head, with bias gradients reversed so that all biases fall together.

    Two-Stage Bias Gradient Reversal (Zheng et al. 2026). The paper's text and code disagree, so
    this is a reconstruction: it ascends, as the code does, and flips the retained biases'
    gradients, which moves each bias as the paper's equations say.
    """

    def edit_gradients(self, model: Classifier, request: ForgetRequest) -> None:
        if (gradient := model.bias().grad) is not None:
            retained = upload(torch.tensor(request.retain_classes), request.device)
            gradient.index_copy_(0, retained, -gradient.index_select(0, retained))
