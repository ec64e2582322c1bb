"""What the suites have in common in which coins draw the images or people to forget."""

import torch

from unlearnbench.data.batches import Augment, Images
from unlearnbench.data.dataset import Dataset
from unlearnbench.data.decode import Preprocess
from unlearnbench.data.source import Source
from unlearnbench.errors import BenchError
from unlearnbench.models.recipe import Recipe
from unlearnbench.models.trained import trained_models
from unlearnbench.runtime.device import choose_device
from unlearnbench.suites.from_scratch import WEIGHTS
from unlearnbench.tasks.samples import Coins
from unlearnbench.tasks.suite import Suite, TaskOptions
from unlearnbench.tasks.task import SplitFractions, Task, deal_roles

REFERENCES = 4


def by_coin(
    suite: Suite,
    options: TaskOptions,
    source: Source,
    size: int,
    recipe: Recipe,
    plan: SplitFractions,
) -> Task:
    """`plan` deals the roles `base`, which is retained, and `pool`, and may leave some `unused`."""
    if options.forget or options.forget_images or options.forget_subjects:
        raise BenchError(f"{suite.name} draws what it forgets by coin, so nothing can be named")
    device, dataset = choose_device(options.device), Dataset(source, Preprocess(size))
    roles = deal_roles(dataset, plan)
    roles.pop("unused", None)
    coins = Coins.of(dataset, roles.pop("base"), roles.pop("pool"), options.split)
    roles["fit"] = torch.cat([coins.base, coins.pool]).sort().values
    images = Images(dataset, device, Augment(recipe.shift, recipe.flip))
    images.labels = coins.with_wrong_labels(images.labels, len(dataset.classes))
    models = trained_models(
        "quick", recipe, images, coins.trained_on, coins.base, REFERENCES, WEIGHTS
    )
    return Task(suite, options, images, roles, coins, models)
