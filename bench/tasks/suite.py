"""What a suite is, and the choices that make a protocol of it. This imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from unlearnbench.errors import MissingData
from unlearnbench.results.fields import Kind
from unlearnbench.system.files import data_folder, read_text

if TYPE_CHECKING:
    from unlearnbench.data.source import Source
    from unlearnbench.tasks.task import Task


@dataclass(frozen=True)
class TaskOptions:
    """The user's choices. What is left empty takes the suite's default."""

    forget: tuple[str, ...] = ()
    forget_images: str | None = None  # a file of names
    forget_subjects: tuple[str, ...] = ()  # names, or one file of them
    model: str | None = None
    recipe: str | None = None
    train: str | None = None
    split: str = "test"
    fit_on_test: bool = False
    attributes: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()
    device: str | None = None

    def kind(self, suite: "Suite") -> Kind:
        if self.forget_images or self.forget_subjects:
            return "images" if self.forget_images else "subjects"
        return "classes" if self.forget else suite.kind


Choice = Literal["model", "recipe", "attributes", "prompts", "fit_on_test"]


@dataclass(frozen=True)
class Suite:
    """Register one in the entry-point group `unlearnbench.suites`."""

    name: str
    summary: str
    build: Callable[["Suite", TaskOptions], "Task"]
    version: int = 1  # raise it when results stop being comparable with earlier ones
    takes: tuple[Choice, ...] = ()  # the choices that `build` reads, beyond those all suites take
    folders: tuple[str, ...] = ()  # names that its data may have in the data folder
    read: Callable[[Path], "Source"] | None = None  # lets `data add` refuse a wrong folder
    download: Callable[[Path], object] | None = None
    by_default: bool = False  # whether it runs when no suite is named
    data: str | None = None  # another suite, whose data it shares
    order: int = 0  # its place among the suites that run by default
    thresholds: Path | None = None
    params: Path | None = None  # TOML with the methods' settings on this suite
    kind: Kind = "classes"  # what it forgets unless the options name something else

    @property
    def link(self) -> Path:
        """The file in which `unlearnbench data add` notes where the user's own copy is."""
        return data_folder() / f"{self.data or self.name}.path"

    def locate(self) -> Path:
        places = [data_folder() / folder for folder in self.folders]
        if self.link.is_file():
            places = [Path(read_text(self.link).strip())]
        for place in places:
            if place.is_file() or (place.is_dir() and any(place.iterdir())):
                return place
        raise MissingData(
            f"{self.name} has no data at {places[0]}. Get it with `unlearnbench data download "
            f"{self.name}`, or use your own copy with `unlearnbench data add {self.name} PATH`"
        )

    def missing_data(self) -> str | None:
        try:
            if self.folders:
                self.locate()
        except MissingData as error:
            return str(error)
        return None
