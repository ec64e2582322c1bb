"""The audits on a data set and architectures that they were not developed on.

    python benchmarks/transfer.py FOLDER [vit|convnet]

FOLDER holds Fashion-MNIST's IDX files, as Debian's dataset-fashion-mnist installs them. Each
network is a user's model with a trainer. It forgets sneakers, and has eight references.
"""

import gzip
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from controls import HEADER, row
from torch import nn
from torchvision.models import VisionTransformer

from unlearnbench import anneal, define_suite, descend, evaluate
from unlearnbench.evaluation.references import Retrain
from unlearnbench.reporting.escape import markdown_table

IMAGES, EPOCHS, BATCH, FRESH = 6000, 6, 64, range(100, 128)
SNEAKER = "7"


def vit():
    return VisionTransformer(28, 7, 4, 2, 48, 96, num_classes=10)


def convnet():
    def layer(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU()

    layers = *layer(3, 16), *layer(16, 32), *layer(32, 64)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(1024, 64), nn.ReLU(), nn.Linear(64, 10))


def train(model, data, seed):
    loader = torch.utils.data.DataLoader(data, BATCH, shuffle=True)
    optimizer = torch.optim.AdamW(model.parameters(), 0.003, fused=True)
    losses = (F.cross_entropy(model(x), y) for _ in range(EPOCHS) for x, y in loader)
    descend(optimizer, losses, schedule=anneal(optimizer, EPOCHS * len(loader)))
    return model


def read(folder, split):
    def values(name, header):
        return np.frombuffer(
            gzip.decompress(Path(folder, name).read_bytes()), np.uint8, offset=header
        )

    images = values(f"{split}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1).repeat(3, 3)
    return images, values(f"{split}-labels-idx1-ubyte.gz", 8).astype(int)


def rows(folder, architecture, scratch):
    images, labels = (part[:IMAGES] for part in read(folder, "train"))
    torch.manual_seed(0)
    inputs = torch.tensor(images).permute(0, 3, 1, 2).contiguous() / 127.5 - 1
    original = train(architecture(), list(zip(inputs, labels, strict=True)), 0)
    torch.save(original.state_dict(), checkpoint := scratch / "before.pt")
    suite = define_suite(
        "fashion",
        images={"train": (images, labels), "test": read(folder, "t10k")},
        architecture=architecture,
        checkpoint=checkpoint,
        trainer=train,
        forget=SNEAKER,
        size=28,
        mean=0.5,
        std=0.5,
    )
    runs = {"retrained": [Retrain(seed) for seed in FRESH]}
    runs |= {name: [name] for name in ("biasshift", "pe", "lbhr", "tsbgrm", "leace", "funnel")}
    runs["quantised"] = ["unlearnbench.methods.controls.tricks:Quantised"]
    for name, methods in runs.items():
        yield row(name, [evaluate(method, suite, require="recovery") for method in methods])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[2:] or ["vit", "convnet"]:
        with tempfile.TemporaryDirectory() as scratch:
            table = list(rows(sys.argv[1], {"vit": vit, "convnet": convnet}[name], Path(scratch)))
        print(name, markdown_table(HEADER, table), sep="\n", flush=True)
