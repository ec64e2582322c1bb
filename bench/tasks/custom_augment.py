"""The augmentation that methods get on a user's data.

A mirrored digit is another digit, and a net that was trained without shifts can fail on them. So
unless the suite says otherwise, methods get the shifts and flips that the original stands up to.
"""

from dataclasses import asdict
from functools import cached_property

import torch
from torch import Tensor

from unlearnbench.data.batches import Augment, Images
from unlearnbench.models.model_set import LazyModel
from unlearnbench.runtime.timing import off_the_clock
from unlearnbench.system import cache
from unlearnbench.system.hashing import digest

TRIED_IMAGES = 128
MOST_LOST = 0.03  # of the accuracy on them


class ToleratedAugment:
    """It is chosen on first use, from the images in `fit`. `shift` and `flip` fix a choice."""

    def __init__(
        self, original: LazyModel, images: Images, fit: Tensor, shift: int | None, flip: bool | None
    ):
        self.original, self.images, self.index = original, images, fit[:TRIED_IMAGES]
        self.shift, self.flip = shift, flip

    @torch.no_grad()
    def accuracy(self, augment: Augment) -> float:
        images = Images(self.images.dataset, self.images.device, augment)
        generator, model = torch.Generator().manual_seed(0), self.original.model
        logits = torch.cat([model(images.take(part, generator)) for part in self.index.split(16)])
        return float((logits.argmax(1).cpu() == images.labels[self.index]).float().mean())

    def choose(self) -> Augment:
        least, side = (
            self.accuracy(Augment()) - MOST_LOST,
            min(self.images.dataset.preprocess.shape),
        )
        shift, flip = self.shift, self.flip
        if shift is None:
            shifts = (side // part for part in (8, 16, 32))
            shift = next((n for n in shifts if n and self.accuracy(Augment(n)) >= least), 0)
        if flip is None:
            flip = self.accuracy(Augment(flip=True)) >= least
        return Augment(shift, flip)

    @cached_property
    def chosen(self) -> Augment:
        dataset = self.images.dataset
        tried = dataset.digest, asdict(dataset.preprocess), self.index.tolist()
        key = digest("augment", self.original.key, tried, self.shift, self.flip)
        with off_the_clock():
            return Augment(**cache.fact(key, lambda: asdict(self.choose())))

    def __call__(self, images: Tensor, generator: torch.Generator) -> Tensor:
        return self.chosen(images, generator)
