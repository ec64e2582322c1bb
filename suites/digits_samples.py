"""Forget single handwritten digits. The data comes with the package, so this runs anywhere."""

from typing import TYPE_CHECKING

from unlearnbench.models.recipe import Recipe
from unlearnbench.suites import PARAMS, THRESHOLDS
from unlearnbench.tasks.suite import Suite, TaskOptions

if TYPE_CHECKING:
    from unlearnbench.tasks.task import Task

from unlearnbench.suites.digits import read

RECIPE = Recipe("convnet", 24, scales=(1.0,) * 20, batch_size=64, lr=0.1, filter_lr=0.1)
PLAN = {"all": {"test": 0.25, "validation": 0.15, "attack": 0.01, "pool": 0.28, "base": 0.31}}


def build(suite: Suite, options: TaskOptions) -> "Task":
    from unlearnbench.suites.by_coin import by_coin

    return by_coin(suite, options, read(), 8, RECIPE, PLAN)


DIGITS_SAMPLES = Suite(
    "digits-samples",
    "forget half of 500 digits, drawn by coin; nothing to download",
    build,
    thresholds=THRESHOLDS,
    params=PARAMS,
    kind="images",
)
