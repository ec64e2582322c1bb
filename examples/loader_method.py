"""A training function written for plain DataLoaders, and the five lines that make it a method."""

import copy

import torch
import torch.nn.functional as F
from torch.utils.data import ConcatDataset, DataLoader


def relabel_and_train(model, forget_loader, retain_loader, device, epochs=4):
    """Train on both sets, with each forgotten image labelled as a retained image is."""
    forget, retain = copy.deepcopy(forget_loader.dataset), retain_loader.dataset
    forget.targets = retain.targets[torch.randint(len(retain), (len(forget),))]
    loader = DataLoader(ConcatDataset([forget, retain]), retain_loader.batch_size, shuffle=True)
    optimizer = torch.optim.SGD(model.train().parameters(), 0.1, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * len(loader))
    for _ in range(epochs):
        for x, y in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(x.to(device)), y.to(device)).backward()
            optimizer.step()
            schedule.step()


class Published:
    def unlearn(self, model, request):
        loaders = request.forget.loader(64), request.retain.loader(64, augment=True)
        relabel_and_train(model, *loaders, request.device)
        return model
