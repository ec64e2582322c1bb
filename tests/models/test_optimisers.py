"""The exported optimisers take what PyTorch's take, and step as they do."""

import copy
import pickle
from functools import partial

import pytest
import torch
from torch import nn

from unlearnbench import Muon, adam, anneal, sgd

MUON = partial(Muon, filter_lr=0.1, decay=0.01, keep_lengths=True)
FORMS = [
    lambda net: net.parameters(),
    lambda net: net.named_parameters(),
    lambda net: [{"params": layer.named_parameters()} for layer in (net[0], net[2])],
]


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(2, 2))


def trained(net, optimizer):
    def closure():
        optimizer.zero_grad()
        (loss := net(torch.arange(1.0, 10).view(1, 1, 3, 3)).square().sum()).backward()
        return loss

    assert all(optimizer.step(closure) > 0 for _ in range(3))
    return nn.utils.parameters_to_vector(net.parameters())


@pytest.mark.parametrize("make", [sgd, adam, MUON])
def test_every_form_of_parameters_and_every_copy_takes_the_same_steps(make):
    expected = trained(net := network(), make(list(net.parameters()), 0.01))
    assert (expected != nn.utils.parameters_to_vector(network().parameters())).all()
    for form in FORMS:
        net = network()
        assert torch.equal(trained(net, make(form(net), 0.01)), expected)
    for clone in copy.deepcopy, lambda pair: pickle.loads(pickle.dumps(pair)):
        pair = (net := network()), make(net.parameters(), 0.01)
        assert torch.equal(trained(*clone(pair)), expected)
    optimizer = make((net := network())[2].parameters(), 0.01)
    optimizer.add_param_group({"params": net[0].parameters()})
    assert torch.equal(trained(net, optimizer), expected)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(sgd, partial(torch.optim.SGD, momentum=0.9, weight_decay=5e-4)), (adam, torch.optim.Adam)],
)
def test_they_step_as_pytorchs_do(ours, theirs):
    weights = [trained(net := network(), make(net.parameters(), 0.01)) for make in (ours, theirs)]
    assert torch.allclose(*weights, atol=1e-6)


def test_the_rate_rises_and_falls_to_zero():
    optimizer, rates = sgd(network().parameters(), 1), []
    schedule = anneal(optimizer, 4, warm_up=0.5)
    for _ in range(6):
        rates += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    pickle.loads(pickle.dumps(schedule)).load_state_dict(schedule.state_dict())
    assert rates == [0.25, 0.75, 0.75, 0.25, 0, 0]
    with pytest.raises(ValueError, match="a share of the steps"):
        anneal(optimizer, 100, warm_up=10)
