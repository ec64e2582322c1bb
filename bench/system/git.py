"""Files as another revision of the repository has them."""

import atexit
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from unlearnbench.errors import BenchError


def git(*words: str, folder: Path | None = None) -> str:
    command = ["git", "--literal-pathspecs", *words]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    except OSError as error:
        raise BenchError(f"cannot run git: {error.strerror}") from error
    if done.returncode:
        raise BenchError(f"`git {' '.join(words)}` failed: {done.stderr.strip()}")
    return done.stdout.strip()


class Revision:
    def __init__(self, root: Path, commit: str):
        self.root, self.commit = root, commit
        self.folder = Path(tempfile.mkdtemp(prefix="unlearnbench-base-"))
        atexit.register(shutil.rmtree, self.folder, ignore_errors=True)
        self.changed: dict[str, None] = {}  # what was asked for, and differs in the working tree

    def git(self, *words: str) -> str:
        return git(*words, folder=self.root)

    def copy(self, path: Path) -> Path | None:
        """This revision's file or folder; None if it is new. What git does not track stays."""
        full = path.parent.resolve() / path.name
        if not full.is_relative_to(self.root):
            return path
        name = full.relative_to(self.root).as_posix()
        files = self.git("ls-tree", "-rz", "--name-only", self.commit, "--", name)
        if not files and not self.git("ls-files", "--", name):
            return path
        self.changed |= dict.fromkeys(
            self.git("diff", "--name-only", self.commit, "--", name).splitlines()
        )
        if not files:
            return None
        archive = self.folder / ".copy.zip"
        self.git("archive", "--format=zip", "-0", f"--output={archive}", self.commit, "--", name)
        shutil.unpack_archive(archive, self.folder)
        return self.folder / name

    def overlook(self, path: Path) -> None:
        """A file that differs only in ways that do not concern the gate."""
        self.changed = {name: None for name in self.changed if self.root / name != path.resolve()}


@cache
def opened(root: Path, commit: str) -> Revision:
    return Revision(root, commit)


def revision(name: str) -> Revision:
    root = Path(git("rev-parse", "--show-toplevel")).resolve()
    try:
        return opened(root, git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"))
    except BenchError:
        raise BenchError(f"--base={name} is not a revision here; fetch it first") from None
