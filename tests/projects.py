"""A user's project in the working folder, small enough to make in a fraction of a second."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

from unlearnbench import define_suite
from unlearnbench.tasks.suite import TaskOptions

CLASSES = ["ant", "bee", "cow", "dog"]


class Net(nn.Module):
    def __init__(self, classes=4, channels=3, bias=True):
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(channels, 4, 3, 2), nn.BatchNorm2d(4), nn.ReLU()),
            *(nn.Conv2d(4, 6, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(3)),
        )
        self.fc = nn.Linear(54, classes, bias)

    def forward(self, x):
        return self.fc(self.features(x).flatten(1))


def drawn(each=20, classes=4, shape=(8, 8, 3), seed=0):
    """Return noisy images of one pattern for each class, and their labels."""
    patterns = np.random.default_rng(0).uniform(40, 215, (classes, *shape))
    labels = np.arange(classes * each) % classes
    noise = np.random.default_rng(seed + 1).normal(0, 15, (len(labels), *shape))
    return (patterns[labels] + noise).clip(0, 255).astype(np.uint8), labels


def write_folders(folder, images, labels, names=CLASSES):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        Path(folder, names[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.squeeze()).save(Path(folder, names[label], f"{number}.png"))


def scaled(images):
    return torch.tensor(images).permute(0, 3, 1, 2).contiguous() / 127.5 - 1


def fitted(net, inputs, labels, steps=40):
    optimizer = torch.optim.Adam(net.train().parameters(), 0.03)
    for _ in range(steps):
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(inputs), torch.as_tensor(labels)).backward()
        optimizer.step()
    return net.eval()


def suite_of(content=None, **keys):
    """Define a suite on `drawn()`. `content` is saved as its checkpoint, and None drops a key."""
    if content is not None:
        torch.save(content, "before.pt")
    usual = {"images": drawn(), "classes": CLASSES, "forget": "ant", "architecture": Net}
    usual |= {"checkpoint": "before.pt", "size": 8, "mean": 0.5, "std": 0.5}
    return define_suite("own", **{k: v for k, v in (usual | keys).items() if v is not None})


def task_of(content=None, **keys):
    suite = suite_of(content, **keys)
    return suite.build(suite, TaskOptions(device="cpu"))
