"""A device that computes on the CPU, but is as strict as CUDA and MPS together.

It raises where tensors of two devices meet, and on float64. It records each upload that only CUDA
makes safe, and each wait for the device inside a training step. Importing it takes PyTorch's one
slot for a private backend for good, so it needs a process of its own.
"""

import sys
from collections import Counter
from pathlib import Path

import torch
from torch.utils import _foreach_utils, backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
INDEXES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
FILLS = {aten.fill_, aten.masked_fill, aten.masked_fill_, aten.index_fill, aten.index_fill_}
# The host needs these results, or their sizes, before it can go on.
BLOCKING = {aten._local_scalar_dense, aten.equal, aten.allclose, aten.nonzero, aten.bincount}
BLOCKING |= {aten.masked_select, aten._unique2, aten.unique_dim, aten._linalg_check_errors}
TORCH = str(Path(torch.__file__).parent)

faults = Counter()  # by what happened and where
operations = Counter()


class Module(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


backend_registration._setup_privateuseone_for_python_backend("sim", Module())
DEVICE = torch.device("sim", 0)


def callers():
    frame = sys._getframe()
    while frame := frame.f_back:
        if frame.f_code.co_filename != __file__ and not frame.f_code.co_filename.startswith(TORCH):
            yield frame


def record(what, frame):
    faults[f"{what} at {Path(frame.f_code.co_filename).name}:{frame.f_lineno}"] += 1


def waits():
    """Work that is off the clock, such as filling the cache, is no part of a step."""
    frames = list(callers())
    names = [frame.f_code.co_name for frame in frames]
    if "descend" in names and not {"entry", "resident"} & set(names[: names.index("descend")]):
        record("a wait inside a training step", frames[0])


def transfers(source, to_device, non_blocking):
    if isinstance(source, OnDevice) == to_device:
        return
    if not non_blocking:
        waits()
    elif (frame := next(callers())).f_code.co_name != "upload" or not to_device:
        record("an unsafe non-blocking copy", frame)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("MPS has no float64")
        layout = values.shape, values.stride(), values.storage_offset()
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, *layout, dtype=values.dtype, device=DEVICE
        )
        tensor.values_ = values
        return tensor

    def __repr__(self):
        return f"OnDevice({self.values_})"

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        result = execute(op, *args, **kwargs or {})
        if torch.Tag.inplace_view in op.tags:
            return return_and_correct_aliasing(op, args, kwargs or {}, result)
        return result


def refuse_mixing(op, args, kwargs):
    family, operands = op.overloadpacket, tree_leaves((args, kwargs))
    if any(isinstance(one, torch.Generator) for one in operands):
        raise RuntimeError(f"{op}: a CPU generator cannot fill a tensor on the device")
    if family in INDEXES:
        if not isinstance(args[0], OnDevice):
            raise RuntimeError(f"{op}: a CPU tensor cannot take indices from the device")
        indices = [index for index in args[1] if index is not None]
        if any(not isinstance(i, OnDevice) or i.dtype == torch.bool for i in indices):
            waits()
        operands = args[2:3]
    takes_scalars = torch.Tag.pointwise in op.tags or family in FILLS | INDEXES
    takes_scalars |= "_foreach" in op.name()
    for one in operands:
        if isinstance(one, torch.Tensor) and not isinstance(one, OnDevice):
            is_output = op._schema.is_mutable and one is args[0]
            if one.ndim or is_output or not takes_scalars:
                raise RuntimeError(f"{op}: its tensors are on two devices")


def execute(op, *args, **kwargs):
    operations[op.overloadpacket] += 1
    stays = (kwargs.get("device") or DEVICE).type == DEVICE.type
    if op is aten._to_copy.default:
        stays = (kwargs.get("device") or args[0].device).type == DEVICE.type
        transfers(args[0], stays, kwargs.get("non_blocking"))
    elif op is aten.copy_.default:
        stays = isinstance(args[0], OnDevice)
        transfers(args[1], stays, any(args[2:]))
    else:
        refuse_mixing(op, args, kwargs)
    if op.overloadpacket in BLOCKING:
        waits()
    wrappers = {id(t.values_): t for t in tree_leaves((args, kwargs)) if isinstance(t, OnDevice)}
    args, kwargs = tree_map_only(OnDevice, lambda tensor: tensor.values_, (args, kwargs))
    result = op(*args, **kwargs | ({"device": "cpu"} if "device" in kwargs else {}))

    def wrap(values):
        return wrappers[id(values)] if id(values) in wrappers else OnDevice(values)

    return tree_map_only(torch.Tensor, wrap, result) if stays else result


# Tensors are born through these three kernels, before any wrapper exists to dispatch on.
KERNELS = torch.library.Library("aten", "IMPL")
for factory in aten.empty.memory_format, aten.empty_strided.default:
    KERNELS.impl(factory, lambda *a, op=factory, **k: execute(op, *a, **k), "PrivateUse1")
KERNELS.impl(
    "_copy_from",
    lambda source, target, non_blocking=False: execute(
        aten.copy_.default, target, source, non_blocking
    ),
    "PrivateUse1",
)
for owner in _foreach_utils, sys.modules["torch.optim.optimizer"]:
    owner._foreach_supported_types.append(OnDevice)


def install():
    """Make it the device that unlearnbench chooses. Call this before any job is imported."""
    from unlearnbench.runtime import device

    device.choose_device = lambda name=None: DEVICE
    device.COPIES_SOURCE.add(DEVICE.type)
    torch.accelerator.synchronize = lambda device=None: None
    torch.autograd.set_multithreading_enabled(False)
