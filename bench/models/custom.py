"""Put a torchvision, timm or user's model into the one model shape."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from unlearnbench.errors import BenchError, unknown
from unlearnbench.models.architectures import Normalize
from unlearnbench.models.checkpoint import load_whole, read_weights, unwrapped, weights_digest
from unlearnbench.models.classifier import Classifier, mark_middle
from unlearnbench.models.model_set import LazyModel
from unlearnbench.runtime.seeding import isolated
from unlearnbench.system import imports as registry
from unlearnbench.system.hashing import code_digest, digest
from unlearnbench.tasks.custom_suite import SuiteConfig

NEVER = -1e4  # the bias of a stand-in for a deleted row


class Tap(nn.Module):
    """Stands where the head stood and keeps its input, whatever the model does afterwards."""

    def __init__(self, outputs: int):
        super().__init__()
        self.outputs = outputs
        self.seen: list[Tensor] = []

    def forward(self, features: Tensor) -> Tensor:
        self.seen[:] = [features]
        return features.new_zeros(*features.shape[:-1], self.outputs)


class Headless(nn.Module):
    def __init__(self, normalize: Normalize, net: nn.Module, head: str, outputs: int):
        super().__init__()
        self.normalize, self.net, self.tap = normalize, net, Tap(outputs)
        net.set_submodule(head, self.tap)

    def forward(self, images: Tensor) -> Tensor:
        self.net(self.normalize(images).contiguous())  # users' code may call `view`
        return self.tap.seen.pop()


def constructor(own: SuiteConfig) -> Callable[..., object]:
    if not isinstance(own.architecture, str):
        return own.architecture
    library, _, name = own.architecture.partition(":")
    if library == "torchvision":
        from torchvision import models

        if name not in models.list_models(models):
            raise unknown("torchvision model", name, models.list_models(models))
        return partial(models.get_model, name)
    if library == "timm":
        import timm

        if not timm.is_model(name):
            raise unknown("timm model", name, timm.list_models())
        return partial(timm.create_model, name)
    if not name:
        raise BenchError(f"architecture {library!r}: write torchvision:{library} or timm:{library}")
    found: Callable[..., object] = registry.load(own.architecture, own.folder)
    return found


class CustomArchitecture:
    def __init__(self, own: SuiteConfig):
        self.own, self.normalize = own, Normalize(own.mean, own.std)
        given = own.architecture
        self.name = getattr(given, "__name__", str(given).rpartition(":")[2][:100])
        make, side = constructor(own), own.size or 0
        with isolated(0), torch.no_grad():
            self.examples = torch.rand(2, 3, side, side)
            try:
                net = copy.deepcopy(make) if isinstance(make, nn.Module) else make(**own.arguments)
                if not isinstance(net, nn.Module):
                    raise TypeError(f"it gives a {type(net).__name__}, not an nn.Module")
                self.blank = net.cpu().eval()
                ran = self.layers_in_order(net)
            except Exception as error:  # the user's own code
                cause = f"{type(error).__name__}: {error}"
                raise BenchError(
                    f"{self.name} fails on {side}x{side} RGB images: {cause}"
                ) from error
        layers = dict(net.named_modules())
        for key, name in ("head", own.head), ("middle", own.middle):
            if name and name not in layers:
                raise unknown(f"{key} layer", name, layers, self.name)
        linear = [name for name in ran if isinstance(layers[name], nn.Linear)]
        if not linear or (own.head and own.head not in linear):
            raise BenchError(f"{self.name} must end in an nn.Linear, its head")
        self.head = own.head or linear[-1]
        inner = ran[: ran.index(self.head)]
        if middle := own.middle or (inner and inner[len(inner) * 2 // 3]):
            mark_middle(layers[middle])
        self._original = self.filled(own.checkpoint or Path())  # refused before any image is read

    def layers_in_order(self, net: nn.Module) -> list[str]:
        ran: list[str] = []
        hooks = [
            layer.register_forward_hook(lambda *_, name=name: ran.append(name))
            for name, layer in net.named_modules()
            if name and isinstance(layer, nn.Linear | nn.Conv2d)
        ]
        net(self.examples)
        for hook in hooks:
            hook.remove()
        return ran

    @torch.no_grad()
    def filled(self, path: Path) -> Classifier:
        """The head takes its rows, and whether it has a bias, from the checkpoint."""
        net = copy.deepcopy(self.blank)
        weights, head = unwrapped(read_weights(path), net), net.get_submodule(self.head)
        assert isinstance(head, nn.Linear)
        if (rows := weights.get(f"{self.head}.weight")) is not None and rows.ndim == 2:
            head.out_features = len(rows)
            head.weight = nn.Parameter(torch.empty(len(rows), head.in_features))
            has_bias = f"{self.head}.bias" in weights
            head.register_parameter(
                "bias", nn.Parameter(torch.empty(len(rows))) if has_bias else None
            )
        load_whole(net, weights, path)
        expected = net(self.normalize(self.examples).contiguous())
        plain = nn.Linear(head.in_features, head.out_features, head.bias is not None)
        plain.load_state_dict(head.state_dict(), strict=False)
        model = Classifier(
            Headless(copy.deepcopy(self.normalize), net, self.head, plain.out_features), plain
        ).eval()
        logits = model(self.examples)
        if not any(
            isinstance(expected, Tensor)
            and expected.shape == form.shape == (2, plain.out_features)
            and torch.allclose(expected, form, 1e-3, 1e-4)
            for form in (logits, logits.softmax(-1), logits.log_softmax(-1))
        ):
            raise BenchError(
                f"with {path}, the outputs of {self.name} are not those of its layer "
                f"{self.head!r}, nor their softmax; name its linear head with `head`"
            )
        return model

    @torch.no_grad()
    def network(self, model: Classifier, device: torch.device, deleted: bool = False) -> LazyModel:
        """The key holds the code and a sample of its outputs, so an edited `forward` is seen."""
        weights, code = weights_digest(model), code_digest(type(m) for m in model.modules())
        sample = model.encoder(self.examples).numpy().tobytes()
        key = digest(
            weights, code, sample, repr(model), self.own.middle, self.own.mean, self.own.std
        )
        return LazyModel(key, device, lambda: model, rows_deleted=deleted, weights=weights)

    def original(self, classes: Sequence[str], device: torch.device) -> LazyModel:
        if (rows := self._original.head.out_features) != len(classes):
            raise BenchError(
                f"{self.own.checkpoint} has {rows} outputs, but the data has {len(classes)} "
                f"classes ({', '.join(classes[:12])}); each output needs images"
            )
        return self.network(self._original, device)

    def loader(
        self, classes: Sequence[str], forget: Sequence[int], device: torch.device
    ) -> Callable[[Path, Sequence[str] | None], LazyModel]:
        retained = [name for label, name in enumerate(classes) if label not in forget]

        def load(path: Path, names: Sequence[str] | None) -> LazyModel:
            model = self.filled(path)
            count = model.head.out_features
            names = names or (retained if count == len(retained) else classes)
            if strangers := set(names) - set(classes):
                raise unknown("class", min(strangers), classes, "--rows")
            if not len(set(names)) == len(names) == count or not set(retained) <= set(names):
                raise BenchError(
                    f"{path} has {count} outputs; it needs one for each of the {len(retained)} "
                    "retained classes, and --rows must name each of its outputs once"
                )
            if list(names) != list(classes):
                model.head = widened(model.head, [classes.index(n) for n in names], len(classes))
            return self.network(model, device, deleted=count < len(classes))

        return load


@torch.no_grad()
def widened(head: nn.Linear, labels: list[int], classes: int) -> nn.Linear:
    """A head with its rows in the classes' order, in which a deleted row never wins."""
    whole = nn.Linear(head.in_features, classes, head.bias is not None or len(labels) < classes)
    whole.weight.zero_()[labels] = head.weight
    if whole.bias is not None:
        whole.bias.fill_(NEVER)[labels] = 0 if head.bias is None else head.bias
    return whole
