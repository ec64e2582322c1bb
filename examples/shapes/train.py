"""The recipe that trained the original, in the form that the suite key `trainer` calls."""

import prepare
from torch.utils.data import DataLoader


def train(model, data, seed):
    inputs, labels = next(iter(DataLoader(data, len(data))))
    prepare.train(model, inputs, labels, epochs=20)
    return model
