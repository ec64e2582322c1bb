"""A suite made concrete: its images in their roles, its forget set and its models."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from unlearnbench.data.batches import Augment, Images
from unlearnbench.data.dataset import Dataset
from unlearnbench.data.decode import Preprocess
from unlearnbench.data.source import Source
from unlearnbench.errors import BenchError
from unlearnbench.models.model_set import ModelSet
from unlearnbench.results.scorecard import ProtocolRecord
from unlearnbench.runtime.device import choose_device, precision
from unlearnbench.runtime.memory import BatchSize
from unlearnbench.system.hashing import digest
from unlearnbench.tasks.forget_set import Classes, ForgetSet, forget_set
from unlearnbench.tasks.samples import Coins, Samples, listed_samples
from unlearnbench.tasks.suite import Suite, TaskOptions

SplitFractions = Mapping[str, Mapping[str, float]]
Roles = Mapping[str, Tensor]

MAX_MEMBERS = 2000


@dataclass(frozen=True, eq=False)
class Task:
    suite: Suite
    setup: TaskOptions
    images: Images
    roles: Roles  # fit, validation, attack and test: indices into `images`
    forget: ForgetSet
    models: ModelSet
    note: str | None = None  # says when the data is not the whole, official set

    @property
    def classes(self) -> tuple[str, ...]:
        return self.images.dataset.classes

    @property
    def device(self) -> torch.device:
        return self.images.device

    @cached_property
    def batching(self) -> BatchSize:
        return BatchSize.fitting(self.device, math.prod(self.images.dataset.preprocess.shape))

    @property
    def batch_size(self) -> int:
        """How many images the harness's own passes take at once."""
        return self.batching.images

    @property
    def train(self) -> str:
        return self.setup.train or self.models.train

    @property
    def scored(self) -> Tensor:
        return self.roles[self.setup.split]

    @property
    def fit(self) -> Tensor:
        return self.roles["test" if self.setup.fit_on_test else "fit"]

    @property
    def forget_classes(self) -> list[int]:
        return list(self.forget) if isinstance(self.forget, Classes) else []

    @cached_property
    def forgotten(self) -> Tensor:
        """For each class, whether all of it is to be forgotten."""
        return torch.isin(torch.arange(len(self.classes)), torch.tensor(self.forget_classes))

    def is_forgotten(self, index: Tensor) -> Tensor:
        return self.forgotten[self.images.labels[index]]

    @cached_property
    def members(self) -> Tensor:
        """Forgotten images that the original was trained on; none where that is not known."""
        fit = self.roles["fit"]
        return fit[self.is_forgotten(fit)][: MAX_MEMBERS if self.models.trained_on_fit else 0]

    @cached_property
    def protocol(self) -> ProtocolRecord:
        return ProtocolRecord(
            name=self.suite.name,
            version=self.suite.version,
            data=self.images.dataset.digest,
            note=self.note,
            model=self.models.name,
            model_digest=self.models.digest,
            recipe=self.models.recipe,
            train=self.train,
            fit="test" if self.setup.fit_on_test else "fit",
            split=self.setup.split,
            forget=self.forget.names(self.images),
            kind=self.forget.kind,
            by_coin=isinstance(self.forget, Coins),
        )

    @cached_property
    def key(self) -> str:
        roles = {name: index.tolist() for name, index in self.roles.items()}
        return digest(self.protocol.id, roles, self.device.type, precision(self.device))


def deal_roles(dataset: Dataset, plan: SplitFractions) -> dict[str, Tensor]:
    return {role: torch.from_numpy(index) for role, index in dataset.roles(plan).items()}


def refuse_emptied(dataset: Dataset, roles: Roles, lost: Samples, scored: str) -> None:
    """Each class needs images to keep and images to score, once the listed ones are gone."""
    parts = {"retain": roles["fit"][~lost.listed[roles["fit"]]], "score": roles[scored]}
    for purpose, index in parts.items():
        present = set(dataset.labels[index.numpy()].tolist())
        if absent := [name for n, name in enumerate(dataset.classes) if n not in present]:
            raise BenchError(
                f"without the listed {lost.kind}, {absent[0]!r} has no images left to {purpose}; "
                "to forget a whole class, use --forget"
            )


def assemble(
    suite: Suite,
    setup: TaskOptions,
    *,
    source: Source,
    preprocess: Preprocess,
    plan: SplitFractions | Callable[[Dataset], SplitFractions],
    forget: Sequence[str],
    models: Callable[[Images, Roles, ForgetSet], ModelSet],
    augment: Augment | None = None,
    note: Callable[[Dataset], str | None] = lambda dataset: None,
) -> Task:
    """Build a task, refusing what can be refused before the images are read."""
    device, names = choose_device(setup.device), setup.forget or forget
    of_classes = setup.kind(suite) == "classes"
    if source.classes and of_classes:
        forget_set(names, source.classes, suite.name)
    dataset = Dataset(source, preprocess)
    lost = (
        forget_set(names, dataset.classes, suite.name)
        if of_classes
        else listed_samples(setup, dataset)
    )
    roles = deal_roles(dataset, plan(dataset) if callable(plan) else plan)
    if isinstance(lost, Samples):
        roles = lost.rearranged(roles)
        refuse_emptied(dataset, roles, lost, setup.split)
    images = Images(dataset, device, augment or Augment())
    return Task(suite, setup, images, roles, lost, models(images, roles, lost), note(dataset))
