from types import SimpleNamespace

import pytest
import torch

from unlearnbench import BenchError
from unlearnbench.runtime.memory import BatchSize


def test_the_size_halves_until_the_work_fits():
    size, tried = BatchSize(128), []

    def work():
        tried.append(size.images)
        if size.images > 20:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return "done"

    assert (size.backing_off(work), tried) == ("done", [128, 64, 32, 16])


def test_what_never_fits_is_a_message_and_other_errors_pass_through():
    with pytest.raises(BenchError, match="even for one image"):
        BatchSize(2).backing_off(lambda: torch.empty(1 << 50))
    with pytest.raises(RuntimeError, match="size"):
        BatchSize(2).backing_off(lambda: torch.ones(2) @ torch.ones(3))


@pytest.mark.parametrize(
    ("gib", "side", "images"), [(80, 224, 256), (8, 224, 32), (8, 32, 2048), (1, 2048, 1)]
)
def test_a_batch_fits_the_gpu(gib, side, images, monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gib << 30)
    )
    assert BatchSize.fitting(torch.device("cuda"), side * side).images == images
