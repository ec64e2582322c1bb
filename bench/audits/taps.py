"""Read and replace the activations inside any network, by watching the operations that it runs.

The harness watches calls to convolutions, linear layers, attention and normalisation, whatever
modules they come from. So no wrapper or mark of a method's can hide a layer.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

# Each watched operation, with the axis on which its input has the channels.
WEIGHTED: dict[object, int] = {F.conv1d: 1, F.conv2d: 1, F.linear: -1}
WEIGHTED[F.multi_head_attention_forward] = -1
NORMS: dict[object, int] = {F.batch_norm: 1, F.group_norm: 1, F.layer_norm: -1, F.rms_norm: -1}
CHANNEL_AXES = WEIGHTED | NORMS

# The number of weighted operations so far, and of norms since the last one (or -1 for the next
# weighted one). A model that folds its norms away for inference keeps its places.
Place = tuple[int, int]
Visit = Callable[[Place, Tensor, int], Tensor | None]


@dataclass(frozen=True)
class Tap:
    """The input of one watched operation."""

    place: Place
    shape: tuple[int, ...]  # with two images
    image_axis: int
    channel_axis: int
    name: str = field(compare=False)

    @property
    def channels(self) -> int:
        return self.shape[self.channel_axis]

    def fits(self, x: Tensor, count: int) -> bool:
        """Return whether `x` is this tap for `count` images. A model's path may depend on them."""
        shape = list(self.shape)
        shape[self.image_axis] = shape[self.image_axis] // 2 * count
        return list(x.shape) == shape

    def positions(self, x: Tensor, count: int) -> Tensor:
        """Return the activation as (images, positions, channels)."""
        x = x.movedim((self.image_axis, self.channel_axis), (0, -1))
        return x.reshape(count, -1, self.channels).float()

    def mapped(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """Apply an affine map to the channels at each position. `weight` is (inputs, outputs)."""
        y = x.movedim(self.channel_axis, -1).float() @ weight + bias
        y = y.movedim(-1, self.channel_axis)
        return torch.empty_like(x).copy_(y)  # the model may rely on the layout in memory


class Watcher(TorchFunctionMode):
    """Shows each watched input to `visit`. What that returns replaces the input from then on."""

    def __init__(self, visit: Visit):
        super().__init__()
        self.visit, self.weighted, self.norms = visit, 0, 0
        self.old: Tensor | None = None
        self.new: Tensor | None = None

    def swapped(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self.swapped, value))
        return self.new if value is self.old else value

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if args and func in CHANNEL_AXES:
            place = self.weighted, -1 if func in WEIGHTED else self.norms
            self.weighted += func in WEIGHTED
            self.norms = 0 if func in WEIGHTED else self.norms + 1
            new = self.visit(place, self.swapped(args[0]), CHANNEL_AXES[func])
            if new is not None:
                self.old, self.new = args[0], new
        keywords = {name: self.swapped(value) for name, value in (kwargs or {}).items()}
        return func(*self.swapped(args), **keywords)


def run(
    encoder: nn.Module, images: Tensor, edits: Mapping[Tap, Callable[[Tensor], Tensor | None]]
) -> Tensor:
    """Return the encoder's output. Each tap's function sees it, and may return a replacement."""
    taps = {tap.place: tap for tap in edits}

    def visit(place: Place, x: Tensor, channel_axis: int) -> Tensor | None:
        tap = taps.get(place)
        return edits[tap](x) if tap and tap.fits(x, len(images)) else None

    with Watcher(visit):
        features: Tensor = encoder(images)
    return features


def read(
    encoder: nn.Module, images: Tensor, taps: Sequence[Tap], keep: Callable[[Tap, Tensor], Tensor]
) -> tuple[dict[Tap, Tensor], Tensor]:
    """Return what `keep` makes of each tap's activation, and the encoder's output."""
    seen: dict[Tap, Tensor] = {}

    def store(tap: Tap, x: Tensor) -> None:
        seen[tap] = keep(tap, x)

    return seen, run(encoder, images, {tap: partial(store, tap) for tap in taps})


@contextmanager
def naming(encoder: nn.Module) -> Iterator[dict[Tensor, str]]:
    """Hold the name of the outermost module that has returned each tensor so far."""
    names: dict[Tensor, str] = {}

    def note(name: str, module: nn.Module, inputs: tuple[Any, ...], output: object) -> None:
        for tensor in output if isinstance(output, tuple) else (output,):
            passed_on = any(tensor is given for given in inputs)
            if isinstance(tensor, Tensor) and not (passed_on and tensor in names):
                names[tensor] = name

    with ExitStack() as hooks:
        for name, module in encoder.named_modules():
            if name and not isinstance(module, torch.jit.ScriptModule):
                hooks.enter_context(module.register_forward_hook(partial(note, name)))
        yield names


@torch.no_grad()
def all_taps(encoder: nn.Module, images: Tensor) -> list[Tap]:
    """Return a tap for each activation that a watched operation reads, given three images."""
    larger: dict[Place, torch.Size] = {}
    taps: dict[Tensor, Tap] = {}

    def measure(place: Place, x: Tensor, channel_axis: int) -> None:
        larger[place] = x.shape

    def add(place: Place, x: Tensor, channel_axis: int) -> None:
        # The images lie along the one axis that grows with their number.
        grown = [a for a, size in enumerate(larger.get(place, ())[: x.ndim]) if size != x.shape[a]]
        if place[0] and x not in taps and len(grown) == 1 and grown[0] != channel_axis % x.ndim:
            name = names.get(x, f"step {place[0]}")
            if any(tap.name == name for tap in taps.values()):
                name = f"{name} ({len(taps) + 1})"
            taps[x] = Tap(place, tuple(x.shape), grown[0], channel_axis, name)

    with Watcher(measure):
        encoder(images[:3].clone())
    with naming(encoder) as names, Watcher(add):
        encoder(images[:2].clone())
    return list(taps.values())


@torch.no_grad()
def block_taps(encoder: nn.Module, images: Tensor, taps: Sequence[Tap]) -> list[Tap]:
    """Return the taps between blocks: those that no path of the network goes around.

    Two images get the same output when such a tap is zeroed. Where several lie between the same
    two weighted operations, the last one stands for them.
    """

    def difference(*zeroed: Tap) -> float:
        outputs = run(encoder, images[:2].clone(), dict.fromkeys(zeroed, torch.zeros_like))
        return float((outputs[0] - outputs[1]).norm())

    usual, found = difference(), dict[int, Tap]()
    for tap in reversed(taps):
        if tap.place[0] not in found and difference(tap) <= 1e-4 * usual:
            found[tap.place[0]] = tap
    return list(reversed(found.values()))
