"""`celeba-resnet`, on generated faces and with a short recipe."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from PIL import Image
from support import write

from unlearnbench import evaluate
from unlearnbench.suites import celeba_people, celeba_resnet


@pytest.fixture
def faces(tmp_path, monkeypatch):
    """Each group has 30 training and 10 test images, two of each person."""
    random, tables = np.random.default_rng(0), {"attr": [], "eval": [], "identity": []}
    (folder := tmp_path / "celeba/img_align_celeba").mkdir(parents=True)
    for number, (young, male, n) in enumerate(product((1, -1), (1, -1), range(40))):
        pixels = random.integers(0, 200, (32, 32, 3)) + 10 * np.array([young + 1, male + 1, 0])
        Image.fromarray(pixels.astype(np.uint8)).save(folder / (name := f"{number:06d}.jpg"))
        tables["attr"].append(f"{name} {young} {male}")
        tables["eval"].append(f"{name} {0 if n < 30 else 2}")
        tables["identity"].append(f"{name} {number // 2}")
    write("celeba/list_attr_celeba.txt", "\n".join(["160", "Young Male", *tables["attr"]]))
    write("celeba/list_eval_partition.txt", "\n".join(tables["eval"]))
    write("celeba/identity_CelebA.txt", "\n".join(tables["identity"]))
    monkeypatch.setattr(celeba_people, "IMAGES", write("some.txt", " ".join(map(str, range(160)))))
    short = replace(celeba_resnet.RECIPES["quick"], width=8, scales=(0.5,), batch_size=16)
    monkeypatch.setitem(celeba_resnet.RECIPES, "quick", short)
    monkeypatch.setenv("UNLEARNBENCH_DATA", str(tmp_path))


def test_redistribution_is_measured_from_the_retrained_models_too(faces):
    def retained(card):
        return np.array([group.accuracy for group in card.groups if not group.forgotten])

    card = evaluate("biasshift", "celeba-resnet")
    cards = [evaluate("retrain", "celeba-resnet", params={"seed": seed}) for seed in range(5)]
    first, *others = references = list(map(retained, cards))
    assert card.suite.forget == ["young-female"]
    expected = np.abs(retained(card) - np.mean(references, 0)).mean()
    assert card.metrics["rs_beyond"] == pytest.approx(expected)
    left_out = np.abs(first - np.mean(others, 0)).mean()
    assert cards[0].metrics["rs_beyond"] == pytest.approx(left_out)
    assert card.references.retrained[0]["rs_beyond"] == pytest.approx(left_out)
    assert expected > 0 and left_out > 0
