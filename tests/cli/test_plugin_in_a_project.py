"""`pytest -p unlearnbench.plugin` in somebody's own project.

The jobs return made-up scorecards, so that these runs need no torch.
"""

from pathlib import Path

import pytest
from cards import make_card
from support import flat, python, start_repository, write

from unlearnbench.results.store import to_json

CONFTEST = """
import pathlib, pytest
from unlearnbench import load_scorecards
from unlearnbench.jobs import judging
from unlearnbench.results.job_result import JobResult
from unlearnbench.system.worker import Workers

(CARD,) = load_scorecards(pathlib.Path(__file__).with_name("card.json"))
judging.run_one = lambda executor, job: JobResult.of(CARD)
Workers.warm_up = lambda self: None

def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=7)
    parser.addoption("--method")

@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
"""
SETTINGS = '[tool.unlearnbench]\nmethod = "lbhr"\nsuite = "digits"\n'


def project(fa=0, settings=SETTINGS, test="def test_app(): pass"):
    write("card.json", to_json(make_card((fa, 90, 90, 90)).model_dump()))
    write("conftest.py", CONFTEST)
    write("pyproject.toml", settings)
    write("test_app.py", test)


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(*words, code=0):
        out = python("-m", "pytest", "-p", "unlearnbench.plugin", *words, code=code)
        assert "Traceback" not in out
        return flat(out)

    return run


def test_it_gates_beside_the_projects_own_flags_and_tests(run):
    theirs = "def test_app(request): assert request.config.getoption('method') == 'theirs'\n"
    project(test=theirs + "def test_card(scorecard): assert scorecard.metrics['ra'] == 90")
    assert "GREEN: outputs suppressed" in run("--method", "theirs", "--seed=3", "--device", "cpu")
    assert len(list(Path("scorecards").iterdir())) == 1
    project(fa=50)
    assert "RED: forgets" in run("test_app.py", code=1)


def test_a_failed_test_of_the_projects_is_not_called_green(run):
    project(test="def test_card(scorecard): assert scorecard.metrics['ra'] > 95")
    assert "RED: a test failed" in run(code=1)


def test_a_flag_that_the_project_took_cannot_leave_it_ungated(run):
    project(fa=50, settings="")
    assert "use --unlearnbench-method" in run("--method=lbhr", code=4)
    assert "RED: forgets" in run("--unlearnbench-method=lbhr", "--suite=digits", code=1)


def test_a_typo_in_the_settings_is_one_line(run):
    project(settings=SETTINGS.replace("method", "methd"))
    assert "did you mean 'method'" in run(code=4)


@pytest.mark.parametrize(("fa", "code", "closing"), [(0, 0, "NOT GATED"), (50, 1, "RED")])
def test_a_run_of_no_check_is_never_green(run, fa, code, closing):
    project(fa)
    out = run("-p", "pytest_benchmark.plugin", "--benchmark-only", code=code)
    assert closing in out and "GREEN" not in out


def test_a_demanded_check_cannot_be_deselected(run):
    project(settings=SETTINGS + 'require = "leakage"')
    assert "leakage is required, but no such check applies" in run("-k", "forgets", code=1)
    project()
    start_repository()
    assert "--base demands every check" in run("-k", "forgets", "--base=main", code=1)
