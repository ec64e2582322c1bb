"""Turn the definition of a user's suite into a task."""

from dataclasses import asdict, replace

from unlearnbench.data.batches import Images
from unlearnbench.data.dataset import Dataset
from unlearnbench.data.decode import Preprocess
from unlearnbench.data.groups import Groups
from unlearnbench.data.readers.class_folders import class_folders
from unlearnbench.data.readers.file_tree import Tree
from unlearnbench.data.readers.label_table import listed_images
from unlearnbench.data.source import Source
from unlearnbench.errors import BenchError
from unlearnbench.models.clip import Clip
from unlearnbench.models.custom import CustomArchitecture
from unlearnbench.models.model_set import LazyModel, ModelSet
from unlearnbench.system.hashing import digest
from unlearnbench.tasks.custom_suite import SuiteConfig
from unlearnbench.tasks.suite import Suite, TaskOptions
from unlearnbench.tasks.task import Roles, SplitFractions, Task, assemble, forget_set


def plan(dataset: Dataset) -> SplitFractions:
    """The last split that the data has is scored, and those before it fill the other roles."""
    named = set(dataset.splits.tolist())
    if "all" in named and len(named) > 1:
        raise BenchError(f"{dataset.source.path}: some images have a split and some do not")
    *rest, scored = (name for name in ("all", "train", "validation", "test") if name in named)
    if not rest:
        return {scored: {"test": 0.4, "validation": 0.1, "attack": 0.2, "fit": 0.3}}
    if len(rest) == 1:
        return {rest[0]: {"validation": 0.1, "attack": 0.2, "fit": 0.7}, scored: {"test": 1}}
    held_out = {"attack": 0.5, "validation": 0.5}
    return {"train": {"fit": 1}, "validation": held_out, "test": {"test": 1}}


def source_of(own: SuiteConfig) -> Source:
    if own.labels is None:
        return class_folders(Tree(own.images), tuple(own.classes))
    label = Groups(tuple(own.attributes)) if own.attributes else own.label
    return listed_images(own.images, own.labels, label, tuple(own.classes), own.subject)


def custom_task(own: SuiteConfig, suite: Suite, setup: TaskOptions) -> Task:
    if own.clip:
        clip = Clip(own.clip)
        if own.checkpoint:
            name, _, tag = own.clip.partition(":")
            clip = Clip(f"{name}:{own.checkpoint}", like=clip if tag else None)
        preprocess = clip.preprocess
    else:
        architecture = CustomArchitecture(own)
        preprocess = Preprocess(own.size or 0, own.resize, own.interpolation)

    def models(images: Images, roles: Roles, forget: tuple[int, ...]) -> ModelSet:
        classes, device = images.dataset.classes, images.device
        if own.retrained and own.forget and forget != forget_set(own.forget, classes, suite.name):
            raise BenchError(
                f"the retrained weights of {suite.name} are for forgetting "
                f"{', '.join(own.forget)}, so --forget cannot name other classes"
            )
        if own.clip:
            prompts = own.prompts or [f"a photo of a {name}" for name in classes]
            if len(prompts) != len(classes):
                raise BenchError(f"give {len(classes)} prompts, for {', '.join(classes)} in turn")
            found = clip.models(prompts, device)
            load = found.load
        else:
            load = architecture.loader(classes, forget, device)
            original = architecture.original(classes, device)
            found = ModelSet(architecture.name, original.weights, "all", lambda seed: original)
        retrained: list[LazyModel] = [load(file, None) for file in own.retrained if load]
        if len({network.weights for network in (found.original(0), *retrained)}) <= len(retrained):
            raise BenchError(f"{suite.name}: the original and retrained weights must all differ")
        inputs = asdict(preprocess), own.mean, own.std
        return replace(
            found,
            digest=digest(found.digest, inputs, sorted(other.weights for other in retrained)),
            retrained=(lambda seed: retrained[seed % len(retrained)]) if retrained else None,
            reference_seeds=tuple(range(len(retrained))),
            trained_on_fit=not own.clip and images.dataset.splits[roles["fit"][0]] == "train",
            load=load,
            may_be_misread=not own.clip,
        )

    return assemble(
        suite,
        setup,
        source=source_of(own),
        preprocess=preprocess,
        plan=plan,
        forget=own.forget,
        models=models,
    )
