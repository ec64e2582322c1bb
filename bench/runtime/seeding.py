"""Run a piece of work on seeded generators and PyTorch's default settings, then restore both."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import backends
from torch.nn.modules import module

from unlearnbench.runtime.device import has_mps


class Setting(NamedTuple):
    get: Callable[[], Any]
    put: Callable[[Any], object]
    wanted: Any = None  # with None, the caller's value stays in force


def attribute(owner: object, name: str, wanted: Any) -> Setting:
    return Setting(partial(getattr, owner, name), partial(setattr, owner, name), wanted)


SETTINGS = [
    Setting(torch.get_default_dtype, torch.set_default_dtype, torch.float32),
    Setting(torch.get_default_device, torch.set_default_device, torch.device("cpu")),
    Setting(torch.get_num_threads, torch.set_num_threads),
    Setting(torch.is_anomaly_enabled, torch.set_anomaly_enabled, False),
    Setting(torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms, False),
    attribute(backends.mkldnn, "enabled", True),
    attribute(backends.cudnn, "enabled", True),
    attribute(backends.cudnn, "benchmark", False),
    attribute(backends.cudnn, "deterministic", True),
    *(
        Setting(
            partial(torch.is_autocast_enabled, d), partial(torch.set_autocast_enabled, d), False
        )
        for d in ("cpu", "cuda", "mps")
    ),
]
# PyTorch has two interfaces to reduced precision in float32. Once they disagree, reading the older
# one raises, so both are saved, and the older one is set first.
OLDER_PRECISION = [
    Setting(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "highest"),
    attribute(backends.cudnn, "allow_tf32", False),
]
PRECISION_OWNERS: list[Any] = [
    backends,
    backends.cuda.matmul,
    *(backends.cudnn, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv),  # type: ignore[attr-defined]
]
GLOBAL_HOOKS: list[dict[int, Any]] = [
    module._global_forward_hooks,
    module._global_forward_pre_hooks,
    module._global_backward_hooks,
    module._global_backward_pre_hooks,
]


def set_to(setting: Setting, value: Any) -> None:
    if setting.get() != value:
        setting.put(value)


def refill(hooks: dict[int, Any], saved: dict[int, Any]) -> None:
    hooks.clear()
    hooks.update(saved)


def full_precision(stack: ExitStack) -> None:
    for owner in reversed(PRECISION_OWNERS):
        stack.callback(setattr, owner, "fp32_precision", owner.fp32_precision)
    for setting in OLDER_PRECISION:
        with suppress(RuntimeError):
            stack.callback(setting.put, setting.get())
    for owner in PRECISION_OWNERS:
        owner.fp32_precision = "none"
    for setting in OLDER_PRECISION:
        setting.put(setting.wanted)


def seed_generators(stack: ExitStack, seed: int) -> None:
    stack.callback(random.setstate, random.getstate())
    stack.callback(np.random.set_state, np.random.get_state())
    stack.callback(torch.set_rng_state, torch.get_rng_state())
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        torch.cuda.manual_seed_all(seed)
    if has_mps():
        stack.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        torch.mps.manual_seed(seed)


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Work inside neither sees the caller's global settings nor leaves its own behind."""
    with ExitStack() as stack:
        for setting in SETTINGS:
            stack.callback(set_to, setting, setting.get())
            if setting.wanted is not None:
                set_to(setting, setting.wanted)
        full_precision(stack)
        for hooks in GLOBAL_HOOKS:
            stack.callback(refill, hooks, dict(hooks))
            hooks.clear()
        seed_generators(stack, seed)
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        yield
