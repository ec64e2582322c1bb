"""Turn a method's result back into weights of the architecture that it started from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from unlearnbench.errors import BenchError
from unlearnbench.models.checkpoint import Checkpoint, tensors_of
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.headless import linear
from unlearnbench.models.key_matching import Weights
from unlearnbench.models.last_block import LastBlock
from unlearnbench.models.model_set import LazyModel

TOLERANCE = 2e-3  # of a logit, relative to the usual logit's size


def refusal(reason: str) -> BenchError:
    return BenchError(f"the result cannot be exported: {reason}")


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def encoder_weights(result: Classifier, level: str, original: LazyModel) -> Weights:
    """Return the weights that the method could train, under their names in the user's net."""
    state = {name: value.cpu() for name, value in tensors_of(result.encoder.state_dict()).items()}
    part = original.model.encoder if level == "all" else nn.Identity()
    part = original.halves[1] if level == "last-block" else part
    wanted = tensors_of(part.state_dict())
    found = Checkpoint(state, part, "the result").weights if state and wanted else state
    shapes = [{name: value.shape for name, value in one.items()} for one in (found, wanted)]
    if changed := sorted(name for name, _ in shapes[0].items() ^ shapes[1].items()):
        raise refusal(f"the method added, removed or resized the encoder's {changed[0]}")
    named = part.in_encoder(found) if isinstance(part, LastBlock) else found
    return {name.removeprefix("net."): value for name, value in named.items()}


def affine_form(adapter: nn.Module, width: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """Return A and c in float64, such that `adapter(x)` is `x @ A + c`."""
    trials = torch.randn(64, width)
    points = torch.cat([torch.zeros(1, width), torch.eye(width), trials])
    with evaluating(adapter):
        offset, moved, tried = adapter(points.to(like)).cpu().double().split([1, width, 64])
    matrix = moved - offset
    if not close(trials.double() @ matrix + offset, tried):
        name = type(adapter).__name__
        raise refusal(f"its adapter ({name}) is not linear, so it cannot be folded into the head")
    return matrix, offset[0]


def folded_head(result: Classifier, whole: nn.Linear, rows: Sequence[int]) -> nn.Linear:
    """Return the original's head `whole` with the result's adapter and head in `rows`."""
    head = result.head
    weight = head.weight.cpu().double()
    bias = torch.zeros(len(weight)).double() if head.bias is None else head.bias.cpu().double()
    if type(result.adapter) is not nn.Identity:
        matrix, offset = affine_form(result.adapter, whole.in_features, head.weight)
        weight, bias = weight @ matrix.T, bias + weight @ offset
    if weight.shape != (len(rows), whole.in_features):
        raise refusal(f"the method changed the head's shape to {tuple(weight.shape)}")
    if whole.out_features == 1:  # the one logit is the second class's lead
        weight, bias, rows = weight.diff(dim=0), bias.diff(), [0]
    if whole.bias is None and bias.abs().max() > TOLERANCE:
        raise refusal("it needs a bias in the head, and your model's head has none")
    folded = linear(whole.weight, whole.bias)
    folded.weight[rows] = weight.to(folded.weight)
    if folded.bias is not None:
        folded.bias[rows] = bias.to(folded.bias)
    return folded


def close(found: Tensor, expected: Tensor) -> bool:
    scale = 1 + float(expected.abs().median())
    return found.shape == expected.shape and found.allclose(expected, TOLERANCE, TOLERANCE * scale)


def check_same(
    result: Classifier, level: str, original: LazyModel, folded: Classifier, batches: list[Tensor]
) -> None:
    """Raise unless the folded model gives the result's log-probabilities on these images."""
    frozen = original.model.encoder if level == "head" else nn.Identity()
    frozen = original.halves[0] if level == "last-block" else frozen
    folded = folded.to(original.device)
    with evaluating(result):
        for images in batches:
            expected = result(frozen(images).to(result.head.weight)).to(images)
            if not expected.isfinite().all():
                raise refusal("its outputs hold NaN or infinity")
            if not close(folded(images).log_softmax(1), expected.log_softmax(1)):
                raise refusal(
                    "its weights alone do not give its outputs; the method added a hook, a layer "
                    "or a step that your architecture does not have"
                )
