"""Forget one handwritten digit. The data comes with the package, so this runs anywhere.

`digits.npz` holds the 1,797 images that scikit-learn ships, from Alpaydin and Kaynak's "Optical
Recognition of Handwritten Digits" (UCI Machine Learning Repository, 1998, CC BY 4.0).
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from unlearnbench.models.recipe import Recipe
from unlearnbench.suites import PARAMS, THRESHOLDS
from unlearnbench.suites.from_scratch import from_scratch
from unlearnbench.tasks.suite import Suite, TaskOptions

if TYPE_CHECKING:
    from unlearnbench.data.source import Source
    from unlearnbench.tasks.task import Task

FILE = Path(__file__).with_name("digits.npz")
RECIPE = Recipe("convnet", 16, scales=(1.0,) * 12, batch_size=64, lr=0.2)
PLAN = {"all": {"test": 0.28, "validation": 0.11, "attack": 0.11, "fit": 0.5}}


def read() -> "Source":
    import numpy as np

    from unlearnbench.data.source import Record, Source

    def records() -> Iterator[Record]:
        with np.load(FILE) as arrays:
            grey = np.rint(arrays["images"] / 16 * 255).astype(np.uint8)
            for image, label in zip(grey, arrays["labels"], strict=True):
                yield Record("all", str(label), FILE.name, np.dstack([image] * 3))

    return Source(FILE, records, (FILE,), classes=tuple("0123456789"))


def build(suite: Suite, setup: TaskOptions) -> "Task":
    source, recipes = read(), {"quick": RECIPE}
    return from_scratch(
        suite,
        setup,
        source,
        size=8,
        recipes=recipes,
        forget=["3"],
        plan=PLAN,
        references=5,
        class_references=16,
    )


DIGITS = Suite(
    "digits",
    "1,797 handwritten digits with a small convolutional net; nothing to download",
    build,
    by_default=True,
    thresholds=THRESHOLDS,
    params=PARAMS,
)
