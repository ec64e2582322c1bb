"""One command forgets a person from a user's own model, exports it, and gives the verdict."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import ROOT, cli, flat, write

from unlearnbench import load_scorecards
from unlearnbench.system.imports import load

PROJECT = """
import torch
import torch.nn.functional as F
from torch import nn

class Net(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(192, 48), nn.ReLU(), nn.Linear(48, 2))

def train(model, data, seed):
    x, y = next(iter(torch.utils.data.DataLoader(data, len(data))))
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=1e-3)
    for _ in range(60):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
    return model
"""


@pytest.fixture
def project():
    """Noisy pictures of two classes, so that the net memorises. Ann has 150 of the 1,400."""
    random, rows = np.random.default_rng(0), ["file,label,person,split"]
    labels = np.arange(1400) % 2
    pixels = random.normal(0, 5, (2, 8, 8, 3))[labels] + random.normal(128, 40, (1400, 8, 8, 3))
    pixels = pixels.clip(0, 255).astype(np.uint8)
    Path("photos").mkdir()
    for n, image in enumerate(pixels):
        Image.fromarray(image).save(f"photos/{n}.png")
        person, split = "ann" if n < 150 else f"p{n // 10}", "train" if n < 600 else "test"
        rows.append(f"{n}.png,{labels[n]},{person},{split}")
    write("labels.csv", "\n".join(rows))
    write("net.py", PROJECT)
    torch.manual_seed(0)
    inputs = torch.from_numpy(pixels[:600]).permute(0, 3, 1, 2) / 127.5 - 1
    data = list(zip(inputs, labels[:600].tolist(), strict=True))
    torch.save(load("net.py:train")(load("net.py:Net")(), data, 0).state_dict(), "before.pt")
    page = (ROOT / "docs/samples.md").read_text()
    write("people.toml", re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    return re.search(r"    unlearnbench (unlearn .*)", page)[1].split()


def test_the_documented_command_forgets_a_person(project):
    """With fixed settings in place of `auto`, whose search takes longer."""
    method = [
        "--method=finetune",
        "--param=lr=0.1",
        "--param=epochs=60",
        "--param=weight_decay=0.02",
    ]
    out = flat(cli(*(word for word in project if word != "--method=auto"), *method))
    (card,) = load_scorecards("scorecards")
    assert (card.suite.forget, card.conclusion.kind) == (["ann"], "no-leak")
    assert card.verdict in out and card.weights.file == "after.pt"
    load("net.py:Net")().load_state_dict(torch.load("after.pt"), strict=True)
    again = [
        "score",
        "before.pt",
        "--suite=people.toml",
        "--forget-subjects=ann",
        "--scorecards=old",
    ]
    assert "leaks (AUC" in cli(*again, code=1)
