"""A suite made concrete: its images in their roles, its forget set and its models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from unlearnbench.data.batches import Augment, Images
from unlearnbench.data.dataset import Dataset
from unlearnbench.data.decode import Preprocess
from unlearnbench.data.labels import plain
from unlearnbench.data.source import Source
from unlearnbench.errors import BenchError, unknown
from unlearnbench.models.model_set import ModelSet
from unlearnbench.results.scorecard import ProtocolRecord
from unlearnbench.runtime.device import choose_device, precision
from unlearnbench.system.hashing import digest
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
    forget: tuple[int, ...]
    models: ModelSet
    note: str | None = None  # says when the data is not the whole, official set

    @property
    def classes(self) -> tuple[str, ...]:
        return self.images.dataset.classes

    @property
    def device(self) -> torch.device:
        return self.images.device

    @property
    def train(self) -> str:
        return self.setup.train or self.models.train

    @property
    def scored(self) -> Tensor:
        return self.roles[self.setup.split]

    @property
    def fit(self) -> Tensor:
        return self.roles["test" if self.setup.fit_on_test else "fit"]

    @cached_property
    def forgotten(self) -> Tensor:
        """For each class, whether it is to be forgotten."""
        return torch.tensor([label in self.forget for label in range(len(self.classes))])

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
            forget=[self.classes[label] for label in self.forget],
        )

    @cached_property
    def key(self) -> str:
        roles = {name: index.tolist() for name, index in self.roles.items()}
        return digest(self.protocol.id, roles, self.device.type, precision(self.device))


def forget_set(names: Sequence[str], classes: Sequence[str], suite: str) -> tuple[int, ...]:
    """Class numbers for names or numbers. A class's name wins over another class's number."""
    numbers = {str(label): label for label in range(len(classes))}
    numbers |= {plain(name): label for label, name in enumerate(classes)}
    numbers |= {name: label for label, name in enumerate(classes)}
    chosen: list[int] = []
    for name in names:
        label = numbers.get(name, numbers.get(plain(name)))
        if label is None:
            raise unknown("class", name, classes, f"--forget on {suite}")
        if label in chosen:
            raise BenchError(f"--forget on {suite} names {classes[label]!r} twice")
        chosen.append(label)
    if not chosen:
        raise BenchError(f"name the classes that {suite} should forget, with --forget")
    if len(chosen) == len(classes):
        raise BenchError(f"--forget names every class of {suite}; at least one must be retained")
    return tuple(sorted(chosen))


def assemble(
    suite: Suite,
    setup: TaskOptions,
    *,
    source: Source,
    preprocess: Preprocess,
    plan: SplitFractions | Callable[[Dataset], SplitFractions],
    forget: Sequence[str],
    models: Callable[[Images, Roles, tuple[int, ...]], ModelSet],
    augment: Augment | None = None,
    note: Callable[[Dataset], str | None] = lambda dataset: None,
) -> Task:
    """Build a task, refusing what can be refused before the images are read."""
    device, names = choose_device(setup.device), setup.forget or forget
    if source.classes:
        forget_set(names, source.classes, suite.name)
    dataset = Dataset(source, preprocess)
    labels = forget_set(names, dataset.classes, suite.name)
    dealt = dataset.roles(plan(dataset) if callable(plan) else plan)
    roles = {role: torch.from_numpy(index) for role, index in dealt.items()}
    images = Images(dataset, device, augment or Augment())
    return Task(suite, setup, images, roles, labels, models(images, roles, labels), note(dataset))
