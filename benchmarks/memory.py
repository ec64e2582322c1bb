"""Peak memory of a cold run as the data grows: `python benchmarks/memory.py`.

The images are generated 178x218 JPEG files, as CelebA's are. The encoder is a stand-in that
takes them at 224x224 and gives 512 features, as CLIP does.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from speed import wall
from torch import nn

SIZES = [(6_640, 4), (66_400, 4), (20_000, 1000), (60_000, 1000)]  # images and classes


class StandIn(nn.Sequential):
    def __init__(self):
        super().__init__(nn.AvgPool2d(56), nn.Flatten(), nn.Linear(48, 512), nn.Linear(512, 4))


def prepare(folder, count, classes):
    """Each class is a pattern of 4x4 colours, and the head's rows are the patterns' features."""
    random, net = np.random.default_rng(0), StandIn().requires_grad_(False)
    patterns = random.choice([60, 180], (classes, 4, 4, 3))
    for number in range(count):
        pixels = patterns[number % classes] + random.integers(0, 20, (4, 4, 3))
        (place := folder / "images" / f"{number % classes:04d}").mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(pixels.astype(np.uint8)).resize(
            (178, 218), Image.Resampling.NEAREST
        )
        image.save(place / f"{number}.jpg")
    rows = net[2](torch.tensor(patterns / 127.5 - 1).float().permute(0, 3, 1, 2).flatten(1))
    torch.save(
        net.state_dict() | {"3.weight": rows, "3.bias": torch.zeros(classes)}, folder / "w.pt"
    )
    keys = f"architecture = '{Path(__file__).absolute()}:StandIn'\ncheckpoint = 'w.pt'\n"
    keys += "images = 'images'\nforget = '0'\nsize = 224\nmean = 0.5\nstd = 0.5"
    (folder / "suite.toml").write_text(keys)


if __name__ == "__main__":
    print("| Images | Classes | Peak memory |\n|---|---|---|")
    for count, classes in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            prepare(Path(folder), count, classes)
            os.environ["UNLEARNBENCH_CACHE"] = f"{folder}/cache"
            script = "import sys, unlearnbench as ub\n"
            script += "ub.evaluate('lbhr', sys.argv[1] + '/suite.toml', scorecards=sys.argv[1])"
            seconds, peak = wall(sys.executable, "-c", script, folder, rounds=1)
            print(f"| {count:,} | {classes:,} | {peak:.2f} GB ({seconds:.0f} s) |", flush=True)
