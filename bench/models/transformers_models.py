"""Image classifiers of the `transformers` library, which reads and writes its folders itself.

It renames weights between its files and its modules, so their keys cannot be matched from here.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from unlearnbench.errors import BenchError
from unlearnbench.models.checkpoint_files import CheckpointFiles

PROCESSOR = "preprocessor_config.json"


@contextmanager
def library(what: object) -> Iterator[Any]:
    """Give the library with its progress bars off, and turn what it raises into a message."""
    try:
        import transformers
    except ImportError as error:
        raise BenchError("transformers is missing; install `unlearnbench[transformers]`") from error
    logging: Any = transformers.logging
    bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield transformers
    except BenchError:
        raise
    except Exception as error:  # each of its loaders has exceptions of its own
        cause = str(error).strip().partition("\n")[0][:300]
        if "trust_remote_code" in str(error):
            cause = (
                "it needs code of its own, which is never run; make it in a function, file.py:make"
            )
        raise BenchError(f"transformers cannot use {what}: {cause}") from error
    finally:
        if bars:
            logging.enable_progress_bar()


def from_config(name: str, **arguments: Any) -> nn.Module:
    with library(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False, **arguments)
        net: nn.Module = transformers.AutoModelForImageClassification.from_config(
            config, trust_remote_code=False, dtype=torch.float32
        )
    return net


def folder_of(name: str) -> Path:
    """Return the folder that holds a model, downloading it if it is named as on the hub."""
    if Path(name).exists():
        return Path(name)
    with library(name) as transformers:
        transformers.AutoModelForImageClassification.from_pretrained(name, trust_remote_code=False)
        return Path(transformers.utils.cached_file(name, "config.json")).parent


def saved_folder(path: Path) -> Path | None:
    """Return the folder of `save_pretrained` that `path` is, or whose weights it is."""
    named = re.match(r"(pytorch_)?model\.(safetensors|bin)", path.name) and path.is_file()
    folder = path.parent if named else path
    return folder if (folder / "config.json").is_file() else None


def is_model(net: nn.Module) -> bool:
    return hasattr(net, "base_model_prefix")


def read(blank: Any, where: Path, weights: dict[str, Tensor] | None = None) -> nn.Module:
    """Read the folder `where`, or else `weights` that have the names of the library's files."""
    given = {} if weights is None else {"config": blank.config, "state_dict": weights}
    with library(where):
        net, report = type(blank).from_pretrained(
            None if given else where, dtype=torch.float32, output_loading_info=True, **given
        )
    # The library would fill a missing weight at random, and only warn.
    for fault in "missing", "unexpected":
        if names := sorted(report[f"{fault}_keys"]):
            raise BenchError(f"{where} does not fit {type(blank).__name__}: {names[0]} is {fault}")
    assert isinstance(net, nn.Module)
    return net.eval()


def set_outputs(net: Any, count: int) -> None:
    """Note a resized head in the settings, which the library's loader and its loss read."""
    if is_model(net):
        net.num_labels = net.config.num_labels = count


def write(net: Any, path: Path, like: CheckpointFiles) -> None:
    """Save `net` with the type, the size of shards and the image processor of another folder."""
    dtype = next(value.dtype for value in like.read().values() if value.is_floating_point())
    shard = max(file.stat().st_size for file in like.weights)
    with library(path):
        net.to(dtype).save_pretrained(path, **({"max_shard_size": shard} if like.shards else {}))
    if (like.path / PROCESSOR).is_file():
        shutil.copyfile(like.path / PROCESSOR, path / PROCESSOR)


def class_names(net: nn.Module) -> tuple[str, ...]:
    names = getattr(getattr(net, "config", None), "id2label", None) or {}
    return tuple(names[output] for output in sorted(names))
