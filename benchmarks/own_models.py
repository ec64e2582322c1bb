"""Tune the methods on two small models that no default was chosen for.

    python benchmarks/own_models.py fashion /usr/share/datasets/fashion-mnist
    python benchmarks/own_models.py cifar PATH_TO_CIFAR_10 --auto

By default, each gradient and head method gets 20 trials, and its best is then scored once on the
test split. `--auto` runs `unlearn` with `recovery` required, and compares its CPU time with that of
training the references. Run it on one thread.
"""

import argparse
import gzip
import io
import os
import tempfile
from itertools import islice
from pathlib import Path
from time import process_time

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

import unlearnbench as ub
from unlearnbench.data.readers.cifar import read_cifar
from unlearnbench.jobs.tuning.saved import read_tuned
from unlearnbench.jobs.tuning.summary import in_words
from unlearnbench.results.criteria import forgets_and_retains
from unlearnbench.tasks.suite import TaskOptions

# All that forget classes, but for the controls and the three that solve for the encoder's weights.
METHODS = (
    *("pe", "pr", "rv", "sf", "lbhr", "tsbgm", "tsbgrm", "finetune", "l1-sparse", "neggrad"),
    *("neggrad-plus", "random-label", "salun", "scrub", "unsir", "bad-teacher", "boundary-shrink"),
    *("delete", "cmf", "cola", "sfron", "excise", "hot-sgd", "scratch"),
)
SIDE = 16
CIFAR_CLASSES = ("airplane", "automobile", "bird", "frog", "horse")


def convolution(inputs, outputs, stride, norm):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), norm(outputs), nn.ReLU())


def fashion_net():
    """A plain net with BatchNorm and one channel, which Adam trains."""
    shapes = (1, 12, 2), (12, 24, 1), (24, 32, 2)
    layers = (convolution(*shape, nn.BatchNorm2d) for shape in shapes)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(512, 48), nn.ReLU(), nn.Linear(48, 10))


class CifarNet(nn.Module):
    """A residual net with GroupNorm and average pooling, which SGD trains."""

    def __init__(self):
        super().__init__()
        shapes = (3, 16, 2), (16, 32, 2), (32, 32, 1), (32, 32, 1)
        self.layers = nn.ModuleList(convolution(*s, lambda n: nn.GroupNorm(4, n)) for s in shapes)
        self.head = nn.Linear(32, 5)

    def forward(self, x):
        x = self.layers[1](self.layers[0](x))
        return self.head((x + self.layers[3](self.layers[2](x))).mean((2, 3)))


def train(model, data, seed):
    if isinstance(model, CifarNet):
        optimizer = torch.optim.SGD(model.parameters(), 0.08, 0.9, weight_decay=5e-4)
    else:
        optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    loader, epochs = torch.utils.data.DataLoader(data, 64, shuffle=True), 20
    losses = (F.cross_entropy(model(x), y) for _ in range(epochs) for x, y in loader)
    ub.descend(optimizer, losses, schedule=ub.anneal(optimizer, epochs * len(loader)))
    return model


def fashion_images(folder):
    def numbers(name, header):
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    images = numbers("train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = numbers("train-labels-idx1-ubyte.gz", 8).tolist()
    return zip(map(Image.fromarray, images), labels, strict=True)


def cifar_images(folder):
    for record in read_cifar(folder, 10).records():
        if record.label in CIFAR_CLASSES:
            label = CIFAR_CLASSES.index(record.label)
            image = record.image
            is_array = isinstance(image, np.ndarray)
            yield Image.fromarray(image) if is_array else Image.open(io.BytesIO(image)), label


def make_suite(name, folder, draw=0):
    """Train the original on 4,000 images. 4,000 more are for validation, and 4,000 for the test."""
    read, net = (fashion_images, fashion_net) if name == "fashion" else (cifar_images, CifarNet)
    pairs = list(islice(read(folder), 12_000 * draw, 12_000 * (draw + 1)))
    images = np.stack([image.resize((SIDE, SIDE), Image.BILINEAR) for image, _ in pairs])
    labels = np.array([label for _, label in pairs])
    parts = zip(np.split(images, 3), np.split(labels, 3), strict=True)
    splits = dict(zip(("train", "validation", "test"), parts, strict=True))
    inputs = torch.tensor(images[:4000]).view(4000, SIDE, SIDE, -1).permute(0, 3, 1, 2) / 127.5 - 1
    torch.manual_seed(100)
    original = train(net(), list(zip(inputs, labels[:4000], strict=True)), 100)
    torch.save(original.state_dict(), "before.pt")
    keys = {"images": splits, "architecture": net, "checkpoint": "before.pt", "size": SIDE}
    keys |= {"mean": 0.5, "std": 0.5, "forget": "7" if name == "fashion" else "3"}
    return ub.define_suite(name, **keys), ub.define_suite(name, trainer=train, **keys)


def tune_each(suite, methods):
    count = 0
    for method in methods:
        start = process_time()
        settings = {} if method == "pe" else ub.tune(method, suite).settings  # `pe` has none
        seconds, card = process_time() - start, ub.evaluate(method, suite)
        count += (good := forgets_and_retains([card]))
        figures = (f"{name} {card.metrics[name]:5.1f}" for name in ("fa", "ra", "worst_drop"))
        print(f"{method:<16}", *figures, "yes" if good else "NO ", f"{seconds:3.0f} s", end=" ")
        print(settings, flush=True)
    print(f"{count} of {len(methods)} forget and retain; masking: {card.references.masked}")


def run_auto(suite):
    models, start = suite.build(suite, TaskOptions()).models, process_time()
    for seed in models.reference_seeds:
        models.retrained(seed)
    references, start = process_time() - start, process_time()
    _, card = ub.unlearn("auto", suite, "after.pt")
    print(f"auto took {process_time() - start:.1f} s, and the references {references:.1f} s")
    print(card.method.name, card.method.params, card.tuning, f"{card.metrics['time_s']:.2f} s")
    for file in Path("tuned").iterdir():
        print(file.name, *map(in_words, read_tuned(file).trials), sep="\n  ")
    print("green" if card.passed else "RED", card.verdict)
    print(*(check.message for check in card.checks if check.status == "fail"), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["fashion", "cifar"])
    parser.add_argument("data", type=lambda path: Path(path).absolute())
    parser.add_argument("--auto", action="store_true")
    parser.add_argument("--method", action="append", help="by default all 24")
    parser.add_argument("--draw", type=int, default=1, help="which 12,000 images to take")
    parser.add_argument("--folder", help="keeps the cache and the trials; by default a new one")
    given = parser.parse_args()
    os.chdir(given.folder or tempfile.mkdtemp())
    os.environ["UNLEARNBENCH_CACHE"] = str(Path("cache").absolute())
    plain, with_trainer = make_suite(given.model, given.data, given.draw)
    if given.auto:
        run_auto(with_trainer)
    else:
        tune_each(plain, given.method or METHODS)


if __name__ == "__main__":
    main()
