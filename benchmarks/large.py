"""`score` on large inputs, in plain passes: `python benchmarks/large.py [ROW...]`.

A plain pass reads every image with a torchvision DataLoader and runs the model on it. Both sides
are CPU seconds on one thread. `score` is a new process, so its imports count. The images are
generated, and a tenth of them are in the wrong folder, so that the original makes mistakes.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from time import process_time

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, models, transforms
from usage import usage


@dataclass
class Work:
    net: str  # a function in this file
    images: int
    classes: int
    file: tuple[int, int]  # width and height
    size: int
    references: int = 0


ROWS = {
    "photos": Work("resnet", 800, 10, (500, 375), 224),
    "references": Work("resnet", 800, 10, (500, 375), 224, references=2),
    "vit": Work("vit", 800, 10, (500, 375), 224),
    "small": Work("convnet", 100_000, 10, (32, 32), 32),
    "classes-1000": Work("convnet", 10_000, 1000, (32, 32), 32),
    "classes-10000": Work("convnet", 100_000, 10_000, (32, 32), 32),
}


def resnet():
    return models.resnet18()


def vit():
    import timm

    return timm.create_model("vit_tiny_patch16_224")


def convnet():
    def layer(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU()

    body = *layer(3, 32), *layer(32, 64), *layer(64, 64), nn.Flatten()
    return nn.Sequential(*body, nn.Linear(1024, 128), nn.Linear(128, 10))


def draw(folder, work):
    """Each class is a pattern of 4x4 colours, with finer noise on it."""
    random = np.random.default_rng(0)
    patterns = random.integers(40, 216, (work.classes, 4, 4, 3)).repeat(8, 1).repeat(8, 2)
    for number in range(work.images):
        label = number % work.classes
        shown = random.integers(work.classes) if random.random() < 0.1 else label
        pixels = patterns[shown] + random.integers(-40, 40, (32, 32, 3))
        image = Image.fromarray(pixels.astype(np.uint8)).resize(work.file)
        (place := folder / f"{label:05d}").mkdir(parents=True, exist_ok=True)
        image.save(place / f"{number}.jpg", quality=90)


@torch.no_grad()
def plain_pass(net, folder, work):
    """Return its seconds, and what the net's head was given."""
    head, features, start = list(net.modules())[-1], [], process_time()
    head.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0].clone()))
    steps = [transforms.Resize(work.size), transforms.CenterCrop(work.size), transforms.ToTensor()]
    data = datasets.ImageFolder(
        folder, transforms.Compose([*steps, transforms.Normalize(0.5, 0.5)])
    )
    for inputs, _ in DataLoader(data, 32):
        net(inputs).argmax(1)
    return process_time() - start, torch.cat(features), torch.tensor(data.targets)


def prepare(folder, work):
    """Write the images and the checkpoints, and return the seconds of a plain pass."""
    torch.manual_seed(0)
    draw(folder / "images", work)
    net = globals()[work.net]().eval()
    name, head = list(net.named_modules())[-1]
    net.set_submodule(name, nn.Linear(head.in_features, work.classes))
    seconds, features, labels = plain_pass(net, folder / "images", work)
    # The head picks the nearest class mean.
    sums = torch.zeros(work.classes, features.shape[1]).index_add(0, labels, features)
    means, centre = sums / labels.bincount()[:, None], features.mean(0)
    rows = (means - centre) / (means - centre).square().sum(1).mean() * 10
    bias = -(rows * (means + centre)).sum(1) / 2
    before = net.state_dict() | {f"{name}.weight": rows, f"{name}.bias": bias}
    torch.save(before, folder / "before.pt")
    # The others stand for models that were trained further, so no features can be shared.
    for other in "after", *range(work.references):
        moved = {k: v + 1e-4 * torch.randn_like(v) if v.ndim > 1 else v for k, v in before.items()}
        moved[f"{name}.bias"] = bias - 100 * (torch.arange(work.classes) == 0)
        torch.save(moved, folder / f"{other}.pt")
    return seconds


def score(folder, work):
    """Return the CPU seconds and the peak gigabytes of one command."""
    flags = {"before": "before.pt", "architecture": f"{Path(__file__).absolute()}:{work.net}"}
    flags |= {"images": "images", "size": work.size, "mean": 0.5, "std": 0.5, "forget": "00000"}
    if work.references:
        flags["retrained"] = ",".join(f"{number}.pt" for number in range(work.references))
    words = [sys.executable, "-m", "unlearnbench", "score", "after.pt"]
    words += [f"--{name}={value}" for name, value in flags.items()]
    env = os.environ | {"UNLEARNBENCH_CACHE": str(folder / "cache"), "OMP_NUM_THREADS": "1"}
    used = usage(*words, "--device=cpu", cwd=folder, env=env)
    if not list(folder.glob("scorecards/**/*.json")):
        sys.exit("`score` wrote no scorecard")
    return used.cpu_seconds, used.gigabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--keep", type=Path, help="a new folder to leave the files in")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print("| Work | Plain pass | Cold | For each model | Warm | Peak memory | Scorecard |")
    print("|---|---|---|---|---|---|---|")
    for row in arguments.rows:
        with tempfile.TemporaryDirectory() as scratch:
            work, folder = ROWS[row], (arguments.keep or Path(scratch)).absolute() / row
            plain = prepare(folder, work)
            (cold, peak), (warm, _) = score(folder, work), score(folder, work)
            size = max(file.stat().st_size for file in folder.glob("scorecards/**/*.json"))
            ratios = cold / plain, cold / plain / (2 + work.references), warm / plain
            cells = f"{plain:.0f} s", *(f"{ratio:.2f}" for ratio in ratios), f"{peak:.1f} GB"
            print(f"| {row} | {' | '.join(cells)} | {size / 1e6:.2f} MB |", flush=True)


if __name__ == "__main__":
    main()
