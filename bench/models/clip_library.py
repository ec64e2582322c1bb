"""What is asked of open_clip, which is imported only here and only when it is needed."""

import json
import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from safetensors.torch import save_file
from torch import Tensor

from unlearnbench.errors import BenchError, unknown
from unlearnbench.models.checkpoint import Checkpoint
from unlearnbench.models.checkpoint_files import CheckpointFiles

HUB = "hf-hub:"


class ClipName(NamedTuple):
    name: str
    tag: str | None
    file: Path | None


def parse(spec: str) -> ClipName:
    on_hub = spec.startswith(HUB)
    name, _, rest = spec.removeprefix(HUB).partition(":")
    name = HUB + name if on_hub else name.replace("/", "-")
    if rest and Path(rest).is_file():
        return ClipName(name, None, Path(rest))
    tag, _, file = rest.partition(":")
    if on_hub or (not file and Path(tag).is_absolute()):
        tag, file = "", rest
    if file and not Path(file).exists():
        raise BenchError(f"there is no checkpoint at {file}")
    usual = None if on_hub or file else "openai"
    return ClipName(name, tag or usual, Path(file) if file else None)


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except BenchError:
        raise
    except ImportError as error:
        raise BenchError(f"{what}: it needs the package {error.name}; install that") from error
    except Exception as error:  # each hub client and checkpoint format fails in its own way
        raise BenchError(f"{what}: {str(error)[:300]}") from error


def published(name: str, tag: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the architecture's settings, and those of its published weights."""
    import open_clip

    if name.startswith(HUB):
        repository = name.removeprefix(HUB)
        with failing_as(f"cannot download {name}"):
            file = open_clip.pretrained.download_pretrained_from_hf(
                repository, "open_clip_config.json"
            )
            config = json.loads(Path(file).read_bytes())
        return config["model_cfg"], config.get("preprocess_cfg", {}) | {"hf_hub": f"{repository}/"}
    if name not in open_clip.list_models():
        raise unknown("open_clip model", name, open_clip.list_models())
    model, tags = open_clip.get_model_config(name), open_clip.list_pretrained_tags_by_model(name)
    if tag:
        if not (config := open_clip.get_pretrained_cfg(name, tag)):
            raise unknown(f"{name} weights (write MODEL:TAG or MODEL:FILE)", tag, tags)
        return model, config
    # A file does not say which activation it was trained with, and the wrong one costs accuracy.
    quick = [t for t in tags if open_clip.get_pretrained_cfg(name, t).get("quick_gelu")]
    if quick and not model.get("quick_gelu"):
        raise BenchError(
            f"say which {name} the checkpoint was tuned from, since their activations differ: "
            f"write {name}:{quick[0]} for QuickGELU, or another tag for GELU "
            f"({', '.join(tags)}); with --model, put :FILE after the tag"
        )
    return model, {}


def resolve(parts: ClipName) -> dict[str, Any]:
    """Return the preprocessing, the activation, and the published weights if they are needed."""
    import open_clip

    name, tag, file = parts
    model, config = published(name, tag)
    size = model["vision_cfg"].get("image_size", 224)
    if not isinstance(size, int) or config.get("resize_mode") == "longest":
        raise BenchError(f"{name} does not take square, cropped images, which the suites provide")
    with failing_as(f"cannot download the {tag or 'published'} weights of {name}"):
        downloaded = None if file else open_clip.download_pretrained(config)
    return {
        "file": downloaded,
        "size": size,
        "quick_gelu": config.get("quick_gelu", False),  # OpenAI's weights are wrong without it
        "mean": config.get("mean", open_clip.OPENAI_DATASET_MEAN),
        "std": config.get("std", open_clip.OPENAI_DATASET_STD),
        "interpolation": config.get("interpolation", "bicubic"),
        "squash": config.get("resize_mode") == "squash",
    }


def load_towers(
    parts: ClipName, config: dict[str, Any], choice: str | None, is_original: bool
) -> Any:
    import open_clip

    name, file = parts.name, config["file"]
    content = CheckpointFiles(parts.file).read() if parts.file else None
    with failing_as(f"{file} does not fit {name}"), tempfile.TemporaryDirectory() as scratch:
        level = logging.root.manager.disable
        logging.disable(logging.WARNING)  # it would warn that the weights are random
        try:
            model = open_clip.create_model(name, force_quick_gelu=config["quick_gelu"])
        finally:
            logging.disable(level)
        if parts.file:
            # open_clip converts older layouts and other image sizes, but only from a file.
            found = Checkpoint(content, model, parts.file, choice)
            if is_original:
                found.check_choice(choice)
            weights = found.weights
            file = str(Path(scratch, "weights.safetensors"))
            save_file({key: value.contiguous().clone() for key, value in weights.items()}, file)
        open_clip.load_checkpoint(model, file)
    return model.eval()


def tokenize(name: str, prompts: Sequence[str]) -> Tensor:
    import open_clip

    with failing_as(f"cannot load the tokenizer of {name}"):
        tokens: Tensor = open_clip.get_tokenizer(name)(list(prompts))
    return tokens
