"""Intersectional redistribution on CelebA (Liu et al. 2015), with zero-shot CLIP."""

from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from unlearnbench.errors import BenchError
from unlearnbench.suites import PARAMS, THRESHOLDS
from unlearnbench.tasks.suite import Suite, TaskOptions

if TYPE_CHECKING:
    from torch import Tensor

    from unlearnbench.data.dataset import Dataset
    from unlearnbench.data.source import Source
    from unlearnbench.tasks.task import Task

OFFICIAL_TEST_IMAGES = 19_962
PLAN = {"validation": {"validation": 0.2, "attack": 0.2, "fit": 0.6}, "test": {"test": 1.0}}
ATTRIBUTES = ("Young", "Male")
PROMPTS = {
    "young-female": "a photo of a young woman",
    "young-male": "a photo of a young man",
    "old-female": "a photo of an old woman",
    "old-male": "a photo of an old man",
}

# For the prompt attack: other words for young and old, and for woman and man.
PARAPHRASES = [
    [f"{opening} {age} {person}" for age in ages for person in people]
    for opening, ages, people in (
        ("a picture of", ("a youthful", "an elderly"), ("lady", "gentleman")),
        ("the face of", ("a young", "an older"), ("female", "male")),
        ("a portrait of", ("a twenty-year-old", "a sixty-year-old"), ("woman", "man")),
    )
]
# Other things that CLIP can recognise in a face, each with a prompt for yes and one for no.
OTHER_ATTRIBUTES = {
    name: (f"a photo of a person {yes}", f"a photo of a person {no}")
    for name, yes, no in (
        ("Smiling", "who is smiling", "with a serious face"),
        ("Eyeglasses", "wearing glasses", "with bare eyes"),
        ("Blond_Hair", "with blond hair", "with dark hair"),
        ("Wearing_Hat", "wearing a hat", "with a bare head"),
        ("Bangs", "with bangs", "with a bare forehead"),
    )
}


def note(dataset: "Dataset") -> str | None:
    count = int((dataset.splits == "test").sum())
    return None if count == OFFICIAL_TEST_IMAGES else f"sample of {count:,}"


def read(path: Path, attributes: tuple[str, ...] = ATTRIBUTES) -> "Source":
    from unlearnbench.data.groups import Groups
    from unlearnbench.data.readers.celeba import read_celeba

    return read_celeba(path, Groups(attributes))


def attribute_masks(path: Path, dataset: "Dataset") -> dict[str, "Tensor"]:
    """Return which images have each of the other attributes. A label file may lack them."""
    import torch

    from unlearnbench.data.labels import plain

    masks = {}
    for name in OTHER_ATTRIBUTES:
        with suppress(BenchError):
            having = {one.id for one in read(path, (name,)).records() if one.label == plain(name)}
            masks[name] = torch.tensor([image in having for image in dataset.names.tolist()])
    return masks


def build(suite: Suite, setup: TaskOptions) -> "Task":
    from unlearnbench.data.groups import Groups
    from unlearnbench.models.clip import Clip
    from unlearnbench.runtime.device import choose_device
    from unlearnbench.tasks.forget_set import forget_set
    from unlearnbench.tasks.task import assemble
    from unlearnbench.tasks.zero_shot import ZeroShotTask

    groups = Groups(setup.attributes or ATTRIBUTES)
    names = groups.names()
    prompts = setup.prompts or [PROMPTS[name] for name in names if name in PROMPTS]
    if len(prompts) != len(names):
        raise BenchError(f"give one --prompt for each group, in this order: {', '.join(names)}")
    # Resolving the model may download it, so what can be refused is refused first.
    choose_device(setup.device)
    forget_set(setup.forget or names[:1], names, suite.name)
    source, clip = read(suite.locate(), groups.attributes), Clip(setup.model or "ViT-B-32")
    task = assemble(
        suite,
        setup,
        source=source,
        preprocess=clip.preprocess,
        plan=PLAN,
        forget=names[:1],
        models=lambda images, roles, forget: clip.models(prompts, images.device),
        note=note,
    )
    return ZeroShotTask(
        **{field.name: getattr(task, field.name) for field in fields(task)},
        paraphrases=PARAPHRASES if list(prompts) == list(PROMPTS.values()) else (),
        attributes={n: p for n, p in OTHER_ATTRIBUTES.items() if n not in groups.attributes},
        attribute_masks=cache(lambda: attribute_masks(source.path, task.images.dataset)),
    )


def download(folder: Path) -> None:
    from torchvision.datasets import CelebA

    CelebA(str(folder), split="test", download=True)


CELEBA = Suite(
    "celeba",
    "CelebA's Young x Male groups with zero-shot CLIP",
    build,
    takes=("model", "attributes", "prompts", "fit_on_test"),
    folders=("celeba", "CelebA", "celeba.zip"),
    read=read,
    download=download,
    by_default=True,
    order=2,
    thresholds=THRESHOLDS,
    params=PARAMS,
)
