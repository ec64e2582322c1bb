"""Make a net from its name in torchvision, timm or transformers, or from a user's code."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from torch import nn

from unlearnbench.errors import BenchError, unknown
from unlearnbench.models import transformers_inputs, transformers_models
from unlearnbench.system import imports


@dataclass(frozen=True)
class NetSource:
    """The suite keys `architecture` and `arguments`."""

    architecture: str | Callable[..., Any]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    folder: Path = Path()

    @property
    def library(self) -> str:
        return self.architecture.partition(":")[0] if isinstance(self.architecture, str) else ""

    @property
    def location(self) -> str:
        """What follows the library's name. A folder's path starts from the suite's folder."""
        name = str(self.architecture).partition(":")[2]
        local = self.folder / Path(name).expanduser()
        return str(local) if self.library == "transformers" and local.exists() else name

    @property
    def name(self) -> str:
        if self.library == "transformers":
            return Path(self.location).resolve().name[:100]
        given = self.architecture
        return getattr(given, "__name__", str(given).rpartition(":")[2][:100])

    @cached_property
    def constructor(self) -> Callable[..., object]:
        if not isinstance(self.architecture, str):
            return self.architecture
        library, name = self.library, self.location
        if library == "torchvision":
            from torchvision import models

            if name not in models.list_models(models):
                raise unknown("torchvision model", name, models.list_models(models))
            return partial(models.get_model, name)
        if library == "timm":
            import timm

            if not timm.is_model(name):
                raise unknown("timm model", name, timm.list_models())
            return partial(timm.create_model, name)
        if library == "transformers":
            return partial(transformers_models.from_config, name)
        if not name:
            raise BenchError(
                f"architecture {library!r}: write torchvision:{library} or timm:{library}"
            )
        found: Callable[..., object] = imports.load(self.architecture, self.folder)
        return found

    def build(self) -> nn.Module:
        make = self.constructor
        try:
            net = copy.deepcopy(make) if isinstance(make, nn.Module) else make(**self.arguments)
        except BenchError:
            raise
        except Exception as error:  # the user's own code
            cause = f"{type(error).__name__}: {error}"
            raise BenchError(f"cannot make {self.name}, given its `arguments`: {cause}") from error
        if not isinstance(net, nn.Module):
            raise BenchError(f"{self.name} gives a {type(net).__name__}, not an nn.Module")
        if self.library == "timm" and net.num_classes == 0:  # as for self-supervised weights
            net.reset_classifier(1000)  # type: ignore[operator]
        return net

    def preprocessing(self, net: nn.Module, checkpoint: Path) -> dict[str, Any]:
        """Return the library's own values for the suite keys that describe the net's inputs."""
        if self.library == "transformers":
            return transformers_inputs.preprocessing([str(checkpoint), self.location])
        if not hasattr(net, "pretrained_cfg"):
            return {}
        config = import_module("timm.data").resolve_model_data_config(net)
        size = tuple(config["input_size"][1:])
        resize = tuple(math.floor(side / config["crop_pct"]) for side in size)
        square = size[0] == size[1]
        return {
            "size": size[0] if square else size,
            "resize": resize[0] if square and config["crop_mode"] != "squash" else resize,
            "interpolation": config["interpolation"],
            "mean": list(config["mean"]),
            "std": list(config["std"]),
        }
