"""Everything runs on a device that is as strict as a GPU."""

import json
from pathlib import Path

import pytest
from support import python

from unlearnbench.system.imports import AUDITS, METHODS, is_ours, registered


@pytest.fixture(scope="module")
def report(shapes, tmp_path_factory):
    script = Path(__file__).with_name("on_simulated_device.py")
    python(script, shapes, cwd=(folder := tmp_path_factory.mktemp("simulated")))
    return json.loads((folder / "report.json").read_text())


def test_every_method_audit_and_command_runs_with_no_unsafe_copy_and_no_wait_in_a_step(report):
    assert report["planted"] == [
        "an unsafe non-blocking copy",
        "a wait inside a training step",
        "its tensors are on two devices",
        "MPS has no float64",
    ]
    assert report["errors"] == {}
    assert report["faults"] == {}
    methods, devices, audits = zip(*report["scored"], strict=True)
    assert set(devices) == {"sim"}
    for group, ran in (METHODS, set(methods)), (AUDITS, set().union(*audits)):
        assert ran == {name for name in registered(group) if is_ours(group, name)}
