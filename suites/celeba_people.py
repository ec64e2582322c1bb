"""Forget people of CelebA (Liu et al. 2015), from a small net that tells Young x Male apart."""

from pathlib import Path
from typing import TYPE_CHECKING

from unlearnbench.models.recipe import Recipe
from unlearnbench.suites import PARAMS, THRESHOLDS
from unlearnbench.suites.celeba import ATTRIBUTES, download
from unlearnbench.tasks.suite import Suite, TaskOptions

if TYPE_CHECKING:
    from unlearnbench.data.source import Source
    from unlearnbench.tasks.task import Task

IMAGES = Path(__file__).with_name("celeba_people.txt")
RECIPE = Recipe(
    "resnet18", 16, (1.0,) * 12, batch_size=128, lr=0.1, filter_lr=0.08, shift=1, flip=True
)
PLAN = {
    "train": {"validation": 0.16, "attack": 0.01, "pool": 0.4, "base": 0.43},
    "test": {"test": 1.0},
}


def read(path: Path) -> "Source":
    from unlearnbench.data.groups import Groups
    from unlearnbench.data.readers.celeba import read_celeba

    lines = (line for line in IMAGES.read_text().splitlines() if not line.startswith("#"))
    names = frozenset(f"{int(number):06d}.jpg" for line in lines for number in line.split())
    return read_celeba(path, Groups(ATTRIBUTES), ("train", "test"), people=True, only=names)


def build(suite: Suite, options: TaskOptions) -> "Task":
    from unlearnbench.suites.by_coin import by_coin

    return by_coin(suite, options, read(suite.locate()), 24, RECIPE, PLAN)


CELEBA_PEOPLE = Suite(
    "celeba-people",
    "forget half of 1,000 CelebA people, drawn by coin",
    build,
    folders=("celeba-people", "celeba", "CelebA", "celeba.zip"),
    read=read,
    download=download,
    thresholds=THRESHOLDS,
    params=PARAMS,
    kind="subjects",
)
