"""A suite of one's own, from a few lines of TOML or Python. Defining one imports no torch."""

import json
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, model_validator

from unlearnbench.data.names import read_names
from unlearnbench.system.files import read_toml
from unlearnbench.system.git import revision
from unlearnbench.system.validation import Names, Texts, listed, split_commas, validating
from unlearnbench.tasks.suite import Suite, TaskOptions

if TYPE_CHECKING:
    from unlearnbench.tasks.task import Task

MAX_SIDE = 4096

Colours = Annotated[
    list[float],
    BeforeValidator(lambda value: (parts := split_commas(value)) * (3 if len(parts) == 1 else 1)),
    Field(min_length=3, max_length=3),
]
INPUT_KEYS = {"size", "resize", "interpolation", "mean", "std"}
NET_KEYS = {"arguments", "head", "middle", "outputs", "trainer"}


def class_list(value: Any) -> list[str]:
    """Read a list, names between commas, or a JSON list for names that hold commas."""
    if isinstance(value, str):
        value = json.loads(value) if value.startswith('["') else split_commas(value)
    return list(map(str, listed(value)))


def sides(value: Any) -> Any:
    """Read `224`, or a height and a width as `[128, 64]`, `128,64` or `128x64`."""
    if value is None:
        return None
    found = [
        int(side)
        for side in split_commas(value.replace("x", ",") if isinstance(value, str) else value)
    ]
    if len(found) not in (1, 2) or not all(1 <= side <= MAX_SIDE for side in found):
        raise ValueError(f"give one side, or a height and a width, of 1 to {MAX_SIDE} pixels")
    return found[0] if len(found) == 1 else tuple(found)


Classes = Annotated[list[str], BeforeValidator(class_list)]
Size = Annotated[int | tuple[int, int] | None, BeforeValidator(sides)]
Table = Annotated[
    dict[str, Any], BeforeValidator(lambda v: json.loads(v) if isinstance(v, str) else v)
]


def key(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class SuiteConfig(BaseModel):
    """The keys of a suite's file. Those with a description are flags of `score` too."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: Annotated[str, Field(pattern=r"^\w[\w .+-]*$", max_length=100)]
    forget: Classes = []
    images: Any = key(..., "class folders, Parquet, arrays, or the images that `labels` lists")
    labels: Path | None = key(None, "a table with a row for each image")
    label: str = key("label", "its column of class names")
    attributes: Names = key([], "or its yes-or-no columns, whose combinations are the groups")
    subject: str | None = key(None, "its column that says whose image each one is")
    classes: Classes = key([], "the classes in the order of the model's outputs; else sorted")
    outputs: Annotated[list[NonNegativeInt], BeforeValidator(split_commas)] = key(
        [], "each class's output, if the data covers only some of the model's"
    )
    architecture: str | Callable[..., Any] = key(
        ..., "torchvision:NAME, timm:NAME, transformers:FOLDER, open_clip:NAME or file.py:Class"
    )
    arguments: Table = key({}, "for its constructor, as a JSON object")
    checkpoint: Path | None = key(None, "the weights before unlearning")
    weights: str | None = key(None, "which weights to read from a file that holds several sets")
    retrained: Annotated[list[Path], BeforeValidator(split_commas)] = key(
        [], "weights trained without the forgotten classes; several seeds give the noise"
    )
    trainer: str | Callable[..., Any] | None = key(None, "or file.py:train, which makes them")
    references: int = key(8, "how many models the trainer makes", ge=1, le=1000)
    head: str | None = key(None, "the linear head's name in the model; else the last one to run")
    middle: str | None = key(
        None, "the layer for the metric probe_middle; else two thirds of the way"
    )
    prompts: Texts = []
    size: Size = key(None, "the side of the model's input, or HEIGHTxWIDTH")
    resize: Size = key(None, "the shorter side before the central crop, or HEIGHTxWIDTH")
    interpolation: Literal["bilinear", "bicubic", "nearest", "lanczos"] = key(
        "bilinear", "for resizing"
    )
    mean: Colours = key([0.485, 0.456, 0.406], "taken from inputs of range 0..1; else ImageNet's")
    std: Colours = key([0.229, 0.224, 0.225], "what they are then divided by; else ImageNet's")
    shift: NonNegativeInt | None = None
    flip: bool | None = None
    thresholds: Path | None = None
    params: Path | None = None
    folder: Path = Field(default_factory=Path.cwd)  # what relative paths start from

    @property
    def clip(self) -> str | None:
        name = self.architecture if isinstance(self.architecture, str) else ""
        return name.removeprefix("open_clip:") if name.startswith("open_clip:") else None

    @property
    def data_paths(self) -> list[Path]:
        images = self.images.values() if isinstance(self.images, dict) else [self.images]
        return [path for path in (*images, self.labels) if isinstance(path, Path)]

    @model_validator(mode="after")
    def is_consistent(self) -> Self:
        library = self.architecture.partition(":")[0] if isinstance(self.architecture, str) else ""
        given = {name for name in self.model_fields_set if getattr(self, name) is not None}
        self.model_fields_set.intersection_update(given)
        faults = {
            "`checkpoint` must name the weights before unlearning": not (
                self.checkpoint or library in ("open_clip", "transformers")
            ),
            "`size` must give the side of the model's input, such as 224": not (
                self.size or library in ("open_clip", "transformers", "timm")
            ),
            "`resize` cannot be below `size`": (
                self.resize and self.size and min(listed(self.resize)) < min(listed(self.size))
            ),
            "`classes` names one twice": len(set(self.classes)) < len(self.classes),
            "`outputs` names one twice": len(set(self.outputs)) < len(self.outputs),
            "`std` must be above 0": min(self.std) <= 0,
            "`prompts` are for open_clip models": self.prompts and not self.clip,
            "give `trainer` or `retrained`, not both": self.trainer and self.retrained,
            "`references` needs a `trainer`": "references" in given and not self.trainer,
        }
        if fault := next((text for text, found in faults.items() if found), None):
            raise ValueError(fault)
        if self.clip and (unused := (INPUT_KEYS | NET_KEYS) & given):
            raise ValueError(f"`{min(unused)}` does not apply to open_clip; leave it out")
        for name in ("images", "labels", "checkpoint", "thresholds", "params"):
            setattr(self, name, self.located(name, getattr(self, name)))
        self.retrained = [self.located("retrained", path) for path in self.retrained]
        if len(self.classes) == 1 and self.classes[0].endswith(".txt"):
            self.classes = [
                line.name for line in read_names(self.located("classes", self.classes[0]))
            ]
        return self

    def located(self, name: str, given: Any) -> Any:
        """Make a path start from the suite's folder. Python objects and their names stay."""
        if isinstance(given, dict):
            return {split: self.located(name, part) for split, part in given.items()}
        if not isinstance(given, str | os.PathLike):
            return given
        if not os.fspath(given):  # it would stand for the suite's whole folder
            raise ValueError(f"{name}: is empty; give a path")
        if (path := self.folder / Path(given).expanduser()).exists():
            return path
        if isinstance(given, str) and re.fullmatch(r"(.+\.py|[\w.]+):[\w.]+", given):
            return given
        raise ValueError(f"{name}: there is nothing at {path}")


def build(definition: SuiteConfig, suite: Suite, setup: TaskOptions) -> "Task":
    from unlearnbench.tasks.custom_task import custom_task

    return custom_task(definition, suite, setup)


def make_suite(keys: Mapping[str, Any], where: str) -> Suite:
    with validating(where, SuiteConfig):
        found = SuiteConfig.model_validate(keys)
    summary = (
        f"the images in {found.images.name}" if isinstance(found.images, Path) else "your data"
    )
    make = partial(build, found)
    return Suite(found.name, summary, make, thresholds=found.thresholds, params=found.params)


def define_suite(name: str, **keys: Any) -> Suite:
    """Make a suite from the keys of a suite's file, which may hold Python objects here."""
    return make_suite({"name": name, **keys}, f"suite {name}")


def suite_from_file(path: Path, base: str | None = None) -> Suite:
    # A name becomes a folder's and a test's, so "pets (1)" is "pets-1".
    name = re.sub(r" *[^\w .+-]+ *", "-", path.stem)
    name = re.sub(r"^\W+", "", name if name == path.stem else name.rstrip("-"))[:100]
    usual = {"name": name or "own", "folder": path.absolute().parent}
    earlier = revision(base).copy(path) if base else None
    return make_suite(usual | read_toml(earlier or path), str(path))
