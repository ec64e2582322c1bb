"""A user's architecture: what it takes, where its head is, and how its checkpoints load."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from unlearnbench.data.decode import CropTowardsCorner, Preprocess
from unlearnbench.errors import BenchError, unknown
from unlearnbench.models import transformers_models
from unlearnbench.models.architectures import Normalize
from unlearnbench.models.checkpoint import AUXILIARY, Checkpoint
from unlearnbench.models.checkpoint_files import CheckpointFiles
from unlearnbench.models.classifier import Classifier, mark_middle
from unlearnbench.models.function_digest import stable_repr
from unlearnbench.models.headless import (
    Headless,
    NormalizeGrey,
    gives,
    joined_head,
    layers_in_order,
    length_and_direction,
    linear_at,
    resize_heads,
    try_channels_last,
    with_linear_outputs,
)
from unlearnbench.models.key_matching import Weights
from unlearnbench.models.libraries import NetSource
from unlearnbench.models.model_set import Normalization
from unlearnbench.runtime.seeding import isolated
from unlearnbench.system.hashing import code_digest, digest

IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


@dataclass(frozen=True)
class Layers:
    """The suite keys that name a part of the net or of its checkpoints."""

    head: str | None = None
    middle: str | None = None
    weights: str | None = None


class CustomArchitecture:
    """`inputs` holds the suite keys that were given for the images' size and scaling."""

    def __init__(self, source: NetSource, layers: Layers, inputs: Mapping[str, Any], path: Path):
        self.source, self.layers, self.name = source, layers, source.name
        self.original_path = path
        with isolated(0), torch.no_grad():
            self.blank = source.build().cpu().eval()
            if type(self.blank).__name__ in ("GoogLeNet", "Inception3"):
                for name in AUXILIARY:  # they need not fit, and no method's loss uses them
                    setattr(self.blank, name, None)
            self._choose_inputs(inputs, source.preprocessing(self.blank, path))
            self.examples = torch.rand(2, 3, *self.preprocess.shape)
            self._find_layers(self._choose_channels())

    def _choose_inputs(self, given: Mapping[str, Any], library: Mapping[str, Any]) -> None:
        """Fill in the library's values. With a `size`, a timm model keeps the usual defaults."""
        keys: dict[str, Any] = {"resize": None, "interpolation": "bilinear", **IMAGENET}
        if "size" not in given:
            keys |= library
        elif self.source.library == "transformers":
            keys |= {name: value for name, value in library.items() if name != "resize"}
        keys |= given
        if "size" not in keys:
            raise BenchError(f"how {self.name}'s images are resized is not known; give `size`")
        kind = CropTowardsCorner if self.source.library == "transformers" else Preprocess
        self.preprocess = kind(keys["size"], keys["resize"], keys["interpolation"])
        suggested = (library["mean"], library["std"]) if library else None
        self.normalization = Normalization(keys["mean"], keys["std"], "mean" in given, suggested)

    def _choose_channels(self) -> list[str]:
        """Try RGB and then grey inputs. Return the layers with weights, in the order they ran."""
        mean, std, causes = self.normalization.mean, self.normalization.std, []
        for self.normalize in Normalize(mean, std), NormalizeGrey(mean, std):
            try:
                ran = layers_in_order(self.blank, self.inputs(self.examples))
            except Exception as error:  # the user's own code
                causes.append(f"{type(error).__name__}: {error}")
                continue
            if causes and len({*zip(mean, std, strict=True)}) > 1:
                raise BenchError(f"{self.name} takes one channel; give one `mean` and one `std`")
            self.normalization = replace(self.normalization, grey=bool(causes))
            return ran
        height, width = self.preprocess.shape
        raise BenchError(f"{self.name} fails on {height}x{width} RGB images: {causes[0]}")

    def _find_layers(self, ran: list[str]) -> None:
        head, middle = self.layers.head, self.layers.middle
        layers = dict(self.blank.named_modules(remove_duplicate=False))
        for key, name in ("head", head), ("middle", middle):
            if name and name not in layers:
                raise unknown(f"{key} layer", name, layers, self.name)
        # A layer with several names is listed in `ran` under its first.
        head = head and next(name for name in layers if layers[name] is layers[head])
        linear = [name for name in ran if isinstance(layers[name], nn.Linear)]
        if not linear or (head and head not in linear):
            raise BenchError(f"{self.name} must end in an nn.Linear, its head")
        distilled = not head and re.search("head_dist|distill", linear[-1])
        self.heads = linear[-2:] if distilled else [head or linear[-1]]
        inner = ran[: ran.index(self.heads[0])]
        self.middle = middle or (inner[len(inner) * 2 // 3] if inner else None)

    def inputs(self, images: Tensor) -> Tensor:
        """Return what the user's net takes, for images of range 0..1."""
        normalized: Tensor = self.normalize(images)
        return normalized.clone(memory_format=torch.contiguous_format)

    def is_transformers(self, files: CheckpointFiles) -> bool:
        saved = transformers_models.saved_folder(files.path)
        return saved is not None and transformers_models.is_model(self.blank)

    def files(self, path: Path) -> CheckpointFiles:
        """Return the files at `path`. In a `transformers` folder, the weights stand for all."""
        named = CheckpointFiles(path)
        whole = CheckpointFiles(named.main.parent) if self.is_transformers(named) else named
        if whole.main != named.main:
            raise BenchError(f"transformers reads {whole.main} in place of {path}; move one away")
        return whole

    def checkpoint(self, content: Any, where: object) -> tuple[nn.Module, Checkpoint]:
        """Return an unfilled net whose heads fit `content`, and its weights in `content`."""
        net = copy.deepcopy(self.blank)
        found = Checkpoint(content, net, where, self.layers.weights)
        with isolated(0):
            resize_heads(net, self.heads, found.weights)
        found = Checkpoint(content, net, where, self.layers.weights)
        if where == self.original_path:  # a file that is compared with it may be laid out otherwise
            found.check_choice(self.layers.weights)
        for name in self.heads:
            head = linear_at(net, name)
            if not (isinstance(head.weight, nn.Parameter) or length_and_direction(head)):
                found.unexportable = (
                    f"{self.name} computes the weight of its head {name!r} from other tensors, as "
                    "`spectral_norm` does; remove that from the head, and save the checkpoint again"
                )
        return net, found

    def read(self, files: CheckpointFiles) -> tuple[nn.Module, Weights]:
        """Return the user's own net with these weights, and the auxiliary weights that it lacks."""
        content = files.read()  # first, since it says best what is wrong with a file
        if self.is_transformers(files):
            if self.layers.weights and files.path in (
                self.original_path,
                self.original_path.parent,
            ):
                raise BenchError(
                    f"{files.path} holds one set of weights; remove `weights` (--weights)"
                )
            net, weights = self.blank, None
        else:
            net, found = self.checkpoint(content, files.path)
            if not (found.unmatched and transformers_models.is_model(net)):
                found.load_into(net)
                return net, found.auxiliary
            transformers_models.set_outputs(net, linear_at(net, self.heads[0]).out_features)
            weights = found.weights
        with isolated(0):
            net = transformers_models.read(net, files.path, weights)
        Checkpoint(net.state_dict(), net, files.path).load_into(net)  # which refuses NaN
        return net, {}

    def classifier(self, net: nn.Module, where: object) -> Classifier:
        """Take `net` apart into the one model shape, and check that its outputs stay the same."""
        with isolated(0), torch.no_grad():
            expected, by_layer = with_linear_outputs(net, self.inputs(self.examples))
            head = joined_head(net, self.heads)
            if self.middle:
                mark_middle(net.get_submodule(self.middle))
            normalize = copy.deepcopy(self.normalize)
            encoder = Headless(normalize, net, self.heads, self.preprocess.shape)
            try:
                try_channels_last(encoder, self.examples)
            except Exception as error:  # the user's own code, which ran while it had its head
                raise BenchError(
                    f"{self.name} fails once its head {self.heads[-1]!r} is replaced "
                    f"({type(error).__name__}: {error}); `forward` must only call the head, and "
                    "reach it as a submodule"
                ) from error
            model = Classifier(encoder, head)
            if not gives(expected, model.eval()(self.examples)):
                others = [
                    n for n in by_layer if n not in self.heads and gives(expected, by_layer[n])
                ]
                cause = (
                    f"they are those of {others[-1]!r}, so name that layer with `head`"
                    if others
                    else "it does more than a linear layer at its end, such as dividing by a "
                    "temperature. Give an architecture that returns the layer's plain output"
                )
                raise BenchError(
                    f"with {where}, the outputs of {self.name} are not those of its layer "
                    f"{self.heads[-1]!r}, nor their softmax; {cause}"
                )
        return model

    def code_key(self) -> str:
        """Digest the net's code and settings, with all that turns an image into its input."""
        code = code_digest(type(module) for module in self.blank.modules())
        inputs = repr(self.preprocess), self.normalization.mean, self.normalization.std
        return digest(code, stable_repr((self.blank, self.source.arguments)), self.middle, inputs)
