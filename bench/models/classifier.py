"""The one model shape: inputs -> encoder -> adapter -> linear head -> logits."""

from torch import Tensor, nn

from unlearnbench.errors import NotApplicable

MIDDLE = "is_middle_layer"


class Classifier(nn.Module):
    """What a method is given, and what it returns.

    The adapter is the identity until a method puts a feature map there. Zero-shot CLIP has this
    shape too: the head's rows are the prompts' embeddings.
    """

    def __init__(self, encoder: nn.Module, head: nn.Linear, adapter: nn.Module | None = None):
        super().__init__()
        self.encoder = encoder
        self.adapter = nn.Identity() if adapter is None else adapter
        self.head = head

    def bias(self) -> Tensor:
        """The head's bias, for a method that does not apply to a head without one."""
        bias: Tensor | None = self.head.bias
        if bias is None:
            raise NotApplicable("it works on the head's bias, and this head has none")
        return bias

    def features(self, inputs: Tensor) -> Tensor:
        """What the head sees: (images, features)."""
        features: Tensor = self.adapter(self.encoder(inputs))
        return features

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(inputs))
        return logits


def mark_middle(layer: nn.Module) -> nn.Module:
    """Mark the layer that the middle-layer probe reads. The mark survives copying and wrapping."""
    setattr(layer, MIDDLE, True)
    return layer


def find_middle(model: nn.Module) -> nn.Module | None:
    return next((layer for layer in model.modules() if getattr(layer, MIDDLE, False)), None)
