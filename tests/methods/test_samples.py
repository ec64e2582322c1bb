"""The methods that forget images and subjects."""

import copy
from dataclasses import dataclass

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from unlearnbench import KINDS, Classifier, ForgetRequest, Split
from unlearnbench.evaluation.support import supported_kinds
from unlearnbench.jobs.registry import find_method
from unlearnbench.methods.finetune import Finetune
from unlearnbench.methods.random_label import relabel
from unlearnbench.unlearner import SplitSource

SETTINGS = {
    "finetune": {"lr": 0.5, "weight_decay": 0.01, "epochs": 30},
    "l1-sparse": {"lr": 0.5, "gamma": 0.003, "epochs": 30},
    "neggrad-plus": {"lr": 0.5, "beta": 0.6, "epochs": 10},
    "random-label": {"lr": 0.1, "epochs": 20},
    "salun": {"lr": 0.1, "epochs": 20},
    "scrub": {"lr": 1, "epochs": 12, "max_epochs": 12},
    "ssd": {"alpha": 2, "dampening": 0.5},
    "bad-teacher": {"lr": 0.03, "epochs": 20, "retain_share": 1},
    "excise": {"lr": 0.5, "weight_decay": 0.01, "epochs": 60},
}


@pytest.fixture
def memorised():
    """A head that knows 120 one-hot images by heart, and a request to forget every fifth."""
    x, labels, rows = 3 * torch.eye(120), torch.arange(120) % 4, torch.arange(120)
    torch.manual_seed(0)
    model = Classifier(nn.Dropout(0.1), nn.Linear(120, 4)).eval()
    model.head.weight.data = F.one_hot(labels).T.float().contiguous()
    device, generator = torch.device("cpu"), torch.Generator().manual_seed(0)
    source = SplitSource(
        lambda r, _: x[r], lambda r: x[r], labels, rows % 5 == 0, device, generator
    )
    every = Split(source, rows)
    forget, retain = every[every.forgotten()], every[~every.forgotten()]
    classes = [], [0, 1, 2, 3]
    return model, ForgetRequest(*classes, forget, retain, every, device, generator, None, "images")


def loss(model, split):
    return F.cross_entropy(model.eval()(split.inputs()), split.labels()).item()


@pytest.mark.parametrize("name", SETTINGS)
def test_the_forgotten_images_lose_more_than_the_retained(name, memorised):
    (model, request), method = memorised, find_method(name).load()(**SETTINGS[name])
    assert supported_kinds(method) == KINDS
    after = method.unlearn(copy.deepcopy(model), request)
    assert loss(after, request.forget) > 1.5 * loss(model, request.forget)
    assert loss(after, request.forget) > 1.5 * loss(after, request.retain)


def test_a_random_label_is_any_class_but_the_true_one(memorised):
    request = memorised[1]
    drawn = torch.stack([relabel(request.forget, request) for _ in range(50)])
    for label, labels in zip(request.forget.labels().tolist(), drawn.T.tolist(), strict=True):
        assert set(labels) == {0, 1, 2, 3} - {label}
    assert torch.equal(relabel(request.retain, request), request.retain.labels())


def test_a_subclass_inherits_supports_only_while_it_overrides_no_function():
    @dataclass(frozen=True)
    class Slower(Finetune):
        lr: float = 0.001

    class ForClasses(Finetune):
        def losses(self, model, request):
            yield model.head.weight[request.forget_classes].norm()

    class ForAll(ForClasses):
        supports = KINDS

    assert supported_kinds(Slower()) == supported_kinds(ForAll()) == KINDS
    assert supported_kinds(ForClasses()) == supported_kinds(object()) == ("classes",)
