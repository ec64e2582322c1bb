"""The GitHub action's scripts, run with stand-ins for the programs that they call."""

import os
import sys
from pathlib import Path

import pytest
import yaml
from support import ROOT, git, shell, start_repository, write

STEPS = {
    s.get("name"): s for s in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
}


def run_step(name, programs, **env):
    for program, body in programs.items():
        write(f"bin/{program}", f"#!/bin/sh\n{body}").chmod(0o755)
    path = os.pathsep.join([os.path.abspath("bin"), str(Path(sys.executable).parent), os.defpath])  # noqa: PTH100
    return shell("bash", "-eo", "pipefail", "-c", STEPS[name]["run"], env=env | {"PATH": path})


@pytest.mark.parametrize("has_gpu", [False, True])
def test_only_a_runner_with_a_gpu_gets_cuda_wheels(has_gpu):
    programs = {"pip": 'echo "$@" "$PIP_EXTRA_INDEX_URL"', "nvidia-smi": f"exit {1 - has_gpu}"}
    env = {"RUNNER_OS": "Linux", "GITHUB_ACTION_PATH": str(ROOT), "INSTALL": ".", "DATA": "celeba"}
    out = run_step("Install", programs, **env)
    assert f"install {ROOT} -e . gdown" in out and ("/whl/cpu" in out) != has_gpu


def test_a_pull_request_is_held_to_the_commit_that_it_was_merged_onto():
    write("file", "")
    start_repository()
    lagging = git("rev-parse", "HEAD").strip()
    git("switch", "-c", "change")
    git("commit", "--allow-empty", "-m", "Change")
    git("switch", "main")
    git("commit", "--allow-empty", "-m", "Later")
    git("merge", "change", "-m", "Merge")
    merge, base = git("rev-parse", "HEAD", "HEAD^1").split()
    env = {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_SHA": merge, "BASE": lagging}
    options = "--forget=a b; $(c)\n\n--seeds=2\n"
    out = run_step("Gate", {"unlearnbench": r'printf "%s\n" "$@"'}, OPTIONS=options, **env)
    assert out.splitlines()[-3:] == ["--forget=a b; $(c)", "--seeds=2", f"--base={base}"]


def test_each_variant_has_its_own_cache_and_the_data_is_in_none():
    env = {"RUNNER_OS": "macOS", "UNLEARNBENCH_CACHE": "/ours", "HF_HUB_CACHE": "/hub"}
    for variant in "ab":
        run_step("Locate the cache", {}, GITHUB_OUTPUT=variant, VARIANT=variant, **env)
    a, b = (Path(name).read_text().splitlines() for name in "ab")
    assert a[:-1] == b[:-1] == ["paths<<END", "/ours", "/hub", "END"] and a[-1] != b[-1]
