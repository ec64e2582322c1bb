"""Forget one of CelebA's Young x Male groups (Liu et al. 2015), from a ResNet-18.

Unlike CLIP, this network can be retrained without the group. That shows how much of the
redistribution retraining itself causes, and how much a method adds.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from unlearnbench.models.recipe import PAPER, QUICK
from unlearnbench.suites.celeba_people import CELEBA_PEOPLE, read
from unlearnbench.suites.from_scratch import from_scratch
from unlearnbench.tasks.suite import Suite, TaskOptions

if TYPE_CHECKING:
    from unlearnbench.tasks.task import Task

RECIPES = {"quick": replace(QUICK, batch_size=128, shift=1), "paper": PAPER}
PLAN = {"train": {"validation": 0.12, "attack": 0.08, "fit": 0.8}, "test": {"test": 1.0}}


def build(suite: Suite, options: TaskOptions) -> "Task":
    source = read(suite.locate())
    return from_scratch(
        suite,
        options,
        source,
        size=32,
        recipes=RECIPES,
        forget=["young-female"],
        plan=PLAN,
        references=5,
    )


CELEBA_RESNET = replace(
    CELEBA_PEOPLE,
    name="celeba-resnet",
    summary="CelebA's Young x Male groups with a ResNet-18 trained from scratch",
    build=build,
    takes=("recipe",),
    data=CELEBA_PEOPLE.name,
    kind="classes",
)
