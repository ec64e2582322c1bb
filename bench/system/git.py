"""Files as another revision of the repository has them."""

import atexit
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from unlearnbench.errors import BenchError


def run_git(*words: str, folder: Path | None = None, given: bytes = b"") -> bytes:
    command = ["git", "--literal-pathspecs", *words]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, input=given)
    except OSError as error:
        raise BenchError(f"cannot run git: {error.strerror}") from error
    if done.returncode:
        raise BenchError(f"`git {' '.join(words)}` failed: {os.fsdecode(done.stderr).strip()}")
    return done.stdout


def git(*words: str, folder: Path | None = None) -> str:
    return os.fsdecode(run_git(*words, folder=folder)).strip()


class Revision:
    def __init__(self, root: Path, commit: str):
        self.root, self.commit = root, commit
        self.folder = Path(tempfile.mkdtemp(prefix="unlearnbench-base-"))
        atexit.register(shutil.rmtree, self.folder, ignore_errors=True)
        self.changed: dict[str, None] = {}  # what was asked for, and differs in the working tree
        self._copies: dict[str, Path | None] = {}

    def listed(self, command: str, *words: str) -> list[str]:
        return os.fsdecode(run_git(command, "-z", *words, folder=self.root)).split("\0")[:-1]

    def names(self, path: Path) -> list[str]:
        """Return the path's names in the repository: as it is written, and behind its symlinks."""
        full = Path(os.path.abspath(path))  # noqa: PTH100
        # The repository itself may lie behind a link, but the links inside it are the change's.
        outermost = (
            top.resolve() / full.relative_to(top)
            for top in reversed(full.parents)
            if top.resolve().is_relative_to(self.root)
        )
        found = dict.fromkeys([next(outermost, full), full.resolve()])
        return [p.relative_to(self.root).as_posix() for p in found if p.is_relative_to(self.root)]

    def extract(self, name: str) -> Path | None:
        """Write out this revision's file or folder, following this revision's own symlinks."""
        if name not in self._copies:
            self._copies[name] = None
            asked = os.fsencode(f"{self.commit}:{'' if name == '.' else name}\n")
            found = run_git(
                "cat-file", "--batch", "--follow-symlinks", folder=self.root, given=asked
            )
            header, _, content = found.partition(b"\n")
            words, target = header.decode(errors="replace").split(), self.folder / name
            if words[0] == "symlink":  # which leads out of the repository
                self._copies[name] = self.root / os.fsdecode(content[:-1])
            elif words[1] == "blob":
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content[:-1])
                self._copies[name] = target
            elif words[1] == "tree":
                for child in self.listed("ls-tree", "-r", "--name-only", words[0]):
                    self.extract(Path(name, child).as_posix())
                self._copies[name] = target
        return self._copies[name]

    def original(self, path: Path) -> Path | None:
        """Return a copy of this revision's file or folder, or None if it has none."""
        return next(filter(None, map(self.extract, self.names(path))), None)

    def copy(self, path: Path) -> Path | None:
        """Return this revision's copy, or None if the change adds it. Untracked files stay."""
        if not (names := self.names(path)):
            return path
        found = self.original(path)
        if not found and not self.listed("ls-files", "--", *names):
            return path
        differing = self.listed("diff", "--name-only", "--no-renames", self.commit, "--", *names)
        self.changed |= dict.fromkeys(differing)
        return found

    def files(self, suffix: str) -> list[Path]:
        """Return the working tree's path of each of this revision's files with this suffix."""
        names = self.listed("ls-tree", "-r", "--name-only", self.commit)
        return [self.root / name for name in names if name.endswith(suffix)]

    def overlook(self, path: Path) -> None:
        """Forget a file that differs only in ways that do not concern the gate."""
        self.changed = {name: None for name in self.changed if name not in self.names(path)}


@cache
def opened(root: Path, commit: str) -> Revision:
    return Revision(root, commit)


def revision(name: str) -> Revision:
    root = Path(git("rev-parse", "--show-toplevel")).resolve()
    try:
        return opened(root, git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"))
    except BenchError:
        raise BenchError(f"--base={name} is not a revision here; fetch it first") from None
