"""Read weights as people save them, without running any code in the file."""

import argparse
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from unlearnbench.errors import BenchError
from unlearnbench.system.hashing import digest

NESTS = ("state_dict", "model_state_dict", "model", "net", "weights")
WRAPPERS = ("module.", "_orig_mod.", "model.")  # DataParallel, torch.compile and Lightning

Weights = dict[str, Tensor]


def read_weights(path: Path) -> Weights:
    try:
        if path.suffix.casefold() == ".safetensors":
            return load_file(path)
        with torch.serialization.safe_globals([argparse.Namespace]):
            found = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file can raise nearly anything
        raise BenchError(
            f"{path} is not a whole safetensors file or state dict ({type(error).__name__}). A "
            "pickled model could run code, so it is refused; save `model.state_dict()` instead"
        ) from error
    while isinstance(found, Mapping) and found:
        if all(isinstance(value, Tensor) for value in found.values()):
            return dict(found)
        found = next((found[key] for key in NESTS if isinstance(found.get(key), Mapping)), None)
    raise BenchError(f"{path} holds no state dict, neither at its top nor under {', '.join(NESTS)}")


def unwrapped(weights: Weights, model: nn.Module) -> Weights:
    """Without the prefixes that wrappers put before every name."""
    names = set(model.state_dict())
    while names.isdisjoint(weights):
        prefix = next((p for p in WRAPPERS if all(n.startswith(p) for n in weights)), None)
        if prefix is None or not weights:
            break
        weights = {name.removeprefix(prefix): value for name, value in weights.items()}
    return weights


def load_whole(model: nn.Module, weights: Weights, path: Path) -> None:
    try:
        model.load_state_dict(weights, strict=True)
    except RuntimeError as error:
        causes = (line.strip()[:200] for line in str(error).splitlines()[1:4])
        raise BenchError(f"{path} does not fit the architecture: {' '.join(causes)}") from error
    if broken := [name for name, value in weights.items() if value.isnan().any()]:
        raise BenchError(f"{path} holds NaN in {broken[0]}")


def weights_digest(model: nn.Module) -> str:
    """Of the values, so that the file's format and its prefixes do not matter."""
    state = sorted(model.state_dict().items())
    raw = (value.flatten().contiguous().view(torch.uint8).numpy().tobytes() for _, value in state)
    return digest([name for name, _ in state], *map(digest, raw))
