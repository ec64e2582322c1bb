"""Image classifiers of the `transformers` library, which reads and writes its folders itself.

It renames weights between its files and its modules, so their keys cannot be matched from here.
"""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import nn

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
    bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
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
            transformers.logging.enable_progress_bar()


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


def read(kind: Any, folder: Path) -> nn.Module:
    with library(folder):
        net, report = kind.from_pretrained(
            folder, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
    # The library would fill a missing weight at random, and only warn.
    for fault in "missing", "unexpected":
        if names := sorted(report[f"{fault}_keys"]):
            raise BenchError(f"{folder} does not fit {kind.__name__}: {names[0]} is {fault}")
    assert isinstance(net, nn.Module)
    return net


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


def preprocessing(places: Sequence[str]) -> dict[str, Any]:
    """Return the suite keys that do what the first image processor among `places` does."""
    found = [p for p in places if Path(p, PROCESSOR).is_file() or not Path(p).exists()]
    if not found:
        return {}
    with library(found[0]) as transformers:
        processor = transformers.AutoImageProcessor.from_pretrained(
            found[0], trust_remote_code=False
        )
    given = processor.to_dict()
    # It computes (pixel * factor - mean) / std, and the suite's inputs are pixel / 255.
    scale = 255 * (given["rescale_factor"] if given.get("do_rescale") else 1)
    plain = {"mean": 0.0, "std": 1.0}
    keys: dict[str, Any] = {}
    for name, otherwise in plain.items():
        values = torch.tensor(given[f"image_{name}"] if given.get("do_normalize") else otherwise)
        keys[name] = [round(value / scale, 6) for value in values.expand(3).tolist()]
    keys["interpolation"] = Image.Resampling(given.get("resample", 2)).name.lower()
    return keys | geometry(given)


def geometry(given: dict[str, Any]) -> dict[str, Any]:
    def sides(size: dict[str, int]) -> Any:
        return size.get("shortest_edge") or (size["height"], size["width"])

    size = sides(given["size"])
    if "crop_pct" in given and isinstance(size, int):  # ConvNeXt and ResNet squash from 384 on
        return {
            "size": size,
            "resize": int(size / given["crop_pct"]) if size < 384 else (size,) * 2,
        }
    if given.get("do_center_crop"):
        return {"size": sides(given["crop_size"]), "resize": size}
    return {"size": size}
