"""Real CIFAR-10, CelebA and OpenAI's CLIP, in small doses."""

import lzma
import shutil
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import cli, failed, python, write

from unlearnbench import evaluate
from unlearnbench.data.decode import decode
from unlearnbench.data.groups import Groups
from unlearnbench.data.readers.celeba import labelled
from unlearnbench.data.readers.file_tree import Tree
from unlearnbench.models.clip import Clip
from unlearnbench.suites import celeba_sample
from unlearnbench.suites.celeba import read

pytestmark = pytest.mark.real_data
GROUPS = Groups(("Young", "Male"))
SPLITS = ("train", "validation", "test")


def test_cifar10_gates_on_the_shipped_weights(real_data, monkeypatch):
    monkeypatch.delattr("unlearnbench.models.trained.train_once")
    card = evaluate("lbhr", "cifar10", split="validation")
    before = card.references.original
    assert 0.3 * before["fa"] + 0.7 * before["ra"] >= 86
    assert card.metrics["ra"] >= before["ra"]
    assert not failed(card)
    assert card.verdict.startswith("hidden")


def test_the_official_label_files(real_data):
    if not (files := list(real_data.glob("celeba-official-labels/*.xz"))):
        pytest.skip("needs the whole label files")
    for file in files:
        Path(file.stem).write_bytes(lzma.decompress(file.read_bytes()))
    counts = Counter(group for _, group, *_ in labelled(Tree(Path()), GROUPS, ("test",)))
    assert [counts[name] for name in GROUPS.names()] == [10_331, 4_783, 1_916, 2_932]


def test_our_clip_is_open_clips_with_quickgelu(real_data):
    import open_clip

    clip, prompts = Clip("ViT-B-32"), ["a photo of a young woman", "a photo of an old man"]
    theirs, _, transform = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
    faces = [decode(one.image, one.name) for one in islice(read(real_data / "celeba").records(), 4)]
    pixels = torch.from_numpy(np.stack([clip.preprocess(face) for face in faces]))
    with torch.no_grad():
        ours = (
            clip.models(prompts, torch.device("cpu"))
            .original(0)
            .model(pixels.permute(0, 3, 1, 2) / 255)
        )
        images = theirs.eval().encode_image(torch.stack(list(map(transform, faces))))
        texts = theirs.encode_text(open_clip.tokenize(prompts))
    assert torch.allclose(ours, 100 * F.normalize(images) @ F.normalize(texts).T, atol=1e-3)


def test_celeba_redistributes_to_old_women_and_a_warm_run_loads_no_clip(real_data, monkeypatch):
    seen, numbers = Counter(), []
    for split, group, name, _ in labelled(Tree(real_data / "celeba"), GROUPS, SPLITS):
        seen[split, group] += 1
        numbers += [name[:6]] * (seen[split, group] <= (12 if split == "test" else 5))
    monkeypatch.setattr(celeba_sample, "SAMPLE", write("numbers.txt", " ".join(numbers)))
    celeba_sample.cut_sample(real_data / "celeba", Path("data/celeba"))
    monkeypatch.setenv("UNLEARNBENCH_DATA", "data")
    card = evaluate("pe", "celeba")
    assert (card.references.original["fa"] > 80, card.metrics["fa"]) == (True, 0)
    assert card.flow["young-female"]["old-female"] > 80
    script = "import sys, unlearnbench as ub; ub.evaluate('pe', 'celeba')"
    script += "; print('open_clip' in sys.modules)"
    assert python("-c", script).split()[0] == "False"
    assert evaluate("finetune", "celeba", train="last-block").timing.reached_encoder
    cli("report", "--suite=celeba", "--method=pe", "--faces")
    assert list(Path("report").glob("*-patches.png"))


def test_the_clip_example(shapes):
    for file in (shapes / "data/images/test").glob("*/3[2-6]?.png"):
        (folder := Path("data/images", file.parent.name)).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
    card = evaluate("pe", shutil.copy(shapes / "clip.toml", "clip.toml"))
    assert (card.suite.model, card.suite.train, card.metrics["fa"]) == ("ViT-B-32", "head", 0)
    assert card.references.original["ra"] > 40
