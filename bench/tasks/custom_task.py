"""Turn the definition of a user's suite into a task."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np
import torch

from unlearnbench.data.batches import Images
from unlearnbench.data.identity import refuse_duplicates
from unlearnbench.errors import BenchError
from unlearnbench.models import transformers_models
from unlearnbench.models.clip import Clip
from unlearnbench.models.custom import CustomArchitecture, Layers
from unlearnbench.models.custom_format import CustomFormat, Original
from unlearnbench.models.custom_trainer import CustomTrainer
from unlearnbench.models.libraries import NetSource
from unlearnbench.models.model_set import LazyModel, ModelSet
from unlearnbench.system import imports
from unlearnbench.system.hashing import digest
from unlearnbench.tasks.custom_augment import ToleratedAugment
from unlearnbench.tasks.custom_data import plan, source_of
from unlearnbench.tasks.custom_suite import INPUT_KEYS, SuiteConfig
from unlearnbench.tasks.forget_set import Classes, ForgetSet, forget_set
from unlearnbench.tasks.suite import Suite, TaskOptions
from unlearnbench.tasks.task import Roles, Task, assemble


class ClipModels:
    def __init__(self, own: SuiteConfig, spec: str):
        self.own, self.clip = own, Clip.named(spec, own.checkpoint, own.weights)
        self.preprocess, self.class_names = self.clip.preprocess, ()

    def __call__(self, images: Images, forget: ForgetSet) -> ModelSet:
        own, classes = self.own, images.dataset.classes
        prompts = own.prompts or [f"a photo of a {name}" for name in classes]
        if len(prompts) != len(classes):
            raise BenchError(f"give {len(classes)} prompts, for {', '.join(classes)} in turn")
        found = with_retrained(self.clip.models(prompts, images.device), own)
        inputs = asdict(self.preprocess), own.mean, own.std
        others = sorted(self.clip.tuned(file).key for file in own.retrained)
        return replace(found, digest=digest(found.digest, inputs, others))


class CustomModels:
    def __init__(self, own: SuiteConfig):
        self.own, source = own, NetSource(own.architecture, own.arguments, own.folder)
        path = own.checkpoint or transformers_models.folder_of(source.location)
        inputs = {key: getattr(own, key) for key in INPUT_KEYS & own.model_fields_set}
        layers = Layers(own.head, own.middle, own.weights)
        self.architecture = CustomArchitecture(source, layers, inputs, path)
        self.original = Original(self.architecture, path)
        self.preprocess, self.class_names = self.architecture.preprocess, self.original.class_names
        self.train = own.trainer
        if isinstance(self.train, str):
            self.train = imports.load(self.train, own.folder)
        if own.trainer and not callable(self.train):
            raise BenchError(f"`trainer` must name a function, and {own.trainer} is none")
        if own.trainer and isinstance(source.constructor, torch.nn.Module):
            raise BenchError("`trainer` needs untrained nets; give `architecture` as a class")

    def __call__(self, images: Images, forget: ForgetSet) -> ModelSet:
        own, scaling = self.own, self.architecture.normalization
        lost = forget if isinstance(forget, Classes) else ()
        models = CustomFormat(
            self.original, images, lost, own.outputs, own.retrained, own.data_paths
        )
        seen = np.isin(images.dataset.splits, ["train", "all"] if self.train else ["train"])
        training = torch.from_numpy(np.flatnonzero(seen))
        found = ModelSet(
            self.architecture.name,
            models.original.weights,
            "all",
            lambda seed: models.original,
            trained_on_fit=bool(seen.any()),
            training=training if seen.any() else None,
            load=models.load,
            save=models.save,
            check_output=models.check_output,
            native=models.native,
            may_be_misread=True,
            normalization=scaling,
        )
        found = with_retrained(found, own)
        others = [found.retrained(n).weights for n in found.reference_seeds if found.retrained]
        if callable(self.train):
            kept = training[forget.retained(images)[training]]
            trainer = CustomTrainer(self.train, models, kept)
            others = [trainer.digest, str(own.references)]
            found = replace(
                found,
                retrained=trainer.reference,
                reference_seeds=tuple(range(own.references)),
                retraining_seconds=trainer.seconds,
            )
        inputs = asdict(self.preprocess), scaling.mean, scaling.std
        return replace(found, digest=digest(found.digest, inputs, sorted(others)))


def with_retrained(found: ModelSet, own: SuiteConfig) -> ModelSet:
    """Add the references that the suite's `retrained` names."""
    retrained = [found.load(file, None) for file in own.retrained if found.load]
    first: dict[str, LazyModel] = {}
    for model in (found.original(0), *retrained):
        if (twin := first.setdefault(model.weights, model)) is not model:
            raise BenchError(
                f"{model.file} has the same weights as {twin.file}; the original and the retrained "
                "weights must all differ"
            )
    return replace(
        found,
        retrained=(lambda seed: retrained[seed % len(retrained)]) if retrained else None,
        reference_seeds=tuple(range(len(retrained))),
    )


def custom_task(own: SuiteConfig, suite: Suite, setup: TaskOptions) -> Task:
    make = ClipModels(own, own.clip) if own.clip else CustomModels(own)

    def models(images: Images, roles: Roles, forget: ForgetSet) -> ModelSet:
        classes = images.dataset.classes
        refuse_duplicates(images.dataset)
        if own.retrained and own.forget and forget != forget_set(own.forget, classes, suite.name):
            limit = "--forget cannot name other classes"
            if not isinstance(forget, Classes):
                limit = f"they are no references for these {forget.kind}; give a `trainer` instead"
            raise BenchError(
                f"the retrained weights of {suite.name} are for forgetting "
                f"{', '.join(own.forget)}, so {limit}"
            )
        found = make(images, forget)
        images.augment = ToleratedAugment(
            found.original(0), images, roles["fit"], own.shift, own.flip
        )
        if (own.shift, own.flip) == (None, None):
            return found
        return replace(found, digest=digest(found.digest, own.shift, own.flip))

    return assemble(
        suite,
        setup,
        source=source_of(own, make.class_names),
        preprocess=make.preprocess,
        plan=partial(plan, whole_train=bool(own.trainer) or setup.kind(suite) != "classes"),
        forget=own.forget,
        models=models,
    )
