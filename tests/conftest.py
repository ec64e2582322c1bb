import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from support import RESULTS, ROOT, UNTIMED, python

from unlearnbench import evaluate
from unlearnbench.system.files import data_folder

REAL_DATA = data_folder().absolute()

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    present = {
        "gpu": torch.cuda.is_available(),
        "real_data": all((REAL_DATA / name).is_dir() for name in ("cifar10", "celeba")),
        "browser": shutil.which("chromedriver"),
    }
    for marker, there in present.items():
        if item.get_closest_marker(marker) and not there:
            pytest.skip(f"needs {marker}")


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """No test sees the user's cache, data or settings, or depends on how long anything takes."""
    above = tmp_path_factory.getbasetemp()
    (above / "pyproject.toml").write_text(f"[tool.unlearnbench]\nthresholds = '{UNTIMED}'")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNLEARNBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("UNLEARNBENCH_DATA", str(tmp_path_factory.mktemp("data")))
        for name in "CI", "UNLEARNBENCH_PRECISION", "PYTEST_XDIST_WORKER":
            patch.delenv(name, raising=False)
        patch.chdir(tmp_path_factory.mktemp("start"))
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "")


@pytest.fixture
def real_data(monkeypatch):
    monkeypatch.setenv("UNLEARNBENCH_DATA", str(REAL_DATA))
    return REAL_DATA


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNLEARNBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def copied_cache(lbhr, tmp_path, monkeypatch):
    """A warm cache that a test may damage."""
    shutil.copytree(os.environ["UNLEARNBENCH_CACHE"], tmp_path / "cache")
    monkeypatch.setenv("UNLEARNBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def lbhr(own_folders):
    return evaluate("lbhr", "digits")


@pytest.fixture(scope="session")
def digits(own_folders):
    from unlearnbench.evaluation.evaluator import Evaluator
    from unlearnbench.suites.digits import DIGITS
    from unlearnbench.tasks.suite import TaskOptions

    return Evaluator(DIGITS.build(DIGITS, TaskOptions(device="cpu")))


@pytest.fixture(scope="session")
def shapes(own_folders, tmp_path_factory):
    """The example project, prepared."""
    folder = tmp_path_factory.mktemp("example") / "shapes"
    shutil.copytree(ROOT / "examples/shapes", folder, ignore=shutil.ignore_patterns("data"))
    python(Path(folder, "prepare.py"))
    return folder


@pytest.fixture(scope="session")
def board():
    from unlearnbench.leaderboard.entries import load_entries
    from unlearnbench.leaderboard.ranking import tables

    return tables(load_entries([RESULTS]))
