"""Renew what the package ships for `digits`, `cifar10` and `cifar100`.

python -m unlearnbench.suites.ship_weights                    # the audits' readings
python -m unlearnbench.suites.ship_weights digits cifar10     # those suites' weights first
"""

import json
import sys

from unlearnbench.evaluation import readings
from unlearnbench.evaluation.auditing import Auditor
from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.models.recipe import QUICK
from unlearnbench.models.trained import ship
from unlearnbench.runtime.seeding import isolated
from unlearnbench.suites import cifar, digits
from unlearnbench.suites.from_scratch import WEIGHTS
from unlearnbench.system.files import write_file
from unlearnbench.system.hashing import digest, file_digest
from unlearnbench.tasks.suite import TaskOptions

SEEDS = range(3)  # of the originals on `cifar10`, which are those of a leaderboard entry
SUITES = {
    "digits": (digits.DIGITS, digits.RECIPE, ()),
    "cifar10": (cifar.CIFAR10, QUICK, SEEDS),
    "cifar100": (cifar.CIFAR100, QUICK, (0,)),
}


def ship_weights(name: str) -> None:
    suite, recipe, originals = SUITES[name]
    task = suite.build(suite, TaskOptions())
    retain = task.fit[task.forget.retained(task.images)[task.fit]]
    kinds = ("original", task.fit, originals), ("retrained", retain, task.models.reference_seeds)
    for kind, index, seeds in kinds:
        for seed in seeds:
            print(ship(recipe, task.images, index, seed, WEIGHTS / f"{name}-{kind}-seed{seed}"))


def sources() -> dict[str, str]:
    """Return a digest of the code and weights that the shipped readings must be from."""
    audits = Auditor("classes", "full", built_in_only=True).audits
    files = sorted(map(file_digest, WEIGHTS.glob("cifar10-original-*.safetensors")))
    files += sorted(map(file_digest, WEIGHTS.glob("cifar10-retrained-*.safetensors")))
    found = {name: readings.code_key(type(audit).__module__) for name, audit in audits.items()}
    return found | {"weights": digest(files)}


def ship_readings() -> None:
    auditor = Auditor("classes", "full", built_in_only=True)
    with readings.recording() as found, isolated(0):
        for split in "test", "validation":
            task = cifar.CIFAR10.build(cifar.CIFAR10, TaskOptions(split=split, device="cpu"))
            evaluator = Evaluator(task)
            for seed in SEEDS:
                evaluator.references(seed, auditor)
    lines = (
        f"{json.dumps(k)}: {json.dumps(v)}" for k, v in {"sources": sources(), **found}.items()
    )
    write_file(readings.SHIPPED, "{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for suite_name in sys.argv[1:]:
        ship_weights(suite_name)
    ship_readings()
