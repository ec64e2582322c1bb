"""Run docs/unlearning.md as it is written, on pretrained nets and a few hundred photographs."""

import io
import re
import shlex
from pathlib import Path

import pyarrow.parquet
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from support import ROOT, cli, write
from torchvision import datasets
from torchvision import transforms as T

from unlearnbench import anneal, descend, load_scorecards

pytestmark = pytest.mark.real_data

PAGE = (ROOT / "docs/unlearning.md").read_text()
CLASSES = {3: "cat", 8: "ship", 9: "truck"}
SPLITS = ["train"] * 64 + ["val"] * 60 + ["test"] * 40


def blocks(heading):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return dict(re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL))


@pytest.fixture(autouse=True)
def photos(real_data):
    files = sorted((real_data / "cifar10").glob("test*.parquet"))
    if not files:
        pytest.skip("needs CIFAR-10 as Parquet")
    rows = pyarrow.parquet.read_table(files[0]).slice(0, 3000).to_pylist()
    for label, name in CLASSES.items():
        images = (row["img"]["bytes"] for row in rows if row["label"] == label)
        for number, (split, image) in enumerate(zip(SPLITS, images, strict=False)):
            (folder := Path("photos", split, name)).mkdir(parents=True, exist_ok=True)
            Image.open(io.BytesIO(image)).save(folder / f"{number}.png")


def downloaded(load):
    torch.manual_seed(0)
    try:
        return load()
    except OSError as error:
        pytest.skip(f"needs the Hugging Face hub: {error}")


def fine_tune(model, logits, transform, lr):
    loader = torch.utils.data.DataLoader(datasets.ImageFolder("photos/train", transform), 32, True)
    optimizer = torch.optim.Adam(model.train().parameters(), lr, fused=True)
    losses = (F.cross_entropy(logits(x), y) for _ in range(5) for x, y in loader)
    descend(optimizer, losses, schedule=anneal(optimizer, 5 * len(loader)))


def follow(heading):
    """Write the section's suite, run its command and its code, and return the code's variables."""
    page, variables = blocks(heading), {}
    lines = page["toml"].splitlines()
    assert len(lines) <= 10
    write(lines[0].removeprefix("# "), page["toml"])
    cli(*shlex.split(page["sh"])[1:])
    exec(page["python"], variables)
    (card,) = load_scorecards("scorecards")
    assert card.references.original["fa"] > 50
    return variables, (card.metrics["fa"], card.metrics["ra"])


def test_a_timm_resnet():
    import timm

    model = downloaded(lambda: timm.create_model("resnet18.a1_in1k", True, num_classes=3))
    normalize = T.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    fine_tune(model, model, T.Compose([T.ToTensor(), normalize]), 1e-3)
    torch.save(model.state_dict(), "before.pt")
    found, scores = follow("A timm ResNet")
    assert (float(found["fa"]), float(found["ra"])) == pytest.approx(scores)


def test_a_transformers_vit():
    transformers = pytest.importorskip("transformers")
    small = {"num_hidden_layers": 3, "image_size": 32, "ignore_mismatched_sizes": True}
    small["id2label"] = dict(enumerate(CLASSES.values()))
    kind, name = transformers.ViTForImageClassification, "google/vit-base-patch16-224"
    model = downloaded(lambda: kind.from_pretrained(name, **small))
    fine_tune(
        model, lambda x: model(x).logits, T.Compose([T.ToTensor(), T.Normalize(0.5, 0.5)]), 1e-4
    )
    model.save_pretrained("vit")
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained("vit")
    found, scores = follow("A `transformers` ViT")
    images, labels = zip(*datasets.ImageFolder("photos/test"), strict=True)
    with torch.no_grad():
        logits = found["model"](**found["processor"](list(images), return_tensors="pt")).logits
    right = 100 * (logits.argmax(1) == torch.tensor(labels)).view(3, -1).float().mean(1)
    assert (float(right[0]), float(right[1:].mean())) == pytest.approx(scores)
