"""Name the weights that a scorecard is about."""

import hashlib
from weakref import WeakKeyDictionary

from safetensors.torch import save
from torch import Tensor, nn

from unlearnbench.models.model_set import LazyModel
from unlearnbench.results.scorecard import Weights

_named: WeakKeyDictionary[LazyModel, Weights] = WeakKeyDictionary()


def weights_of(model: nn.Module) -> Weights:
    """Return the SHA-256 of the model's state, as a safetensors file of it would have."""
    state = {k: v for k, v in model.state_dict().items() if isinstance(v, Tensor)}
    raw = save({name: value.cpu().contiguous().clone() for name, value in state.items()})
    return Weights(sha256=hashlib.sha256(raw).hexdigest())


def weights_of_existing(network: LazyModel) -> Weights:
    """Return a checkpoint's own SHA-256 and name, where the model was read from one."""
    if network.sha256:
        return Weights(sha256=network.sha256, file=network.file[-300:] or None)
    if network not in _named:
        _named[network] = weights_of(network.model)
    return _named[network]
