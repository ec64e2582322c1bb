"""Find an architecture's weights in a checkpoint, whatever nests or wraps them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from torch import Tensor

from unlearnbench.models.pickles import StandIn, inside

# DataParallel, torch.compile, FSDP and activation checkpointing put these anywhere in a name.
WRAPPERS = {"module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}
MAX_DEPTH = 6

Weights = dict[str, Tensor]
Nest = tuple[Any, ...]  # the keys that lead to a value, from the top of a checkpoint


@dataclass
class WeightSet:
    """The tensors of one dictionary whose names are a prefix and then the architecture's."""

    nest: Nest
    prefix: str
    tensors: Weights  # all of that dictionary's
    keys: dict[str, str] = field(default_factory=dict)  # the file's name for each of ours

    @property
    def label(self) -> str:
        parts = [*map(str, self.nest), *self.prefix.split(".")[:-1]]
        return ".".join(part for part in parts if part not in WRAPPERS) or self.prefix[:-1] or "top"

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[self.keys[name]]


def children(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    return list(enumerate(value)) if type(value) in (list, tuple) else []


def nested(value: Any, nest: Nest = ()) -> Iterator[tuple[Nest, Any]]:
    yield nest, value
    if len(nest) < MAX_DEPTH:
        for key, child in children(value):
            yield from nested(child, (*nest, key))


def holds_weights(value: Any) -> bool:
    """Whether a value is or holds a matrix, a very long vector or an optimiser's state."""

    def large(shape: Any) -> bool:
        return sum(side > 1 for side in shape) > 1 or max(shape, default=0) > 10_000

    return any(
        (isinstance(item, Tensor) and item.is_floating_point() and large(item.shape))
        or (isinstance(item, Mapping) and "param_groups" in item)
        # A NumPy array's state is (version, shape, type, order, bytes).
        or (
            isinstance(item, StandIn)
            and item.name.endswith("._reconstruct")
            and large(item.state[1])
        )
        for item in inside(value)
    )


def with_masks_applied(tensors: Weights, wanted: Mapping[str, Any]) -> Weights:
    """Replace each `weight_orig` and `weight_mask` of `torch.nn.utils.prune` by their product."""
    if any(name.endswith("_orig") for name in wanted):
        return tensors
    merged = dict(tensors)
    for name in (key.removesuffix("_orig") for key in tensors if key.endswith("_orig")):
        if f"{name}_mask" in merged:
            merged[name] = merged.pop(f"{name}_orig") * merged.pop(f"{name}_mask")
    return merged


def unwrapped(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in WRAPPERS)


def short_names(wanted: Mapping[str, Any]) -> dict[str, str]:
    """Map the architecture's names, without wrappers and a prefix that all share, to themselves."""
    names = {unwrapped(name): name for name in wanted}
    names = names if len(names) == len(wanted) else {name: name for name in wanted}
    columns = zip(*(name.split(".")[:-2] for name in names), strict=False)
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, columns)))
    return {name.split(".", shared)[-1]: whole for name, whole in names.items()}


def weight_sets(content: Any, wanted: Mapping[str, Any]) -> list[WeightSet]:
    """Return the set that fits `wanted` best, and then any other sets of the same weights."""
    ours = short_names(wanted)
    sets: list[WeightSet] = []
    for nest, value in nested(content):
        tensors = {k: v for k, v in children(value) if isinstance(k, str) and isinstance(v, Tensor)}
        tensors = with_masks_applied(tensors, wanted)
        found = {"": WeightSet(nest, "", tensors)} if tensors else {}
        for key in tensors:
            for start in [0, *(dot.end() for dot in re.finditer(r"\.", key))]:
                prefix, rest = key[:start], key[start:]
                # A wrapper at the start of a name belongs to the prefix.
                inner = rest if rest.partition(".")[0] in WRAPPERS else unwrapped(rest)
                if name := ours.get(rest) or ours.get(inner):
                    found.setdefault(prefix, WeightSet(nest, prefix, tensors)).keys[name] = key
        sets += found.values()

    def fitting(one: WeightSet) -> int:
        return sum(one[name].shape == getattr(wanted[name], "shape", None) for name in one.keys)

    if not sets:
        return []
    best, *others = sorted(sets, key=lambda one: (-fitting(one), -len(one.keys)))
    # An averaged copy may lack the buffers, which can be most of the names.
    rivals = (one for one in others if 3 * fitting(one) > fitting(best))
    taken = set(best.keys.values())
    return [best, *(s for s in rivals if s.nest != best.nest or taken.isdisjoint(s.keys.values()))]
