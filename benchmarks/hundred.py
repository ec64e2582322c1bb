"""A small suite with 100 classes: `--suite=benchmarks/hundred.py:HUNDRED`.

Each image is a number from 00 to 99, with one handwritten digit in the red channel and one in the
green. Noise keeps the accuracy near CIFAR-100's, and there are as many test images, 100 a class.
"""

from pathlib import Path

import numpy as np

from unlearnbench.data.source import Record, Source
from unlearnbench.models.recipe import Recipe
from unlearnbench.suites.digits import FILE
from unlearnbench.suites.from_scratch import from_scratch
from unlearnbench.tasks.suite import Suite

CLASSES = tuple(f"{number:02}" for number in range(100))
EACH, NOISE = 200, 50
PLAN = {"all": {"test": 0.5, "validation": 0.1, "attack": 0.05, "fit": 0.35}}
RECIPE = Recipe("convnet", 16, scales=(1.0,) * 8, batch_size=128, lr=0.2)


def records():
    random = np.random.default_rng(0)
    with np.load(FILE) as arrays:
        images, labels = arrays["images"] / 16 * 255, arrays["labels"]
    for name in CLASSES:
        red, green = (random.choice(images[labels == int(digit)], EACH) for digit in name)
        pixels = np.stack([red, green, np.zeros_like(red)], -1)
        for image in (pixels + random.normal(0, NOISE, pixels.shape)).clip(0, 255):
            yield Record("all", name, FILE.name, image.astype(np.uint8))


def build(suite, setup):
    source = Source(FILE, records, (FILE, Path(__file__)), classes=CLASSES)
    return from_scratch(
        suite, setup, source, size=8, recipes={"quick": RECIPE}, forget=CLASSES[3:6], plan=PLAN
    )


HUNDRED = Suite("hundred", "100 two-digit numbers in noise", build)
