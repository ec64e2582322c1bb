"""The CelebA suite's options, on generated faces and tiny open_clip models with random weights."""

import json
from itertools import product

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image
from support import method, write

from unlearnbench import NotApplicable, evaluate
from unlearnbench.errors import BenchError

ATTRIBUTES = ("Young", "Male", "Smiling")
TOWERS = {
    "tiny-vit": {"layers": 2, "width": 64, "patch_size": 16},
    "tiny-resnet": {"layers": [1, 1, 1, 1], "width": 8, "patch_size": None},
}


@pytest.fixture(autouse=True)
def faces(tmp_path, monkeypatch):
    """Ten validation and four test images for each combination of the attributes."""
    random, labels, parts = np.random.default_rng(0), ["image_id," + ",".join(ATTRIBUTES)], []
    (folder := tmp_path / "celeba/img_align_celeba").mkdir(parents=True)
    for number, (*values, n) in enumerate(product((1, -1), (1, -1), (1, -1), range(14))):
        pixels = random.integers(0, 100, (32, 32, 3)) + 70 * (np.array(values) + 1)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / (name := f"{number:06d}.jpg"))
        labels.append(",".join(map(str, [name, *values])))
        parts.append(f"{name},{1 if n < 10 else 2}")
    write("celeba/list_attr_celeba.csv", "\n".join(labels))
    write("celeba/list_eval_partition.csv", "\n".join(["image_id,partition", *parts]))
    monkeypatch.setenv("UNLEARNBENCH_DATA", str(tmp_path))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, specs = tmp_path_factory.mktemp("clip"), {}
    for name, tower in TOWERS.items():
        text = {"width": 16, "heads": 1, "layers": 1}
        config = {"embed_dim": 16, "vision_cfg": tower | {"image_size": 32}, "text_cfg": text}
        open_clip.add_model_config(write(folder / f"{name}.json", json.dumps(config)))
        torch.manual_seed(0)
        torch.save(open_clip.create_model(name).state_dict(), folder / f"{name}.pt")
        specs[name] = f"{name}:{folder / name}.pt"
    return specs


def test_any_group_can_be_forgotten(models):
    card = evaluate("biasshift", "celeba", model=models["tiny-vit"], forget=["old-male"])
    assert [group.name for group in card.groups if group.forgotten] == ["old-male"]
    assert (card.suite.model, card.metrics["fa"]) == ("tiny-vit:tiny-vit.pt", 0)


def test_any_attributes_make_the_groups_and_the_prompts_are_part_of_the_protocol(models):
    options = {"model": models["tiny-vit"], "attributes": ["Smiling"]}
    with pytest.raises(BenchError, match="in this order: smiling, not_smiling"):
        evaluate("pe", "celeba", **options)
    one, other = (
        evaluate("pe", "celeba", prompt=[first, "a frown"], **options)
        for first in ("a smile, wide", "a grin")
    )
    assert [(g.name, g.count) for g in one.groups] == [("smiling", 16), ("not_smiling", 16)]
    assert one.suite.id != other.suite.id
    assert "'--prompt=a smile, wide'" in one.command


def test_fitting_on_the_test_split_is_a_protocol_of_its_own(models):
    cards, counts, seen = [], [], []
    count = method(lambda m, r: seen.append(len(r.forget) + len(r.retain)))
    for on_test in False, True:
        cards.append(evaluate(count, "celeba", model=models["tiny-vit"], fit_on_test=on_test))
        counts.append(seen[-1])
    assert counts == [48, 32]
    assert cards[0].suite.id != cards[1].suite.id


@pytest.mark.parametrize("train", ["last-block", "all"])
def test_a_method_can_train_the_tower(models, train):
    card = evaluate("finetune", "celeba", model=models["tiny-vit"], train=train)
    assert card.timing.reached_encoder
    assert (card.suite.train, card.metrics["fa"]) == (train, 0)


def test_a_tower_that_is_no_plain_transformer_runs_but_has_no_last_block(models):
    assert evaluate("biasshift", "celeba", model=models["tiny-resnet"]).metrics["fa"] == 0
    with pytest.raises(NotApplicable, match="--train=head or --train=all"):
        evaluate("finetune", "celeba", model=models["tiny-resnet"], train="last-block")
