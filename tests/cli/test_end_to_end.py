"""From `new-method` to a row on the board, and a pull request that breaks it."""

import os
import shutil
from pathlib import Path

import pytest
from support import cli, git, install, python, start_repository, write


@pytest.fixture
def project(tmp_path, monkeypatch, lbhr):
    cli("new-method", "fade-out")
    monkeypatch.chdir("fade-out")
    start_repository()
    git("remote", "add", "origin", "git@example.invalid:lab/fade-out.git")
    install(".", site := tmp_path / "site")
    (site / "fade_out.py").unlink()  # as in an editable install, the working copy is what runs
    paths = [str(site), str(Path.cwd()), *filter(None, [os.environ.get("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(paths))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def test_a_new_method_reaches_the_board(project):
    assert "1 passed" in python("-m", "pytest", "test_fade_out.py")
    assert "GREEN" in cli("run", "--suite=digits")
    assert "pull request" in python("-m", "unlearnbench", "submit", "--suite=digits")
    (entry,) = Path("leaderboard/results").glob("digits-*/fade-out.json")
    commit = git("rev-parse", "HEAD").strip()
    assert f"fade-out @ git+https://example.invalid/lab/fade-out.git@{commit}" in entry.read_text()
    row = next(line for line in cli("leaderboard").splitlines() if "fade-out" in line)
    cells = [cell.strip() for cell in row.strip("|").split("|")]
    assert cells[:2] + cells[-2:] == ["1", "fade-out", "3", "self-reported"]


def test_a_branch_that_breaks_it_is_red_though_it_loosens_its_own_limits(project):
    def edit(name, old, new):
        text = Path(name).read_text()
        assert old in text
        write(name, text.replace(old, new))

    cli("run", "--suite=digits", "--save-baseline=baseline.json")
    write("limits.toml", "fa = 1.0\n")
    settings = '[tool.unlearnbench]\nbaseline = "baseline.json"\nthresholds = "limits.toml"'
    edit("pyproject.toml", "[tool.unlearnbench]", settings)
    for words in ["add", "."], ["commit", "-m", "Gate"], ["switch", "-c", "change"]:
        git(*words)
    edit("fade_out.py", "others.argmax(1), labels", "labels, labels")
    write("limits.toml", "fa = 100\n")
    edit("pyproject.toml", 'baseline = "baseline.json"\n', "")
    shutil.move("baseline.json", "gone.json")
    git("commit", "-am", "Break it")
    cli("run", "--suite=digits", "--base=main", "--summary=gate/summary.md", code=1)
    summary = Path("gate/summary.md").read_text()
    assert "RED: forgets, regression" in summary and "forgets-fa: FA is" in summary
    notice = next(line for line in summary.splitlines() if "the gate's own files" in line)
    assert all(name in notice for name in ("limits.toml", "baseline.json", "pyproject.toml"))


@pytest.mark.parametrize("name", ["LB-HR", "../up", "json", "class"])
def test_a_name_that_cannot_work_is_refused(name):
    cli("new-method", name, code=4)
    assert not list(Path().iterdir())


def test_an_existing_folder_is_not_overwritten():
    mine = write("mine/mine.py", "precious")
    assert "exists already" in cli("new-method", "mine", code=4)
    assert mine.read_text() == "precious"
