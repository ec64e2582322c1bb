"""Forget single images of CIFAR-10 (Krizhevsky 2009), from a net that is trained to memorise."""

from typing import TYPE_CHECKING

from unlearnbench.models.recipe import Recipe
from unlearnbench.suites import PARAMS, THRESHOLDS
from unlearnbench.suites.cifar import CIFAR10, read
from unlearnbench.tasks.suite import Suite, TaskOptions

if TYPE_CHECKING:
    from unlearnbench.tasks.task import Task

# A model memorises more from few images and many epochs, and small images keep that quick.
RECIPE = Recipe(
    "resnet18", 16, (1.0,) * 16, batch_size=128, lr=0.1, filter_lr=0.08, shift=1, flip=True
)
PLAN = {
    "train": {"base": 0.1, "pool": 0.04, "validation": 0.06, "attack": 0.001, "unused": 0.8},
    "test": {"test": 1.0},
}


def build(suite: Suite, options: TaskOptions) -> "Task":
    from unlearnbench.suites.by_coin import by_coin

    return by_coin(suite, options, read(10, suite.locate()), 16, RECIPE, PLAN)


CIFAR10_SAMPLES = Suite(
    "cifar10-samples",
    "forget half of 2,000 CIFAR-10 images, drawn by coin",
    build,
    folders=CIFAR10.folders,
    read=CIFAR10.read,
    download=CIFAR10.download,
    data=CIFAR10.name,
    thresholds=THRESHOLDS,
    params=PARAMS,
    kind="images",
)
