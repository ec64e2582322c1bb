"""Train the shipped weights of `cifar10-samples` again.

python -m unlearnbench.suites.ship_sample_weights
"""

from unlearnbench.models.trained import ship
from unlearnbench.suites.cifar_samples import CIFAR10_SAMPLES, RECIPE
from unlearnbench.suites.from_scratch import WEIGHTS
from unlearnbench.tasks.samples import Coins
from unlearnbench.tasks.suite import TaskOptions


def main() -> None:
    for split, seeds in ("validation", [0]), ("test", [0, 1, 2]):
        task = CIFAR10_SAMPLES.build(CIFAR10_SAMPLES, TaskOptions(split=split))
        coins = task.forget
        assert isinstance(coins, Coins)
        models = {f"{split}-original-seed{n}": (coins.trained_on(n), n) for n in seeds}
        models |= {f"retrained-seed{n}": (coins.base, n) for n in task.models.reference_seeds}
        for name, (index, seed) in models.items():
            print(ship(RECIPE, task.images, index, seed, WEIGHTS / f"samples-{name}"), flush=True)


if __name__ == "__main__":
    main()
