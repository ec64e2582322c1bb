"""Train the shipped weights again: `python -m unlearnbench.suites.ship_weights [SEED...]`."""

import shutil
import sys

from unlearnbench.models.recipe import QUICK
from unlearnbench.models.trained import train_once, training_key
from unlearnbench.suites.cifar import CIFAR10
from unlearnbench.suites.from_scratch import WEIGHTS
from unlearnbench.tasks.suite import TaskOptions


def main() -> None:
    task = CIFAR10.build(CIFAR10, TaskOptions())
    retain = task.fit[task.forget.retained(task.images)[task.fit]]
    kinds = {"original": task.fit, "retrained": retain}
    for seed in [int(word) for word in sys.argv[1:]] or task.models.reference_seeds:
        for kind, index in kinds.items():
            name = f"cifar10-{kind}-seed{seed}"
            trained = train_once(QUICK, task.images, index, seed, name)
            for old in WEIGHTS.glob(f"{name}-*"):
                old.unlink()
            key = training_key(QUICK, task.images, index, seed)
            print(shutil.copy(trained, WEIGHTS / f"{name}-{key[:12]}.safetensors"), flush=True)


if __name__ == "__main__":
    main()
