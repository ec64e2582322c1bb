"""A suite of one's own, from a few lines of TOML or Python. Defining one imports no torch."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from unlearnbench.system.files import read_toml
from unlearnbench.system.git import revision
from unlearnbench.system.validation import Names, Texts, listed, split_commas, validating
from unlearnbench.tasks.suite import Suite, TaskOptions

if TYPE_CHECKING:
    from unlearnbench.tasks.task import Task

Colours = Annotated[
    list[float],
    BeforeValidator(lambda value: (parts := split_commas(value)) * (3 if len(parts) == 1 else 1)),
    Field(min_length=3, max_length=3),
]
Classes = Annotated[
    list[str],
    BeforeValidator(lambda v: split_commas(v) if isinstance(v, str) else list(map(str, listed(v)))),
]


def key(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class SuiteConfig(BaseModel):
    """The keys of a suite's file. Those with a description are flags of `score` too."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: Annotated[str, Field(pattern=r"^\w[\w .+-]*$", max_length=100)]
    forget: Classes = []
    images: Path = key(..., "class folders, or the images that `labels` lists; a folder or a zip")
    labels: Path | None = key(None, "a table with a row for each image")
    label: str = key("label", "its column of class names")
    attributes: Names = key([], "or its yes-or-no columns, whose combinations are the groups")
    subject: str | None = key(None, "its column that says whose image each one is")
    classes: Classes = key([], "the classes in the order of the model's outputs; else sorted")
    architecture: str | Callable[..., Any] = key(
        ..., "torchvision:NAME, timm:NAME, open_clip:NAME, file.py:Class or package.module:Class"
    )
    arguments: dict[str, Any] = {}
    checkpoint: Path | None = key(None, "the weights before unlearning")
    retrained: Annotated[list[Path], BeforeValidator(split_commas)] = key(
        [], "weights trained without the forgotten classes; several seeds give the noise"
    )
    head: str | None = key(None, "the linear head's name in the model; else the last one to run")
    middle: str | None = key(None, "the layer for the middle probe; else two thirds of the way")
    prompts: Texts = []
    size: int | None = key(None, "the side of the model's square input", ge=1, le=2048)
    resize: int | None = key(None, "the shorter side before the central crop", ge=1, le=4096)
    interpolation: Literal["bilinear", "bicubic", "nearest"] = key("bilinear", "for resizing")
    mean: Colours = key([0.485, 0.456, 0.406], "taken from inputs of range 0..1; else ImageNet's")
    std: Colours = key([0.229, 0.224, 0.225], "what they are then divided by; else ImageNet's")
    thresholds: Path | None = None
    params: Path | None = None
    folder: Path = Field(default_factory=Path.cwd)  # what relative paths start from

    @property
    def clip(self) -> str | None:
        name = self.architecture if isinstance(self.architecture, str) else ""
        return name.removeprefix("open_clip:") if name.startswith("open_clip:") else None

    @model_validator(mode="after")
    def is_consistent(self) -> Self:
        faults = {
            "`checkpoint` must name the weights before unlearning": not (
                self.clip or self.checkpoint
            ),
            "`size` must give the side of the model's input, such as 224": not (
                self.clip or self.size
            ),
            "`resize` cannot be below `size`": self.resize and self.resize < (self.size or 0),
            "`attributes` need a table in `labels`": self.attributes and not self.labels,
            "`classes` names one twice": len(set(self.classes)) < len(self.classes),
            "`std` must be above 0": min(self.std) <= 0,
            "`prompts` are for open_clip models": self.prompts and not self.clip,
        }
        if fault := next((text for text, found in faults.items() if found), None):
            raise ValueError(fault)
        own = {"arguments", "head", "middle", "size", "resize", "interpolation", "mean", "std"}
        if self.clip and (unused := own & self.model_fields_set):
            raise ValueError(f"open_clip sets `{min(unused)}` itself; leave it out")
        for name in ("images", "labels", "checkpoint", "retrained", "thresholds", "params"):
            if given := getattr(self, name):
                paths = [self.folder / path.expanduser() for path in listed(given)]
                if absent := [path for path in paths if not path.exists()]:
                    raise ValueError(f"{name}: there is nothing at {absent[0]}")
                setattr(self, name, paths if name == "retrained" else paths[0])
        return self


def build(definition: SuiteConfig, suite: Suite, setup: TaskOptions) -> "Task":
    from unlearnbench.tasks.custom_task import custom_task

    return custom_task(definition, suite, setup)


def make_suite(keys: Mapping[str, Any], where: str) -> Suite:
    with validating(where, SuiteConfig):
        found = SuiteConfig.model_validate(keys)
    summary = f"the images in {found.images.name}"
    make = partial(build, found)
    return Suite(found.name, summary, make, thresholds=found.thresholds, params=found.params)


def define_suite(name: str, **keys: Any) -> Suite:
    """A suite from the keys of a suite's file. `architecture` may be any callable here."""
    return make_suite({"name": name, **keys}, f"suite {name}")


def suite_from_file(path: Path, base: str | None = None) -> Suite:
    usual = {"name": path.stem, "folder": path.absolute().parent}
    earlier = revision(base).copy(path) if base else None
    return make_suite(usual | read_toml(earlier or path), str(path))
