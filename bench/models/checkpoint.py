"""One model's weights in a checkpoint: take them out, and put others in their place."""

import re
import sys
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from unlearnbench.errors import BenchError
from unlearnbench.models.beside_weights import Sieve
from unlearnbench.models.key_matching import (
    Nest,
    Weights,
    children,
    holds_weights,
    nested,
    unwrapped,
    weight_sets,
)
from unlearnbench.models.pickles import ADVICE, StandIn, inside
from unlearnbench.system.console import printable
from unlearnbench.system.hashing import digest

# A loss's class weights and the counters of the profiler `thop` change no prediction.
HARMLESS = re.compile(r"(criterion|loss\w*)\..*|(.*\.)?total_(ops|params)")
# The classifiers on which GoogLeNet and Inception compute extra losses in training.
AUXILIARY = ("AuxLogits", "aux1", "aux2")
OTHER_KINDS = {
    "lora_A": "it holds LoRA adapters; merge them into the weights, as `merge_and_unload()` does",
    ".zero_point": "it is quantised; give the model as it was in floating point",
}


class Checkpoint:
    """The weights of `net` in a checkpoint's `content`. `choice` names one of several sets."""

    def __init__(self, content: Any, net: nn.Module, where: object, choice: str | None = None):
        self.content, self.where, wanted = content, where, tensors_of(net.state_dict())
        sets = weight_sets(content, wanted)
        if not sets or not sets[0].keys:
            states = (item.state for item in inside(content) if isinstance(item, StandIn))
            if any(isinstance(state, dict) and "_modules" in state for state in states):
                raise BenchError(f"{where} is a pickled model, which could run code; {ADVICE}")
        if not sets:
            raise BenchError(f"{where} holds no state dict; {ADVICE}")
        self.sets, best = sets, sets[0]
        self.chosen = next((one for one in sets if one.label == choice), best)
        labels = [best.label] + [
            other.label
            for other in sets[1:]
            if not all(equal(other[name], best[name]) for name in other.keys.keys() & best.keys)
        ]
        # Some libraries keep their averaged weights as a list, or in an object of their own.
        unreadable = [
            key
            for key, value in children(content)
            if re.search(r"(\b|_)ema(\b|_)", str(key), re.IGNORECASE) and holds_weights(value)
            if not any(one.nest[:1] == (key,) for one in sets)
        ]
        if len(labels + unreadable) > 1 and self.chosen.label != choice:
            raise BenchError(
                f"{where} holds several sets of weights: {', '.join(labels + unreadable)}. Say "
                f"which one ships with `weights` (--weights), as {' or '.join(labels)}"
            )
        self.copies = [s for s in sets if s.nest == self.chosen.nest and s is not self.chosen]
        self.weights: Weights = {name: self.chosen[name] for name in self.chosen.keys}
        self.auxiliary: Weights = {}
        self.unmatched: list[str] = []
        # What `get_extra_state` gives need not be a tensor. A file without it leaves the net's own.
        self.extra = {k: v for k, v in net.state_dict().items() if k not in wanted}
        self.extra_keys: list[str] = []
        self.unexportable: str | None = None  # the reason, if no result could be written
        self._sort_the_rest(wanted)

    def check_choice(self, choice: str | None) -> None:
        """Raise if `choice` is the name of no set of weights in this file."""
        if choice and choice != self.chosen.label:
            labels = " or ".join(dict.fromkeys(one.label for one in self.sets))
            raise BenchError(
                f"{self.where} holds no set of weights named {choice!r}; remove `weights` "
                f"(--weights), or give it as {labels}"
            )

    def _sort_the_rest(self, wanted: Mapping[str, Any]) -> None:
        """Keep unmatched names among the weights, for the model to translate or to refuse."""
        matched, prefix = set(self.chosen.keys.values()), self.chosen.prefix
        others = tuple(one.prefix for one in self.copies if len(one.prefix) > len(prefix))
        # What all of the architecture's names start with was left out for matching.
        ours, theirs = next(iter(self.chosen.keys.items()), ("", ""))
        rest = unwrapped(theirs.removeprefix(prefix))
        shared = ours.removesuffix(rest) if ours.endswith(rest) else ""
        for key, value in self.chosen.tensors.items():
            name = shared + unwrapped(key.removeprefix(prefix))
            if key in matched or not key.startswith(prefix) or key.startswith(others):
                continue
            if name.partition(".")[0] in AUXILIARY:
                self.auxiliary[name] = value
            elif not HARMLESS.fullmatch(name):
                self.weights[name] = value
                self.unmatched.append(key)
        for key, value in children(dict(nested(self.content))[self.chosen.nest]):
            name = shared + unwrapped(str(key).removeprefix(prefix))
            if str(key).startswith(prefix) and name in self.extra:
                self.extra[name] = value
                self.extra_keys.append(key)
        # safetensors stores tied weights under one of their names.
        tied = {wanted[name].data_ptr(): self.chosen[name] for name in self.chosen.keys}
        for name, value in wanted.items():
            if name not in self.weights and value.numel() and value.data_ptr() in tied:
                self.weights[name] = tied[value.data_ptr()]

    def load_into(self, net: nn.Module) -> None:
        try:
            net.load_state_dict(self.weights | self.extra, strict=True)
        except RuntimeError as error:
            causes = " ".join(line.strip()[:200] for line in str(error).splitlines()[1:4])
            names = " ".join(self.weights)
            causes = next((cause for mark, cause in OTHER_KINDS.items() if mark in names), causes)
            raise BenchError(f"{self.where} does not fit the architecture: {causes}") from error
        for name, value in self.weights.items():
            if value.isnan().any():
                raise BenchError(f"{self.where} holds NaN in {name}")

    def state_dict(self, weights: Weights) -> dict[Any, Any]:
        """Return the items of the dictionary that held the weights, with these in their place."""
        if self.unexportable:
            raise BenchError(f"no result can be exported: {self.unexportable}")
        old = dict(nested(self.content))[self.chosen.nest]
        new, written = dict(old), set()

        def put(key: str, value: Tensor) -> None:
            if key not in old:  # it was pruned, and training may have revived some of it
                put(f"{key}_mask", old[f"{key}_mask"].bool() | (value != 0))
                key += "_orig"
            new[key] = value.to(old[key].dtype).clone(memory_format=torch.contiguous_format)
            written.add(key)
            if (new[key].isinf() & ~value.isinf()).any():
                raise BenchError(
                    f"{key} has grown too large for {old[key].dtype}, its type on disk"
                )

        # Strict loading needs a second copy's names, so that copy gets the new weights too.
        for one in (self.chosen, *self.copies):
            for name, key in one.keys.items():
                fits = one is self.chosen or one[name].shape == weights[name].shape
                put(key, weights[name] if fits else torch.zeros_like(one[name]))
        for key in old.keys() - written:
            if key in self.unmatched:
                raise BenchError(
                    f"{self.where} has the outdated name {key}; load it into your model, and "
                    "save it again"
                )
            if not set(AUXILIARY).isdisjoint(str(key).split(".")):
                put(key, torch.zeros_like(old[key]))
            elif holds_weights(old[key]) and (
                isinstance(old[key], Tensor) or key in self.extra_keys
            ):
                raise BenchError(
                    f"{self.where} holds {key} among the model's weights, and that could keep what "
                    "is to be forgotten; save the state dict of the classifier alone"
                )
        return new

    def tensors_only(self, weights: Weights) -> Weights:
        """Return what a safetensors file can hold of `state_dict(weights)`."""
        kept, nest = tensors_of(self.state_dict(weights)), self.chosen.nest
        left_out = [
            (*place, key)
            for place, value in nested(self.content)
            if place == nest[: len(place)]
            for key, _ in children(value)
            if (key not in kept if place == nest else key != nest[len(place)])
        ]
        name_left_out(left_out, "safetensors holds the weights alone")
        return kept

    def replaced(self, weights: Weights) -> Any:
        """Return the whole content with these weights, and with no optimiser or other copy."""
        sieve, nest = Sieve([one.nest for one in self.sets]), self.chosen.nest
        items = self.state_dict(weights)
        beside = {key: value for key, value in items.items() if not isinstance(value, Tensor)}
        items = sieve.kept(beside, nest) | tensors_of(items)
        new = sieve.refilled(dict(nested(self.content))[nest], items, nest)
        content = sieve.replaced(self.content, nest, new)
        name_left_out(sieve.left_out, "they could keep what was forgotten")
        return content


def name_left_out(places: list[Nest], reason: str) -> None:
    if places:
        names = ", ".join(".".join(map(str, place)) for place in places)
        print(printable(f"left out of the export, since {reason}: {names}"), file=sys.stderr)


def tensors_of(state: Mapping[str, Any]) -> Weights:
    return {name: value for name, value in state.items() if isinstance(value, Tensor)}


def equal(one: Tensor, other: Tensor) -> bool:
    return one.dtype == other.dtype and torch.equal(one, other)


def weights_digest(weights: Mapping[str, Tensor]) -> str:
    """Digest the values, so that the file's format and its prefixes do not matter."""
    state = sorted(tensors_of(weights).items())
    raw = (value.flatten().contiguous().view(torch.uint8).numpy().tobytes() for _, value in state)
    return digest([name for name, _ in state], *map(digest, raw))
