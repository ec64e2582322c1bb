"""Checkpoints of open_clip models, on tiny towers with random weights."""

import json
from pathlib import Path

import open_clip
import pytest
import torch
from projects import task_of
from support import write

from unlearnbench.errors import BenchError
from unlearnbench.models.clip import Clip

TEXT = {"width": 8, "heads": 1, "layers": 1}
TOWERS = {
    "small-vit": {"layers": 2, "width": 64, "patch_size": 16, "image_size": 32},
    "small-resnet": {"layers": [1, 1, 1, 2], "width": 8, "patch_size": None, "image_size": 32},
}


def clip_task(name, **keys):
    config = {"embed_dim": 8, "vision_cfg": TOWERS[name], "text_cfg": TEXT}
    open_clip.add_model_config(write(f"{name}.json", json.dumps(config)))
    net, unset = open_clip.create_model(name).eval(), dict.fromkeys(["size", "mean", "std"])
    return net, task_of(net.state_dict(), architecture=f"open_clip:{name}", **unset, **keys)


def test_a_compiled_checkpoint_loads_and_equal_weights_are_seen():
    net, task = clip_task("small-vit")
    weights = {f"_orig_mod.{name}": value for name, value in net.state_dict().items()}
    torch.save({"state_dict": weights, "epoch": 1}, "after.pt")
    original, after = task.models.original(0), task.models.load(Path("after.pt"), None)
    assert after.weights == original.weights and after.sha256 != original.sha256
    net.visual.proj.data += 1
    torch.save(net.state_dict(), "other.pt")
    assert task.models.load(Path("other.pt"), None).weights != original.weights


def test_other_prompts_make_another_head():
    net, task = clip_task("small-vit")
    models, prompts = task.models, ["an insect", "a pet"]
    assert torch.equal(models.embed(models.prompts).weight, models.original(0).head().weight)
    expected = net.encode_text(open_clip.tokenize(prompts), normalize=True)
    assert torch.allclose(models.embed(prompts).weight, 10 * expected, atol=1e-4)


def test_a_convolutional_tower_has_a_last_block():
    original, images = clip_task("small-resnet")[1].models.original(0), torch.rand(3, 3, 32, 32)
    trunk, last = original.halves
    assert last.names == ["visual.layer4.1", "visual.attnpool"]
    assert torch.allclose(last(trunk(images)), original.model.encoder(images), atol=1e-4)


def test_a_file_must_say_which_activation_it_was_trained_with():
    Path("w.pt").touch()
    with pytest.raises(BenchError, match="write ViT-B-32:openai for QuickGELU"):
        _ = Clip("ViT-B-32:w.pt").config
    assert Clip("ViT-B-32:openai:w.pt").config["quick_gelu"]
    assert not Clip("ViT-B-32:laion2b_s34b_b79k:w.pt").config["quick_gelu"]
