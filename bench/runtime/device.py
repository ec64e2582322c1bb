"""Choose the device, and say what it is."""

import ctypes
import os
import platform
from functools import cache

import torch

from unlearnbench.errors import BenchError, unknown

PRECISIONS = ("auto", "float32", "mixed")


def choose_device(name: str | None = None) -> torch.device:
    """The named device; with no name CUDA, else MPS, else the CPU."""
    keep_freed_memory()
    present = {
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if name in (None, "auto"):
        return torch.device(next(kind for kind, count in present.items() if count))
    kind, _, index = str(name).partition(":")
    if kind not in present or not (index or "0").isdecimal():
        raise BenchError(f"unknown device {name!r}; use cpu, mps, cuda or cuda:N")
    if int(index or 0) >= present[kind]:
        raise BenchError(
            f"--device={name}, but PyTorch sees {present[kind]} {kind} device(s) here; "
            "leave --device out to use the best one present"
        )
    return torch.device(str(name))


def precision_setting() -> str:
    setting = os.environ.get("UNLEARNBENCH_PRECISION") or "auto"
    if setting not in PRECISIONS:
        raise unknown("precision", setting, PRECISIONS, "UNLEARNBENCH_PRECISION")
    return setting


@cache
def has_bfloat16(device: torch.device) -> bool:
    """In hardware, as on Ampere and later GPUs, and on CPUs with AVX-512 BF16."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def mixed_training(device: torch.device) -> bool:
    return precision_setting() != "float32" and has_bfloat16(device)


def mixed_encoding(device: torch.device) -> bool:
    """For CLIP's trunk. A CPU has only bfloat16, which moves the scores, so there it is opt-in."""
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


@cache
def keep_freed_memory() -> None:
    """Stop glibc from unmapping each freed activation, only to fault it in on the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 512 << 20)
