"""Choose the device, and say what it is."""

import os
import platform
from functools import cache

import torch
from torch import Tensor

from unlearnbench.errors import BenchError, unknown

# CUDA has copied the source when a non-blocking upload returns. MPS reads it later, by which time
# a temporary tensor may have been freed.
COPIES_SOURCE = {"cuda"}
PRECISIONS = ("auto", "float32", "mixed")


def cuda_devices() -> int:
    """Return how many GPUs work. `device_count` also counts those behind too old a driver."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


@cache
def has_mps() -> bool:
    """Virtual Macs report MPS, but cannot allocate on it."""
    try:
        return torch.backends.mps.is_available() and torch.ones(1, device="mps").item() == 1
    except RuntimeError:
        return False


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Move a tensor to the device, without waiting for the device where that is safe."""
    return tensor.to(device, non_blocking=device.type in COPIES_SOURCE)


def choose_device(name: str | None = None) -> torch.device:
    """Return the named device. With no name, return CUDA, else MPS, else the CPU."""
    present = {"cuda": cuda_devices(), "mps": int(has_mps()), "cpu": 1}
    if name in (None, "auto"):
        name = next(kind for kind, count in present.items() if count)
    kind, _, index = str(name).partition(":")
    if kind not in present or not (index or "0").isdecimal():
        raise BenchError(f"unknown device {name!r}; use cpu, mps, cuda or cuda:N")
    if int(index or 0) >= present[kind]:
        raise BenchError(
            f"--device={name}, but PyTorch sees {present[kind]} {kind} device(s) here; "
            "leave --device out to use the best one present"
        )
    if kind == "cuda":
        torch.cuda.init()  # `isolated` seeds only the generators that exist
    return torch.device(str(name))


def precision_setting() -> str:
    setting = os.environ.get("UNLEARNBENCH_PRECISION") or "auto"
    if setting not in PRECISIONS:
        raise unknown("precision", setting, PRECISIONS, "UNLEARNBENCH_PRECISION")
    return setting


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware has it, as Ampere GPUs and AVX-512 BF16 CPUs do."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def mixed_training(device: torch.device) -> bool:
    return precision_setting() != "float32" and has_bfloat16(device)


def mixed_encoding(device: torch.device) -> bool:
    """Return whether CLIP's trunk runs in mixed precision. On a CPU that moves the scores."""
    return mixed_training(device) and (device.type == "cuda" or precision_setting() == "mixed")


def precision(device: torch.device) -> str:
    if mixed_encoding(device):
        return "mixed"
    return "mixed training" if mixed_training(device) else "float32"


def synchronize(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    level = torch.backends.cpu.get_cpu_capability() if device.type == "cpu" else "MPS"
    return f"{platform.machine()} {level}, {torch.get_num_threads()} threads"
