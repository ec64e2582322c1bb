"""Mixed precision, and the CUDA path where there is a GPU."""

import pytest
import torch
from support import cli, results

from unlearnbench import evaluate
from unlearnbench.errors import BenchError
from unlearnbench.models.architectures import resnet18
from unlearnbench.runtime.device import choose_device, has_bfloat16, precision

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("name", DEVICES)
def test_training_may_be_mixed_but_scoring_is_float32(name, monkeypatch):
    device, seen = torch.device(name), []
    model, x = resnet18(10, 4).to(device), torch.rand(2, 3, 8, 8, device=device)
    model.encoder.layer1.register_forward_hook(lambda _, inputs, output: seen.append(output.dtype))
    assert model.train()(x).dtype == torch.float32
    with torch.no_grad():
        model.eval()(x)
    monkeypatch.setenv("UNLEARNBENCH_PRECISION", "float32")
    model.train()(x)
    assert seen == [torch.bfloat16 if has_bfloat16(device) else torch.float32, *[torch.float32] * 2]
    assert precision(device) == "float32"


def test_a_misspelt_precision_is_an_error(monkeypatch):
    monkeypatch.setenv("UNLEARNBENCH_PRECISION", "mixd")
    with pytest.raises(BenchError, match="did you mean 'mixed'"):
        evaluate("pe", "digits")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["lbhr", "random-label", "salun", "svd", "hidden-shift", "excise"])
def test_on_a_gpu_results_repeat_and_match_the_cpus(name):
    first, again, cpu = (evaluate(name, "digits", device=d) for d in (None, "cuda", "cpu"))
    assert choose_device().type == first.environment.device == "cuda"
    assert results(first) == results(again)
    assert first.metrics["ra"] == pytest.approx(cpu.metrics["ra"], abs=3)


@pytest.mark.gpu
def test_a_users_checkpoint_is_scored_on_a_gpu(shapes):
    assert "hidden" in cli(
        "score", shapes / "data/after.pt", f"--suite={shapes}/folders.toml", code=1
    )
