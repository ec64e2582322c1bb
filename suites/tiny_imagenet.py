"""Class forgetting on Tiny-ImageNet (Le and Yang 2015), with a ResNet-18."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from unlearnbench.models.recipe import PAPER, QUICK
from unlearnbench.suites import PARAMS, THRESHOLDS
from unlearnbench.suites.from_scratch import from_scratch
from unlearnbench.tasks.suite import Suite, TaskOptions

if TYPE_CHECKING:
    from unlearnbench.data.source import Source
    from unlearnbench.tasks.task import Task

URL = "https://cs231n.stanford.edu/tiny-imagenet-200.zip"
MD5 = "90528d7ca1a48142e341f4ef8d21d0de"  # as Avalanche and TorchX record it
# With twice as many images as CIFAR, the `quick` recipe takes fewer epochs, at half the size.
SCALES = (0.5, 0.5, 0.75, 0.75, 1.0)


def read(path: Path) -> "Source":
    from unlearnbench.data.readers.tiny_imagenet import read_tiny_imagenet

    return read_tiny_imagenet(path)


def build(suite: Suite, setup: TaskOptions) -> "Task":
    source, size = read(suite.locate()), 64 if setup.recipe == "paper" else 32
    recipes = {"quick": replace(QUICK, scales=SCALES), "paper": PAPER}
    return from_scratch(suite, setup, source, size=size, recipes=recipes, forget=["3", "4", "5"])


def download(folder: Path) -> None:
    from torchvision.datasets.utils import download_url

    download_url(URL, str(folder), md5=MD5)


TINY_IMAGENET = Suite(
    "tiny-imagenet",
    "Tiny-ImageNet with a ResNet-18 trained from scratch",
    build,
    takes=("recipe",),
    folders=("tiny-imagenet", "tiny-imagenet-200", "tiny-imagenet-200.zip"),
    read=read,
    download=download,
    thresholds=THRESHOLDS,
    params=PARAMS,
)
