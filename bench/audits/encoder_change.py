"""What is certain from the weights alone: whether the encoder and its architecture changed."""

import torch
from torch import Tensor, nn

from unlearnbench.audits.audit import AuditInputs, Readings
from unlearnbench.results.metrics import declared


def learned(module: nn.Module) -> list[Tensor]:
    state = module.state_dict().values()
    return [value for value in state if isinstance(value, Tensor) and value.is_floating_point()]


def contains(model: nn.Module, encoder: nn.Module) -> bool:
    """Return whether `model` holds every weight of `encoder`, under whatever names."""
    held, wanted = learned(model), learned(encoder)
    return bool(wanted) and all(
        any(one.shape == other.shape and torch.equal(one, other.to(one)) for other in held)
        for one in wanted
    )


class EncoderChange:
    metrics, reads = declared("encoder_kept", "plain_weights"), ("model", "original")

    def __call__(self, seen: AuditInputs) -> Readings:
        if seen.model.encoder_key == seen.original.encoder_key:  # this spares loading CLIP
            return {"encoder_kept": 1, "plain_weights": 1}
        model, plain = seen.model.network
        kept = contains(model, seen.original.network.model.encoder)
        return {"encoder_kept": kept, "plain_weights": plain}
