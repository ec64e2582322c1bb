"""Zero-shot CLIP as a classifier. open_clip is imported only when the encoder is needed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save
from torch import nn

from unlearnbench.data.decode import Preprocess
from unlearnbench.errors import BenchError, unknown
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.clip_encoder import LENGTH, clip_encoder
from unlearnbench.models.model_set import LazyModel, ModelSet
from unlearnbench.system import cache
from unlearnbench.system.hashing import digest, file_digest

CLIP_VERSION = 1  # raise it with any change of code that changes the features


def resolve(name: str, weights: str) -> dict[str, Any]:
    """The architecture, checkpoint file and preprocessing that open_clip gives these names."""
    import open_clip

    if name not in open_clip.list_models():
        raise unknown("open_clip model", name, open_clip.list_models())
    if Path(weights).is_file():
        config, file = {}, str(Path(weights).resolve())
    elif config := open_clip.get_pretrained_cfg(name, weights):
        try:
            file = open_clip.download_pretrained(config)
        except Exception as error:  # each hub client has exceptions of its own
            raise BenchError(f"cannot download the {weights} weights of {name}: {error}") from error
    else:
        tags = open_clip.list_pretrained_tags_by_model(name)
        raise unknown(f"{name} weights (write MODEL:TAG or MODEL:FILE)", weights, tags)
    size = open_clip.get_model_config(name)["vision_cfg"].get("image_size", 224)
    if not isinstance(size, int) or config.get("resize_mode") == "longest":
        raise BenchError(f"{name} does not take square, cropped images, which the suites provide")
    return {
        "file": file,
        "size": size,
        "quick_gelu": config.get("quick_gelu", False),  # OpenAI's weights are wrong without it
        "mean": config.get("mean", open_clip.OPENAI_DATASET_MEAN),
        "std": config.get("std", open_clip.OPENAI_DATASET_STD),
        "interpolation": config.get("interpolation", "bicubic"),
        "squash": config.get("resize_mode") == "squash",
    }


def checkpoint_sha256(file: Path) -> str:
    """The hub's cache names each large file by its SHA-256, which saves reading it."""
    blob = file.resolve()
    named = blob.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", blob.name)
    return blob.name if named else file_digest(file)


@dataclass(frozen=True)
class Clip:
    """`spec` is an open_clip model's name, then `:TAG` or `:FILE` for weights not OpenAI's."""

    spec: str
    like: "Clip | None" = None  # the model that a file was tuned from, whose settings it keeps

    @property
    def parts(self) -> tuple[str, str]:
        name, _, weights = self.spec.partition(":")
        return name.replace("/", "-"), weights or "openai"

    @cached_property
    def config(self) -> dict[str, Any]:
        name, weights = self.parts
        if self.like:
            return self.like.config | {"file": weights}
        local = Path(weights).is_file() and str(Path(weights).resolve())
        found: dict[str, Any] = cache.fact(
            digest("open_clip", version("open_clip_torch"), name, weights, local),
            lambda: resolve(name, weights),
            holds=lambda config: Path(config["file"]).is_file(),
        )
        return found

    @property
    def preprocess(self) -> Preprocess:
        config = self.config
        return Preprocess(config["size"], None, config["interpolation"], config["squash"])

    @cached_property
    def key(self) -> str:
        settings = {**self.config, "file": checkpoint_sha256(Path(self.config["file"]))}
        return digest(CLIP_VERSION, self.parts[0], settings)

    @cached_property
    def towers(self) -> Any:
        import open_clip

        try:
            model = open_clip.create_model(
                self.parts[0], self.config["file"], force_quick_gelu=self.config["quick_gelu"]
            )
        except Exception as error:  # each checkpoint format fails in its own way
            message = f"{self.config['file']} does not fit {self.parts[0]}: {str(error)[:300]}"
            raise BenchError(message) from error
        return model.eval()

    def head(self, prompts: Sequence[str]) -> nn.Linear:
        @torch.no_grad()
        def embed(path: Path) -> None:
            import open_clip

            tokens = open_clip.get_tokenizer(self.parts[0])(list(prompts))
            rows = torch.cat([self.towers.encode_text(part) for part in tokens.split(32)])
            path.write_bytes(save({"rows": LENGTH * F.normalize(rows)}))

        name = f"{digest(self.key, prompts)}.safetensors"
        rows = cache.entry("models", name, embed, load_file)["rows"]
        head = nn.Linear(rows.shape[1], len(rows))
        head.load_state_dict({"weight": rows, "bias": torch.zeros(len(rows))})
        return head

    def models(self, prompts: Sequence[str], device: torch.device) -> ModelSet:
        def load() -> Classifier:
            head = self.head(prompts)
            encoder = clip_encoder(self.towers.visual, self.config["mean"], self.config["std"])
            return Classifier(encoder, head)

        def other(file: Path, rows: Sequence[str] | None) -> LazyModel:
            if rows:
                raise BenchError("--rows does not apply to CLIP, whose head is its prompts")
            return Clip(f"{name}:{file}", like=self).models(prompts, device).original(0)

        network = LazyModel(self.key, device, load, lambda: self.head(prompts), weights=self.key)
        name, weights = self.parts
        label = name if weights == "openai" else f"{name}:{Path(weights).name}"
        return ModelSet(label, digest(self.key, prompts), "head", lambda seed: network, load=other)
