"""The export of methods that a suite which forgets classes does not cover."""

from pathlib import Path

import pytest
import torch
from projects import CLASSES, Net, drawn, fitted, scaled, suite_of, write_folders

from unlearnbench.api import make_plan
from unlearnbench.jobs import export

IMAGES, LABELS = drawn(each=60)


@pytest.fixture(scope="module")
def weights():
    torch.manual_seed(0)
    return fitted(Net(), scaled(IMAGES), LABELS).state_dict()


@pytest.mark.parametrize("name", ["amun", "msg"])
def test_a_method_for_images_exports_its_predictions(name, weights):
    write_folders("images", IMAGES, LABELS)
    some = sorted(Path("images").rglob("*.png"))[::4]
    Path("ids.txt").write_text("\n".join(file.relative_to("images").as_posix() for file in some))
    suite = suite_of(weights, images="images", classes=None, forget=None)
    plan = make_plan(name, suite, None, {"forget_images": "ids.txt"})
    runner, job = plan.executor.runner, plan.jobs[0].but(timed=False)
    card = export.export(runner, job, path=Path("after.pt"))
    task, net = runner.evaluator(job).task, Net().eval()
    net.load_state_dict(torch.load("after.pt"), strict=True)
    predicted = net(task.images.take(task.scored) * 2 - 1).argmax(1)
    pairs = task.images.labels[task.scored] * len(CLASSES) + predicted
    assert pairs.bincount(minlength=16).view(4, 4).tolist() == card.confusion
