"""The methods that forget images and subjects."""

import copy
from dataclasses import dataclass, replace

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from unlearnbench import KINDS, Classifier, ForgetRequest, NotApplicable, Split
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
    "hot-sgd": {"lr": 0.5, "weight_decay": 0.01, "epochs": 60},
    "sfron": {"lr": 0.1, "epochs": 20},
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


def make(name, **settings):
    return find_method(name).load()(**settings)


def test_amun_finds_the_nearest_misclassified_input_and_takes_its_prediction(memorised):
    model, request = memorised
    request = replace(request, forget=request.forget + request.retain[:60])  # more than the pilot
    examples, labels = make("amun").examples(model, request)
    assert len(examples) == len(request.forget)
    assert torch.equal(labels, model(examples).argmax(1))
    distance, source = torch.cdist(examples, request.forget.inputs()).min(1)
    assert (labels != request.forget.labels()[source]).all()
    # The head is linear, so the distance to its nearest boundary is known.
    x, y = request.forget.inputs()[source], request.forget.labels()[source]
    leads = model(x).gather(1, y[:, None]) - model(x)
    slopes = torch.cdist(model.head.weight, model.head.weight)[y]
    least = (leads / slopes).scatter(1, y[:, None], torch.inf).amin(1)
    assert (distance < 1.5 * least).all()


def test_amun_forgets_by_its_examples_and_leaves_out_those_that_it_cannot_find(memorised):
    model, request = memorised
    assert not len(make("amun", doublings=0).examples(model, request)[0])
    plain, full = (
        make("amun", lr=0.5, epochs=40, doublings=n).unlearn(copy.deepcopy(model), request)
        for n in (0, 16)
    )
    assert loss(full, request.forget) > 2 * loss(plain, request.forget)
    assert loss(full, request.forget) > 2 * loss(full, request.retain)


@pytest.fixture
def convolutional(memorised):
    """A net with one convolution, and sets of equal size, so that msg samples nothing."""
    request = memorised[1]
    # The dense layer gives every filter weight a gradient from both sets.
    layers = nn.Linear(120, 120), nn.Unflatten(1, (30, 2, 2)), nn.Conv2d(30, 10, 2), nn.Flatten()
    model = Classifier(nn.Sequential(*layers), nn.Linear(10, 4)).eval()
    return model, replace(request, retain=request.retain[::4])


def filters(model):
    return model.encoder[2].weight


def gradient(model, split):
    error = F.cross_entropy(model(split.inputs()), split.labels())
    return torch.autograd.grad(error, filters(model))[0]


def test_msg_resets_the_weights_on_whose_gradient_the_sets_agree_most(convolutional):
    model, request = convolutional
    gap = (gradient(model, request.retain) - gradient(model, request.forget)).abs()
    after = make("msg", epochs=0, share=0.8).unlearn(copy.deepcopy(model), request)
    reset = filters(after) != filters(model)
    assert reset.sum() == 0.8 * reset.numel()
    assert gap[reset].max() <= gap[~reset].min() + 1e-7


def test_msg_trains_the_other_filter_weights_at_a_tenth_of_the_rate(convolutional):
    model, request = convolutional

    def after(epochs):
        request.generator.manual_seed(0)
        method = make("msg", epochs=epochs, lr=1, weight_decay=0, share=0.8)
        return method.unlearn(copy.deepcopy(model), request)

    start = after(0)
    rates = torch.where(filters(start) != filters(model), 1, 0.1)
    step = filters(start) - filters(after(1))
    assert torch.allclose(step, rates * gradient(start, request.retain), atol=1e-6)


def test_msg_does_not_apply_without_a_convolution(memorised):
    with pytest.raises(NotApplicable, match="convolutions"):
        make("msg").unlearn(*memorised)
