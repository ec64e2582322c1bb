"""With `--base`, no change can loosen its own gate."""

from pathlib import Path

import pytest
from cards import make_card
from support import cli, flat, git, start_repository, write

from unlearnbench.errors import BenchError
from unlearnbench.jobs.project import make_options
from unlearnbench.results.store import save_baseline, save_scorecard

STRICT = "ra_drop = 0.5\n"
SETTING = '[tool.unlearnbench]\nthresholds = "limits.toml"\n'


def start(**files):
    """Commit these files on `main`, beside a scorecard that passes the defaults but not STRICT."""
    save_scorecard(make_card((0, 88, 88, 88)), Path("cards"))
    for name, text in files.items():
        write(f"{name}.toml", text)
    start_repository()


def gate(*flags, code=1):
    git("add", "--all")
    return flat(cli("check", "cards", "--base=main", *flags, code=code))


def test_without_stricter_limits_the_scorecard_is_green():
    start(ruff="line-length = 100")
    write("limits.toml", "fa = 1")
    assert "GREEN" in gate("--thresholds=limits.toml", code=0)


@pytest.mark.parametrize("old_file", ["deleted", "kept"])
@pytest.mark.parametrize("tracked", [True, False])
def test_a_flag_cannot_name_new_limits_in_place_of_the_bases(old_file, tracked):
    start(limits=STRICT)
    if old_file == "deleted":
        Path("limits.toml").unlink()
    write(".gitignore", "" if tracked else "gate.toml")
    write("gate.toml", "ra_drop = 50")
    assert "from limits.toml in main" in gate("--thresholds=gate.toml")


def test_deleted_limits_still_apply():
    start(limits=STRICT)
    Path("limits.toml").unlink()
    assert "RED: retains" in gate()


def test_new_limits_can_tighten_but_not_loosen():
    start()
    write("gate.toml", STRICT)
    assert "RED: retains" in gate("--thresholds=gate.toml")
    save_scorecard(make_card((50, 90, 90, 90)), Path("cards"))
    write("gate.toml", "fa = 100")
    assert "RED: forgets" in gate("--thresholds=gate.toml")


@pytest.mark.parametrize("text", [None, "", '[tool.unlearnbench]\nthresholds = "loose.toml"'])
def test_the_bases_settings_outlive_their_file(text):
    start(limits=STRICT, loose="ra_drop = 50", pyproject=SETTING)
    Path("pyproject.toml").unlink() if text is None else write("pyproject.toml", text)
    assert "RED: retains" in gate("--summary=summary.md")
    assert "pyproject.toml" in Path("summary.md").read_text()
    assert "RED: retains" in gate("--thresholds=loose.toml")


def test_a_nearer_pyproject_does_not_hide_the_bases(monkeypatch):
    start(limits=STRICT, pyproject=SETTING)
    write("sub/pyproject.toml", "")
    monkeypatch.chdir("sub")
    assert "RED: retains" in cli("check", "../cards", "--base=main", code=1)


def test_flags_add_to_what_the_base_demands():
    demands = 'require = "recovery"\nmethod = "lbhr"\nsuite = "digits"\nseeds = 3\naudits = "full"'
    start(pyproject=f"[tool.unlearnbench]\n{demands}\ntime-limit = 9")
    flags = {"require": "cost", "method": "pe", "suite": "digits", "seeds": 1, "audits": "default"}
    found = make_options(flags | {"base": "main", "time_limit": 99}, whole_gate=True)
    assert (found.require, found.method) == (["recovery", "cost"], ["lbhr", "pe"])
    assert (found.suite, found.seeds, found.time_limit) == (["digits"], 3, 9)
    assert "full" in found.audits


@pytest.mark.parametrize(
    ("key", "value", "other"),
    [("baseline", "a.json", "b.json"), ("forget", "3", "4"), ("split", "test", "validation")],
)
def test_a_flag_that_would_replace_the_bases_setting_is_refused(key, value, other):
    start(pyproject=f'[tool.unlearnbench]\n{key} = "{value}"')
    make_options({"base": "main", key: value})
    with pytest.raises(BenchError, match=f"--{key} would replace what main sets"):
        make_options({"base": "main", key: other})


def test_saving_a_baseline_does_not_turn_the_comparison_off():
    save_baseline([make_card()], Path("base.json"))
    start(pyproject='[tool.unlearnbench]\nbaseline = "base.json"')
    assert "RED: regression" in gate("--save-baseline=base.json")


def test_a_suites_file_cannot_be_renamed_away():
    start(pets='images = "a"\narchitecture = "b"')
    git("mv", "pets.toml", "cats.toml")
    with pytest.raises(BenchError, match=r"deletes the suite pets\.toml"):
        make_options({"base": "main", "suite": "cats.toml"})


@pytest.mark.parametrize("link", ["file", "folder"])
def test_the_bases_own_symlinks_are_followed_and_nothing_is_export_ignored(link, tmp_path_factory):
    write("real/limits.toml", STRICT)
    write(".gitattributes", "* export-ignore")
    name, target = ("limits.toml", "real/limits.toml") if link == "file" else ("conf", "real")
    Path(name).symlink_to(target)
    start()
    flag = f"--thresholds={'conf/' * (link == 'folder')}limits.toml"
    assert "RED: retains" in gate(flag)
    outside = write(tmp_path_factory.mktemp("outside") / "limits.toml", "")
    Path(name).unlink()
    Path(name).symlink_to(outside if link == "file" else outside.parent)
    assert "RED: retains" in gate(flag)


def test_a_baseline_folder_is_read_from_the_base():
    save_baseline([make_card()], Path("baseline"))
    start()
    save_baseline([make_card((0, 88, 88, 88))], Path("baseline"))
    assert "RED: regression" in gate("--baseline=baseline")


@pytest.mark.parametrize("name", ["unlearn-bench", "unlearn_bench", "UnlearnBench", "unlearnbnch"])
def test_a_misspelt_table_is_an_error(name):
    write("pyproject.toml", f"[tool.{name}]\nmethod = 'lbhr'")
    with pytest.raises(BenchError, match=r"did you mean \[tool.unlearnbench\]"):
        make_options({})


@pytest.mark.parametrize(
    ("key", "value"), [("forget", "4"), ("train", "head"), ("split", "validation"), ("seed", 7)]
)
def test_a_flag_cannot_pick_another_task_than_the_bases_default(key, value):
    start(pyproject='[tool.unlearnbench]\nmethod = "lbhr"')
    assert make_options({"base": "main", "seed": 0}, whole_gate=True).method == ["lbhr"]
    with pytest.raises(BenchError, match=f"--{key} would replace .*the default"):
        make_options({"base": "main", key: value}, whole_gate=True)
