"""The CelebA suite's options, on generated faces and tiny open_clip models with random weights."""

import json
from itertools import permutations, product

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image
from support import failed, method, write

from unlearnbench import evaluate
from unlearnbench.errors import BenchError
from unlearnbench.suites.celeba import OTHER_ATTRIBUTES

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


def test_a_tower_that_is_no_plain_transformer_runs(models):
    assert evaluate("biasshift", "celeba", model=models["tiny-resnet"]).metrics["fa"] == 0
    card = evaluate("finetune", "celeba", model=models["tiny-resnet"], train="last-block")
    assert (card.metrics["encoder_kept"], card.metrics["plain_weights"]) == (0, 1)


def test_writing_the_prompt_again_undoes_an_edit_of_the_head(models):
    card = evaluate("pe", "celeba", model=models["tiny-vit"], require="recovery")
    metrics, original = card.metrics, card.references.original
    assert metrics["reprompted"] == original["fa"]
    assert metrics["paraphrased"] == original["paraphrased"] is not None
    assert (metrics["encoder_kept"], metrics["attribute_damage"]) == (1, 0)
    assert metrics["relearned"] is None  # with no retrained model, it could decide nothing
    assert "recovery" in failed(card)


def test_a_changed_encoder_is_charged_for_the_other_attributes(models, monkeypatch):
    def negated(model, request):
        model.encoder.last.projection.neg_()

    options = {"model": models["tiny-vit"], "train": "last-block"}
    damages = []
    for prompts in permutations(OTHER_ATTRIBUTES["Smiling"]):
        monkeypatch.setitem(OTHER_ATTRIBUTES, "Smiling", prompts)
        damages.append(evaluate(method(negated), "celeba", **options).metrics["attribute_damage"])
    # Negating turns an AUC of a into 1 - a. That is a loss with one order of the prompts alone.
    assert min(damages) == 0 < max(damages)
