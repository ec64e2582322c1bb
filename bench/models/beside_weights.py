"""What an export keeps of the values that a checkpoint holds beside its weights."""

import copy
import re
from collections.abc import Collection, Mapping
from typing import Any

from torch import Tensor

from unlearnbench.models.key_matching import MAX_DEPTH, Nest, children, holds_weights
from unlearnbench.models.pickles import ORIGIN, StandIn, inside, origin_of

LAYER_KEY = re.compile(r".*\..*|weight|bias|exp_avg.*|momentum_buffer")


class Sieve:
    """Copies content without any weights but the new ones. `left_out` names all that it drops.

    `networks` are the places of the known sets of weights.
    """

    def __init__(self, networks: Collection[Nest]):
        self.networks = networks
        self.left_out: list[Nest] = []

    def replaced(self, value: Any, target: Nest, new: Any, nest: Nest = ()) -> Any:
        """Return `value`, which lies at `nest`, with `new` at `target`."""
        if nest == target:
            return new
        step = target[len(nest)]
        kept = self.kept({key: child for key, child in children(value) if key != step}, nest)
        kept[step] = self.replaced(value[step], target, new, (*nest, step))
        if isinstance(value, Mapping):
            return self.refilled(value, kept, nest)
        return type(value)(kept.get(place) for place in range(len(value)))

    def refilled(self, old: Any, items: Mapping[Any, Any], nest: Nest) -> Any:
        """Return a dictionary of the class and order of `old`, with these items."""
        new = copy.copy(old)
        new.clear()
        for key in filter(items.__contains__, old):
            new[key] = items[key]
        if (origin := origin_of(old)) is None:
            return new
        setattr(new, ORIGIN, origin := copy.copy(origin))
        state, origin.state = origin.state, None
        if holds_weights([origin, None if isinstance(state, dict) else state]):
            delattr(new, ORIGIN)
            self.left_out.append((*nest, "__class__"))
        elif isinstance(state, dict):
            # Some classes, such as EasyDict, hold each item as an attribute too.
            twice = [
                k
                for k in state
                if k in old and (items.get(k) is not old[k] or has_tensor(state[k]))
            ]
            own = self.kept({k: v for k, v in state.items() if k not in twice}, nest)
            origin.state = own | {key: items[key] for key in twice if key in items}
        else:
            origin.state = state
        return new

    def kept(self, items: Mapping[Any, Any], nest: Nest) -> dict[Any, Any]:
        """Return these items without the weights that they are or hold."""
        kept = {}
        for key, value in items.items():
            place = (*nest, key)
            if not holds_weights(value):
                kept[key] = value
            elif self._is_settings(value, place):
                kept[key] = self.refilled(value, self.kept(value, place), place)
            elif isinstance(value, StandIn) and self._is_settings_object(value, place):
                kept[key] = copy.copy(value)
                kept[key].state = self.kept(value.state, place)
            else:
                self.left_out.append(place)
        return kept

    def _is_settings(self, value: Any, nest: Nest) -> bool:
        """Whether this is a dictionary, but no network or optimiser, whose vectors must go too."""
        if not isinstance(value, Mapping) or nest in self.networks or len(nest) > MAX_DEPTH:
            return False
        return {"param_groups", "_modules"}.isdisjoint(value) and not any(
            has_tensor(child) and (not isinstance(key, str) or LAYER_KEY.fullmatch(key))
            for key, child in value.items()
        )

    def _is_settings_object(self, value: StandIn, nest: Nest) -> bool:
        return self._is_settings(value.state, nest) and not holds_weights([value.arguments, *value])


def has_tensor(value: Any) -> bool:
    return any(isinstance(item, Tensor) for item in inside(value))
