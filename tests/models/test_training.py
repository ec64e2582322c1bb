"""Training by a recipe: alone, beside other seeds, and replayed on a GPU."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from unlearnbench.data.batches import Augment, Images
from unlearnbench.models import trained
from unlearnbench.models.muon import Muon
from unlearnbench.models.recipe import Recipe
from unlearnbench.models.training import Trainer, in_turns
from unlearnbench.runtime.seeding import isolated

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
RECIPE = Recipe("resnet18", 8, (0.5, 1.0), batch_size=32, lr=0.05, filter_lr=0.05, shift=1)


@pytest.fixture(autouse=True)
def with_graphs(monkeypatch):
    monkeypatch.setenv("UNLEARNBENCH_CUDA_GRAPHS", "1")


def on(device, digits):
    images = Images(digits.task.images.dataset, torch.device(device), Augment(1))
    return images, digits.task.fit[:250]  # which gives batches of two lengths


@pytest.mark.parametrize("device", DEVICES)
def test_references_trained_together_equal_those_trained_alone(digits, device, monkeypatch):
    (images, index), steps, batches = on(device, digits), [], Trainer.batches

    def weights(cache, room):
        monkeypatch.setenv("UNLEARNBENCH_CACHE", cache)
        monkeypatch.setattr(trained, "room_for", lambda *_: room)
        files = (trained.train_once(RECIPE, images, index, s, "", range(3)) for s in range(3))
        return [file.read_bytes() for file in files]

    alone = weights("alone", 1)
    monkeypatch.setattr(Trainer, "batches", lambda t, e: steps.append((t.seed, e)) or batches(t, e))
    assert weights("together", 2) == alone
    assert len(set(alone)) == 3
    assert steps == [(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (2, 1)]


@pytest.mark.gpu
@pytest.mark.parametrize("filter_lr", [None, 0.05])
def test_replayed_steps_give_the_weights_of_ordinary_ones(digits, filter_lr):
    recipe = replace(RECIPE, filter_lr=filter_lr)
    replayed, ordinary = (Trainer(recipe, *on("cuda", digits), 0) for _ in range(2))
    with isolated(0):
        for epoch in 0, 1, 0:
            sum(in_turns({replayed: replayed.epoch(epoch)}))
            for batch in ordinary.batches(epoch):
                ordinary.step(*batch)
    torch.cuda.synchronize()
    assert len(replayed.replayed.graphs) == 4
    expected = ordinary.model.state_dict()
    torch.testing.assert_close(replayed.model.state_dict(), expected, rtol=0, atol=0)


@given(st.lists(st.sampled_from([(4, 2, 3, 3), (8, 3, 1, 1), (5,), (2, 3)]), min_size=2))
def test_muon_moves_each_parameter_as_it_would_alone(shapes):
    with isolated(0):
        together = [torch.randn(shape) for shape in shapes]
        alone = [p.clone() for p in together]
        groups = [together, *([p] for p in alone)]
        optimizers = [Muon(group, 0.1, 0.2, 0.01, keep_lengths=True) for group in groups]
        for _ in range(2):
            for one, other in zip(together, alone, strict=True):
                one.grad = other.grad = torch.randn_like(one)
            for optimizer in optimizers:
                optimizer.step()
    torch.testing.assert_close(together, alone, rtol=1e-4, atol=1e-4)
