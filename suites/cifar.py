"""Class forgetting on CIFAR-10 and CIFAR-100 (Krizhevsky 2009), with a ResNet-18."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from unlearnbench.models.recipe import PAPER, QUICK
from unlearnbench.suites import PARAMS, THRESHOLDS
from unlearnbench.suites.from_scratch import from_scratch
from unlearnbench.tasks.suite import Suite, TaskOptions

if TYPE_CHECKING:
    from unlearnbench.data.source import Source
    from unlearnbench.tasks.task import Task

TEN = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")


def read(count: int, path: Path) -> "Source":
    from unlearnbench.data.readers.cifar import read_cifar

    return read_cifar(path, count, TEN if count == 10 else ())


def build(count: int, suite: Suite, setup: TaskOptions) -> "Task":
    source, recipes = read(count, suite.locate()), {"quick": QUICK, "paper": PAPER}
    return from_scratch(
        suite,
        setup,
        source,
        size=32,
        recipes=recipes,
        forget=["3", "4", "5"],
        class_references=8 if count == 10 else None,
    )


def download(count: int, folder: Path) -> None:
    from torchvision import datasets

    getattr(datasets, f"CIFAR{count}")(str(folder), download=True)


def cifar(count: int, unpacked: str) -> Suite:
    return Suite(
        f"cifar{count}",
        f"CIFAR-{count} with a ResNet-18 trained from scratch",
        partial(build, count),
        takes=("recipe",),
        folders=(f"cifar{count}", unpacked, f"cifar-{count}-python.tar.gz"),
        read=partial(read, count),
        download=partial(download, count),
        by_default=count == 10,
        order=1,
        thresholds=THRESHOLDS,
        params=PARAMS,
    )


CIFAR10 = cifar(10, "cifar-10-batches-py")
CIFAR100 = cifar(100, "cifar-100-python")
