"""Keep one piece of work from reading or changing PyTorch's global state for the next."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn.modules import module

SETTINGS: list[tuple[Callable[[], Any], Callable[[Any], object]]] = [
    (random.getstate, random.setstate),
    (np.random.get_state, np.random.set_state),
    (torch.get_default_dtype, torch.set_default_dtype),
    (torch.get_default_device, torch.set_default_device),
    (torch.get_num_threads, torch.set_num_threads),
    (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
    (torch.is_grad_enabled, torch.set_grad_enabled),
    (torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
]
GLOBAL_HOOKS: list[dict[int, Any]] = [
    module._global_forward_hooks,
    module._global_forward_pre_hooks,
    module._global_backward_hooks,
]


def restore(get: Callable[[], Any], put: Callable[[Any], object], value: Any) -> None:
    if isinstance(value, tuple) or get() != value:
        put(value)


def keep_only(hooks: dict[int, Any], kept: set[int]) -> None:
    for handle in set(hooks) - kept:
        del hooks[handle]


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Seed every global generator and enable gradients; afterwards put all back as it was."""
    with ExitStack() as stack:
        used = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
        stack.enter_context(torch.random.fork_rng(used, device_type="cuda"))
        for get, put in SETTINGS:
            stack.callback(restore, get, put, get())
        for hooks in GLOBAL_HOOKS:
            stack.callback(keep_only, hooks, set(hooks))
        cudnn = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
        stack.enter_context(cudnn)
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        torch.set_grad_enabled(True)
        yield
