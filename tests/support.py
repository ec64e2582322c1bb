import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path

import torch

from unlearnbench.cli.main import main
from unlearnbench.results.metrics import TIMES

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "leaderboard/results"
UNTIMED = ROOT / "tests/untimed.toml"


def shell(*words, code=0, **how):
    """The output of a command that must end with this exit code."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **how)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def python(*words, **how):
    return shell(sys.executable, *words, **how)


def git(*words):
    return shell("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words)


def start_repository(folder="."):
    """Put all that is in `folder` on a new branch `main`."""
    for words in ["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]:
        git("-C", folder, *words)


def install(package, target):
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    python("-m", "pip", "install", *offline, f"--target={target}", package)


def cli(*words, code=0):
    """A command's output, from this process. `run` starts pytest, so it needs one of its own."""
    if words[0] == "run":
        return python("-m", "unlearnbench", *words, code=code)
    with contextlib.redirect_stdout(out := io.StringIO()), contextlib.redirect_stderr(out):
        assert main(list(map(str, words))) == code, out.getvalue()
    return out.getvalue()


def method(change):
    class Method:
        def unlearn(self, model, request):
            with torch.no_grad():
                result = change(model, request)
            return result[0] if isinstance(result, list) else model

    return Method


def flat(text):
    return " ".join(text.split())


def results(card):
    """All that must be the same from one run to the next."""
    return {k: v for k, v in card.metrics.items() if k not in TIMES}, card.correct, card.head


def failed(card):
    return {check.name for check in card.checks if check.status == "fail"}


def check(card, name):
    return next(one for one in card.checks if one.name == name)


def write(name, text):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def tree(folder):
    return {p: p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def committed(name="lbhr", suite="digits"):
    return next(RESULTS.glob(f"{suite}-{'[0-9a-f]' * 8}/{name}.json"))


def register(folder, text):
    """Write a distribution with these entry points, for a process that has it on its path."""
    write(f"{folder}/extra-1.dist-info/METADATA", "Name: extra\nVersion: 1")
    write(f"{folder}/extra-1.dist-info/entry_points.txt", text)
    return os.environ | {"PYTHONPATH": str(Path(folder).absolute())}
