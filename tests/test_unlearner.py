"""The data that a method is given."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT
from torch.utils.data import DataLoader, Subset

from unlearnbench import Split, evaluate
from unlearnbench.unlearner import SplitSource


def numbers(count):
    """A split in which each input is its own row number, and the label that number's last digit."""
    rows, generator = torch.arange(count), torch.Generator().manual_seed(0)
    source = SplitSource(
        lambda some, augment: some[:, None].float(),
        None,
        rows % 10,
        rows < 3,
        torch.device("cpu"),
        generator,
    )
    return Split(source, rows)


@given(st.integers(1, 50), st.integers(1, 20), st.floats(0.1, 3))
def test_batches_take_as_many_steps_as_announced_and_repeat_no_image_in_an_epoch(
    count, size, epochs
):
    split = numbers(count)
    batches = [x[:, 0].tolist() for x, _ in split.batches(size, epochs=epochs)]
    assert len(batches) == split.steps(size, epochs)
    assert max(map(len, batches)) <= size
    first = [row for batch in batches[: split.steps(size)] for row in batch]
    assert len(set(first)) == len(first)
    assert epochs < 1 or len(first) == count


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 1, "persistent_workers": True}, {"drop_last": True}]
)
def test_a_loader_is_a_real_one(options):
    loader = numbers(25)[5:].loader(8, **options)
    assert type(loader) is DataLoader
    assert (len(loader.dataset), loader.batch_size) == (20, 8)
    first, second = (list(loader) for _ in range(2))
    assert len(first) == len(loader) == (2 if options.get("drop_last") else 3)
    x, y = map(torch.cat, zip(*first, strict=True))
    assert torch.equal(x[:, 0].long() % 10, y) and len(x.unique()) == len(x) and x.min() >= 5
    assert not torch.equal(first[0][0], second[0][0])


def test_its_dataset_works_in_other_loaders():
    dataset = numbers(25).loader(8).dataset
    assert (dataset[-1][0].tolist(), dataset[-1][1]) == ([24], 4)
    dataset.targets = [7] * 25
    ((x, y),) = DataLoader(Subset(dataset, [3, 11]), 2)
    assert (x.tolist(), y.tolist()) == ([[3], [11]], [7, 7])


def test_its_dataset_reaches_workers_that_are_not_forked():
    dataset = numbers(5).loader(8).dataset
    dataset.targets = [7] * 5
    ((x, y),) = DataLoader(dataset, 5, num_workers=1, multiprocessing_context="spawn")
    assert (x[:, 0].tolist(), y.tolist()) == ([0, 1, 2, 3, 4], [7] * 5)


def test_parts_say_which_images_are_forgotten():
    for part in numbers(9).parts(4):
        assert torch.equal(part.forgotten(), part.inputs()[:, 0] < 3)


def test_a_function_written_for_loaders_runs_as_a_method():
    card = evaluate(f"{ROOT}/examples/loader_method.py:Published", "digits")
    assert card.metrics["fa"] == 0 and card.metrics["ra"] > 95
