"""How a suite's network is trained. Importing this does not import torch."""

from dataclasses import dataclass

TRAINING_VERSION = 1  # raise it with any change of code that changes trained weights


@dataclass(frozen=True)
class Recipe:
    net: str
    width: int
    scales: tuple[float, ...]  # one for each epoch: the images' size, as a share of the full one
    batch_size: int
    lr: float
    filter_lr: float | None = None  # Muon's rate for the convolutions; None for plain SGD
    weight_decay: float = 5e-4
    shift: int = 0
    flip: bool = False


PAPER = Recipe("resnet18", 64, (1.0,) * 150, batch_size=128, lr=0.1, shift=4, flip=True)
QUICK = Recipe(
    "resnet18",
    16,
    scales=(0.5, 0.5, 0.75, 0.75, 0.75, 1.0, 1.0),
    batch_size=192,
    lr=0.1,
    filter_lr=0.08,
    shift=2,
    flip=True,
)
