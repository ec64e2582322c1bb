"""A sweep reuses a saved result only if running its job again would repeat it."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from support import cli, write

from unlearnbench import load_scorecards

METHOD = """
import pathlib
from config import SHIFT

class Mine:
    def unlearn(self, model, request):
        from helpers.scale import scaled  # only once it runs

        shift = scaled(SHIFT) * float(pathlib.Path("factor.txt").read_text())
        model.head.bias.data[request.forget_classes] -= shift
        return model
"""
FILES = {
    "config.py": "SHIFT = {} * 25",
    "helpers/scale.py": "def scaled(x): return {} * x",
    "factor.txt": "{}",
}


@pytest.fixture
def sweep(lbhr):
    write("mine.py", METHOD)
    for name, text in FILES.items():
        write(name, text.format(1))

    def sweep(*flags):
        """Return whether the job was reused, its FA, and the closing line."""
        out = cli("sweep", "--suite=digits", "--method=mine.py:Mine", *flags, code=1)
        fa = load_scorecards("scorecards")[0].metrics["fa"]
        return "finished earlier" in out, fa, out.splitlines()[-1]

    return sweep


def test_an_edit_to_anything_that_the_method_read_runs_it_again(sweep):
    assert sweep()[:2] == (False, 0)
    for name, text in FILES.items():
        write(name, text.format(0.0))
        reused, fa, _ = sweep()
        assert not reused and fa > 50, name
        write(name, text.format(1))
        assert sweep()[:2] == (True, 0), name


def test_a_requirement_does_not_stick_and_a_damaged_result_is_not_believed(sweep):
    assert "recovery" in sweep("--require=recovery")[2]
    reused, _, closing = sweep()
    assert reused and "recovery" not in closing
    assert "recovery" in cli("check", "scorecards", code=1).splitlines()[-1]
    for file in Path("scorecards").rglob("*.json"):
        file.write_text(file.read_text().replace('"fa": 0.0', '"fa": 0.5', 1))
    write("scorecards/.half.json", "{")
    assert not sweep()[0]


def test_a_variable_or_a_file_that_c_code_opens_runs_it_again(sweep, monkeypatch):
    factor = 'float(os.getenv("FACTOR", 1)) * float(load_file("factor.safetensors")["x"])'
    imports = "import os\nfrom safetensors.torch import load_file\n"
    write("mine.py", imports + METHOD.replace("scaled(SHIFT)", f"scaled(SHIFT) * {factor}"))
    save_file({"x": torch.ones(1)}, "factor.safetensors")
    assert [sweep()[:2] for _ in range(2)] == [(False, 0), (True, 0)]
    monkeypatch.setenv("FACTOR", "0")
    assert sweep()[1] > 50
    monkeypatch.delenv("FACTOR")
    save_file({"x": torch.zeros(1)}, "factor.safetensors")
    assert sweep()[1] > 50
