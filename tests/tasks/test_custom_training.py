"""A user's trainer, the augmentation of their data, and an original that is misread."""

import os
import pickle
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from projects import CLASSES, Net, drawn, fitted, scaled, suite_of, task_of, write_folders
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from support import write
from torch import nn
from torch.utils.data import DataLoader

from unlearnbench.data.batches import Augment
from unlearnbench.errors import BenchError
from unlearnbench.tasks.class_order import better_order
from unlearnbench.tasks.misread import refuse_misread
from unlearnbench.tasks.suite import TaskOptions

SPLITS = {"train": drawn(10), "test": drawn(10, seed=1)}
TRAINER = """
import torch
from projects import fitted

def train(model, data, seed):
    inputs, labels = next(iter(torch.utils.data.DataLoader(data, 1000)))
    torch.save((model.state_dict(), inputs, labels), f"given-{seed}.pt")
    return torch.nn.DataParallel(fitted(model, inputs, labels, 20))
"""


@pytest.fixture(scope="module")
def trained():
    torch.manual_seed(0)
    return fitted(Net(), scaled(SPLITS["train"][0]), SPLITS["train"][1]).state_dict()


def test_the_trainer_gets_a_fresh_net_and_all_retained_training_images(trained, cold_cache):
    write("mine.py", TRAINER)
    task = task_of(trained, images=SPLITS, trainer="mine.py:train", architecture=lambda: Net(9))
    assert task.models.reference_seeds == tuple(range(8))
    assert not list(Path().glob("given-*"))
    references = [task.models.retrained(seed) for seed in (0, 1)]
    (first, inputs, labels), (second, *_) = (torch.load(f"given-{seed}.pt") for seed in (0, 1))
    assert len({float(state["fc.weight"].sum()) for state in (first, second, trained)}) == 3
    x, y = SPLITS["train"]
    pairs = [
        sorted(zip(b.tolist(), a.sum((1, 2, 3)).tolist(), strict=True))
        for a, b in ((inputs, labels), (scaled(x[y > 0]), y[y > 0]))
    ]
    assert np.allclose(*pairs, atol=1e-3)
    predicted = references[0].model(task.images.take(task.scored)).argmax(1)
    assert torch.equal(
        predicted == task.images.labels[task.scored], ~task.is_forgotten(task.scored)
    )
    splits = {role: set(task.images.dataset.splits[index]) for role, index in task.roles.items()}
    assert splits == {"fit": {"train"}} | {r: {"test"} for r in ("attack", "validation", "test")}


def test_references_are_cached_until_the_code_or_the_data_changes(trained, cold_cache):
    def trains(**keys):
        Path("given-0.pt").unlink(missing_ok=True)
        models = task_of(trained, **{"images": SPLITS, "trainer": "mine.py:train"} | keys).models
        return models.retraining_seconds(), Path("given-0.pt").exists(), models.digest

    write("mine.py", TRAINER)
    seconds, ran, digest = trains()
    assert ran and seconds > 0 and trains() == (seconds, False, digest)
    assert trains(forget="bee")[1] and trains(mean=0.4)[1]
    assert trains(images=SPLITS | {"train": drawn(10, seed=2)})[1]
    write("mine.py", TRAINER.replace("20", "21"))
    _, ran, other = trains()
    assert ran and other != digest


@pytest.mark.filterwarnings("ignore")
def test_the_training_data_of_large_images_works_in_worker_processes(trained):
    def train(model, data, seed):
        expected = torch.stack([data[n][0] for n in range(len(data))])
        for given in data, pickle.loads(pickle.dumps(data)):
            batches = [x for x, _ in DataLoader(given, 7, num_workers=2, timeout=60)]
            assert torch.equal(torch.cat(batches), expected)
        return model

    assert task_of(trained, trainer=train, size=72).models.retrained(0).weights


@pytest.mark.parametrize(
    ("train", "cause"),
    [
        (lambda model, data, seed: None, "is `return model` missing"),
        (lambda model, data, seed: 1 / 0, "the trainer raised ZeroDivisionError(.|\n)*1 / 0"),
        (lambda model, data, seed: nn.Linear(1, 1), "the trainer's model does not fit"),
        (
            lambda m, *_: (m.load_state_dict(torch.load("before.pt")), m)[1],
            "the original's weights",
        ),
    ],
)
def test_a_broken_trainer_is_named(trained, train, cause):
    with pytest.raises(BenchError, match=cause):
        task_of(trained, trainer=train).models.retrained(0)


@pytest.mark.parametrize("file", ["before.pt", "copy.pt", "copy.safetensors"])
def test_a_trainer_that_starts_from_the_original_is_refused(trained, file):
    def train(model, data, seed):
        if file.endswith(".pt"):  # only a part of it, which the file alone gives away
            model.fc.weight.data = torch.load(file)["fc.weight"]
        else:
            model.load_state_dict(load_file(file))
        nn.init.normal_(model.fc.bias)
        return model

    task = task_of(trained, trainer=train)
    Path("copy.pt").write_bytes(Path("before.pt").read_bytes())
    save_file(trained, "copy.safetensors")
    with pytest.raises(BenchError, match=r"original's weights.*must never have seen"):
        task.models.retrained(0)


def test_a_trainer_that_takes_a_part_of_an_original_in_safetensors_is_refused(trained):
    def train(model, data, seed):
        state = load_file("before.safetensors")
        model.load_state_dict({k: v for k, v in state.items() if "fc" not in k}, strict=False)
        return model

    save_file(trained, "before.safetensors")
    task = task_of(checkpoint="before.safetensors", trainer=train)
    with pytest.raises(BenchError, match=r"read the original's weights in .*before\.safetensors"):
        task.models.retrained(0)


def test_new_pretrained_weights_in_safetensors_train_the_references_again(trained):
    def train(model, data, seed):
        with safe_open(filename=Path("start.safetensors"), framework="np") as file:
            model.fc.bias.data = torch.tensor(file.get_tensor("bias"))
        return model

    for value in 1.0, 2.0:
        save_file({"bias": torch.full([4], value)}, "start.safetensors")
        assert task_of(trained, trainer=train).models.retrained(0).head().bias[0] == value


def test_weights_retrained_without_a_class_are_no_references_for_images(trained):
    torch.save(Net().state_dict(), "other.pt")
    write_folders("images", *drawn())
    suite = suite_of(trained, images="images", retrained="other.pt")
    Path("list.txt").write_text("bee/1.png")
    with pytest.raises(BenchError, match="forgetting ant, so they are no references for these"):
        suite.build(suite, TaskOptions(device="cpu", forget_images="list.txt"))


def test_a_trainer_that_saves_over_the_original_loses_nothing(trained):
    task = task_of(
        trained, trainer=lambda net, *_: torch.save(net.state_dict(), "before.pt") or net
    )
    before = Path("before.pt").read_bytes()
    with pytest.raises(BenchError, match=r"wrote over .*before\.pt"):
        task.models.retrained(0)
    assert Path("before.pt").read_bytes() == before


def test_an_edit_to_a_file_that_the_trainer_reads_trains_again(trained):
    calls = []

    def train(model, data, seed):
        calls.append(seed)
        nn.init.constant_(model.fc.bias, float(Path("config.txt").read_text()))
        torch.save(model.state_dict(), "best.pt")  # its own output is no input
        model.load_state_dict(torch.load("best.pt"))
        return model

    def made(bias):
        os.utime(write("config.txt", bias), (0, 0))
        models = task_of(trained, trainer=train).models
        return [float(models.retrained(seed).head().bias.detach()[0]) for seed in (0, 1)]

    assert [made(bias) for bias in "112"] == [[1, 1], [1, 1], [2, 2]]
    assert calls == [0, 1, 0, 1]


def test_a_trainers_settings_are_part_of_the_key(trained):
    def made(settings):
        def train(model, data, seed):
            nn.init.constant_(model.fc.bias, settings["bias"])
            return model

        return task_of(trained, trainer=train).models.retrained(0).head().bias[0]

    assert [made({"bias": bias}) for bias in (1, 2)] == [1, 2]


class Brightness(nn.Module):
    """Tells the classes apart by their mean colour, and normalises its inputs itself."""

    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 4)

    def forward(self, x):
        return self.fc((x.mean((2, 3)) - 0.5) / 0.5)


@pytest.fixture
def plain_colours():
    """A suite's keys for classes of one colour each, and a nearest-mean classifier of them."""
    colours = np.array([[90] * 3, [120] * 3, [150] * 3, [200, 60, 60]])
    labels = np.arange(400) % 4
    images = colours[labels, None, None] + np.random.default_rng(0).integers(-9, 9, (400, 8, 8, 3))
    means = torch.tensor(colours / 127.5 - 1).float()
    torch.save({"fc.weight": 2 * means, "fc.bias": -means.square().sum(1)}, "before.pt")
    return {"images": (images, labels), "architecture": Brightness, "mean": 0, "std": 1}


def accuracy_if_not_refused(task):
    labels = task.images.labels[task.scored]
    predicted = task.models.original(0).model(task.images.take(task.scored)).argmax(1)
    refuse_misread(task, labels, predicted)
    return float((labels == predicted).float().mean())


@pytest.mark.parametrize("given", [None, 0.5])
def test_inputs_that_are_normalised_twice_get_advice_that_works(plain_colours, given):
    with pytest.raises(BenchError, match="normalised wrongly") as error:
        accuracy_if_not_refused(task_of(**plain_colours | {"mean": given, "std": given}))
    mean, std = re.search(r"`mean` to (\S+) and `std` to (\S+),", str(error.value)).groups()
    assert accuracy_if_not_refused(task_of(**plain_colours | {"mean": mean, "std": std})) == 1


@pytest.mark.parametrize("names", [CLASSES, ["tench, Tinca tinca", "b", "c", "d"]])
def test_two_swapped_classes_get_advice_that_works(plain_colours, names):
    images, labels = plain_colours["images"]
    keys = plain_colours | {"images": (images, np.array(names)[labels]), "forget": "1"}
    with pytest.raises(BenchError, match="another order") as error:
        accuracy_if_not_refused(task_of(**keys, classes=[names[n] for n in (0, 1, 3, 2)]))
    advice = str(error.value).partition("set `classes` to ")[2]
    assert accuracy_if_not_refused(task_of(**keys, classes=advice)) == 1


def counted(confusion):
    return Counter({(a, b): confusion[a, b] for a, b in np.argwhere(confusion).tolist()})


def test_a_wrong_order_is_found_though_two_classes_look_alike():
    names = sorted(map(str, range(12)))
    confusion = 20 * np.eye(12, dtype=int)[[8 if name == "9" else int(name) for name in names]]
    confusion[names.index("8"), 8] = 19  # so that "9" would be matched with output 8
    assert better_order(counted(confusion), names) == list(map(str, range(12)))


@pytest.mark.parametrize(
    ("classes", "each", "accuracy"), [(4, 10, 0.5), (300, 5, 0.3), (10, 200, 0.2)]
)
def test_a_weak_model_in_the_right_order_is_not_refused(classes, each, accuracy):
    random, names = np.random.default_rng(0), list(map(str, range(classes)))
    odds = accuracy * np.eye(classes) + (1 - accuracy) * random.dirichlet([0.5] * classes, classes)
    assert not any(better_order(counted(random.multinomial(each, odds)), names) for _ in range(20))


def test_methods_get_the_augmentation_that_the_original_stands_up_to(plain_colours):
    def chosen(task):
        plain, generator = task.images.take(task.fit), torch.Generator().manual_seed(0)
        moved = not torch.equal(task.images.take(task.fit, generator), plain)
        return task.images.augment.chosen, moved

    assert chosen(task_of(**plain_colours)) == (Augment(1, True), True)
    assert chosen(task_of(**plain_colours, shift=3, flip=False)) == (Augment(3, False), True)

    def make():
        return nn.Sequential(nn.Flatten(), nn.Linear(192, 4))

    by_position = fitted(make(), scaled(drawn()[0]), drawn()[1]).state_dict()
    assert chosen(task_of(by_position, architecture=make)) == (Augment(0, False), False)
