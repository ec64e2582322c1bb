"""Models that a suite trains itself: shipped where we have them, else trained once and cached."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache as once
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from unlearnbench.data.batches import Images
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.model_set import LazyModel, ModelSet
from unlearnbench.models.recipe import TRAINING_VERSION, Recipe
from unlearnbench.models.training import Trainer, estimate_seconds, new_model, room_for, train
from unlearnbench.runtime.device import precision
from unlearnbench.system import cache
from unlearnbench.system.hashing import digest, file_digest


def recipe_digest(recipe: Recipe) -> str:
    return digest(TRAINING_VERSION, asdict(recipe))


def training_key(recipe: Recipe, images: Images, index: Tensor, seed: int) -> str:
    labels = images.labels[index].tolist()  # a suite may give some images wrong labels on purpose
    wrong = [labels] if labels != images.dataset.labels[index.numpy()].tolist() else []
    return digest(recipe_digest(recipe), images.dataset.digest, index.tolist(), seed, *wrong)


def train_once(
    recipe: Recipe, images: Images, index: Tensor, seed: int, what: str, also: Sequence[int] = ()
) -> Path:
    """Return the model's file. Seeds in `also` are needed next, and train with it if they fit."""

    def name(seed: int) -> str:
        key = training_key(recipe, images, index, seed)
        return f"{digest(key, images.device.type, precision(images.device))}.safetensors"

    def build(path: Path) -> None:
        room = room_for(recipe, images)
        others = [other for other in also if other != seed and room > 1]
        files = {other: cache.path_of("models", name(other)) for other in others}
        drafts = {other: cache.draft_of(file) for other, file in files.items() if not file.exists()}
        seeds = list(({seed: path} | drafts).items())[:room]
        more = f", and {len(seeds) - 1} more" if seeds[1:] else ""
        train({p: Trainer(recipe, images, index, s) for s, p in seeds}, f"training {what}{more}")

    def check(path: Path) -> Path:
        load_file(path)
        return path

    return cache.entry("models", name(seed), build, check)


def ship(recipe: Recipe, images: Images, index: Tensor, seed: int, name: Path) -> Path:
    """Train a model, and copy it to where `trained_models` finds it, under `name` and its key."""
    trained = train_once(recipe, images, index, seed, name.name)
    for old in name.parent.glob(f"{name.name}-*"):
        old.unlink()
    key = training_key(recipe, images, index, seed)
    return Path(shutil.copy(trained, f"{name}-{key[:12]}.safetensors"))


def trained_models(
    name: str,
    recipe: Recipe,
    images: Images,
    fit: Tensor | Callable[[int], Tensor],
    retain: Tensor,
    references: int,
    shipped: Path | None,
) -> ModelSet:
    """`fit` gives the original's images, by seed if they differ; `retain`, the references'."""

    def network(index: Tensor, seed: int, kind: str) -> LazyModel:
        key = training_key(recipe, images, index, seed)
        found = next(shipped.glob(f"*-{key[:12]}.safetensors"), None) if shipped else None
        also = range(seed, references) if kind == "retrained" else ()
        what = f"the {kind} model, seed {seed}"
        path = found or train_once(recipe, images, index, seed, what, also)

        def load() -> Classifier:
            model = new_model(recipe, len(images.dataset.classes))
            model.load_state_dict(load_file(path))
            return model

        def load_head() -> nn.Linear:
            with safe_open(path, "pt") as file:
                weight, bias = (file.get_tensor(f"head.{part}") for part in ("weight", "bias"))
            head = nn.Linear(weight.shape[1], len(weight))
            head.load_state_dict({"weight": weight, "bias": bias})
            return head

        return LazyModel(digest(key, file_digest(path)), images.device, load, load_head)

    return ModelSet(
        name=recipe.net,
        digest=recipe_digest(recipe),
        train="all",
        original=once(lambda seed: network(fit(seed) if callable(fit) else fit, seed, "original")),
        retrained=once(lambda seed: network(retain, seed, "retrained")),
        reference_seeds=tuple(range(references)),
        recipe=name,
        retraining_seconds=once(lambda: estimate_seconds(recipe, images, retain)),
        trained_on_fit=True,
    )
