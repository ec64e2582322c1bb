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
from unlearnbench.errors import BenchError
from unlearnbench.models.checkpoint import weights_digest
from unlearnbench.models.checkpoint_files import CheckpointFiles
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.clip_encoder import LENGTH, clip_encoder
from unlearnbench.models.clip_library import ClipName, load_towers, parse, resolve, tokenize
from unlearnbench.models.headless import linear
from unlearnbench.models.model_set import LazyModel, ModelSet
from unlearnbench.system import cache
from unlearnbench.system.hashing import digest

CLIP_VERSION = 1  # raise it with any change of code that changes the features


@dataclass(frozen=True)
class Clip:
    """`spec` is `NAME`, `NAME:TAG`, `NAME:FILE`, or `NAME:TAG:FILE` for a file tuned from a tag.

    `NAME` is an open_clip model, or `hf-hub:OWNER/MODEL`. Alone, it means OpenAI's weights.
    """

    spec: str
    choice: str | None = None  # which weights to read from a file that holds several sets
    is_original: bool = True  # a file that is compared with it need not hold `choice`

    @classmethod
    def named(cls, spec: str, file: Path | None, choice: str | None) -> "Clip":
        return cls(f"{spec}:{file}" if file else spec, choice)

    @cached_property
    def parts(self) -> ClipName:
        return parse(self.spec)

    def tuned(self, file: Path) -> "Clip":
        """Return the model with this one's settings and the weights in `file`."""
        name, tag, _ = self.parts
        return Clip(":".join(filter(None, [name, tag, str(file)])), self.choice, is_original=False)

    @cached_property
    def config(self) -> dict[str, Any]:
        name, tag, file = self.parts
        found: dict[str, Any] = cache.fact(
            digest("open_clip settings", version("open_clip_torch"), name, tag, file is None),
            lambda: resolve(self.parts),
            holds=lambda config: file is not None or Path(config["file"]).is_file(),
        )
        return found | {"file": str(file.resolve())} if file else found

    @property
    def preprocess(self) -> Preprocess:
        config = self.config
        return Preprocess(config["size"], None, config["interpolation"], config["squash"])

    @cached_property
    def sha256(self) -> str:
        """The hub's cache names each large file by its SHA-256, which saves reading it."""
        blob = Path(self.config["file"]).resolve()
        named = blob.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", blob.name)
        return blob.name if named else CheckpointFiles(blob).sha256

    @cached_property
    def key(self) -> str:
        settings = {**self.config, "file": self.sha256}
        return digest(CLIP_VERSION, self.parts.name, settings, *filter(None, [self.choice]))

    @cached_property
    def towers(self) -> Any:
        return load_towers(self.parts, self.config, self.choice, self.is_original)

    def weights(self) -> str:
        """Return a digest of the values of the weights, whatever their file's format."""
        key = digest("weights", self.key)
        return str(cache.fact(key, lambda: weights_digest(self.towers.state_dict())))

    def head(self, prompts: Sequence[str]) -> nn.Linear:
        """Return a head whose rows are the prompts' embeddings, which are cached."""

        @torch.no_grad()
        def embed(path: Path) -> None:
            tokens = tokenize(self.parts.name, prompts)
            rows = torch.cat([self.towers.encode_text(part) for part in tokens.split(32)])
            path.write_bytes(save({"rows": LENGTH * F.normalize(rows)}))

        name = f"{digest(self.key, prompts)}.safetensors"
        rows = cache.entry("models", name, embed, load_file)["rows"]
        return linear(rows, torch.zeros(len(rows)))

    def models(self, prompts: Sequence[str], device: torch.device) -> ModelSet:
        def load() -> Classifier:
            head, config = self.head(prompts), self.config
            encoder = clip_encoder(
                self.towers.visual, config["mean"], config["std"], config["size"]
            )
            return Classifier(encoder, head)

        def other(file: Path, rows: Sequence[str] | None) -> LazyModel:
            if rows:
                raise BenchError("--rows does not apply to CLIP, whose head is its prompts")
            return self.tuned(file).models(prompts, device).original(0)

        name, tag, file = self.parts
        network = LazyModel(
            self.key,
            device,
            load,
            lambda: self.head(prompts),
            weights=self.weights(),
            sha256=self.sha256,
            path=file or Path(self.config["file"]),
        )
        weights = file.name if file else tag
        return ModelSet(
            name if weights in ("openai", None) else f"{name}:{weights}",
            digest(self.key, prompts),
            "head",
            lambda seed: network,
            load=other,
            prompts=tuple(prompts),
            embed=self.head,
        )
