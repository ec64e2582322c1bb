"""The stock loops that speed.py measures against.

Each has a Dataset with per-image torchvision transforms, a DataLoader at its best worker count,
PyTorch's default optimiser and float32, and the same network and batch size as ours.
"""

import io
import os
from itertools import islice
from time import perf_counter

import torch
import torch.nn.functional as F
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from unlearnbench.runtime.device import synchronize

AUGMENT = transforms.Compose(
    [transforms.RandomCrop(32, padding=2), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
)
WORKERS = [count for count in (0, 1, 2, 4, 8, 16) if count <= (os.cpu_count() or 1)]


class Pictures(Dataset):
    """Images as pixel arrays, as torchvision's CIFAR10 holds them, or as files' bytes."""

    def __init__(self, images, labels, transform):
        self.images, self.labels, self.transform = images, labels, transform

    def __len__(self):
        return len(self.images)

    def __getitem__(self, row):
        image = self.images[row]
        picture = (
            Image.open(io.BytesIO(image)) if isinstance(image, bytes) else Image.fromarray(image)
        )
        return self.transform(picture), int(self.labels[row])


def images_per_second(dataset, step, size, batches, device):
    """At the best worker count, and not counting the first batch."""
    rates = []
    for workers in WORKERS:
        loader = DataLoader(
            dataset, size, True, num_workers=workers, pin_memory=device.type == "cuda"
        )
        for number, (x, y) in enumerate(islice(loader, batches + 1)):
            step(x.to(device), y.to(device))
            if number == 0:
                synchronize(device)
                start = perf_counter()
        synchronize(device)
        rates.append(size * batches / (perf_counter() - start))
    return max(rates)


def plain(model):
    """Without our mixed precision and channels-last layout."""
    model.encoder = torch.nn.Sequential(
        transforms.Normalize([0.48] * 3, [0.25] * 3), *model.encoder[1:]
    )
    return model


def training(model, parameters):
    optimizer = torch.optim.SGD(parameters, 0.01, momentum=0.9, weight_decay=5e-4)

    def step(x, y):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()

    return step
