"""The files that hold a checkpoint: one file, shards with an index, or a folder with either."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from unlearnbench.errors import BenchError
from unlearnbench.models.pickles import load_pickle, save_pickle
from unlearnbench.system.files import publish, read_text, writing
from unlearnbench.system.hashing import file_digest

TORCH_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".tar")
IN_A_FOLDER = (
    "model.safetensors",
    "*.safetensors.index.json",
    "*.index.json",
    "*.safetensors",
    "*model*.bin",
    "*.pt*",
)
CONFIGS = ("config.json", "preprocessor_config.json")
NOT_WEIGHTS = {
    b"version https://git-lfs": "is a Git LFS pointer, not the weights; run `git lfs pull`",
    b"<": "is a web page, not the weights; download it again",
    b"\x89HDF": "is an HDF5 file, as Keras writes; only PyTorch models can be read",
    b"\x1f\x8b": "is compressed with gzip; unpack it",
    b"\x08": "seems to be an ONNX model; save the PyTorch model's `state_dict()` instead",
}


def is_safetensors(path: Path) -> bool:
    """Tell the two formats apart by their first bytes, and raise for any other kind of file."""
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise BenchError(f"cannot read {path}: {error.strerror}") from error
    if start[7:9] == b"\0{":  # the end of the header's length, and the start of its JSON
        return True
    if start.startswith((b"PK", b"\x80")):
        return False
    causes = (cause for magic, cause in NOT_WEIGHTS.items() if start.startswith(magic))
    other = "is neither safetensors nor a file of `torch.save`" if start else "is empty"
    raise BenchError(f"{path} {next(causes, other)}")


def read_content(path: Path) -> Any:
    if not is_safetensors(path):
        return load_pickle(path)
    try:
        return load_file(path)
    except SafetensorError as error:
        raise BenchError(f"{path} is cut short or damaged ({error}); copy it again") from error


def write_content(content: Any, path: Path, like: Path) -> None:
    """Write in the format of the file `like`, unless the name of `path` asks for the other one."""
    was_safetensors = is_safetensors(like)
    renamed = path.suffix != like.suffix and path.suffix in (".safetensors", *TORCH_SUFFIXES)
    if not (path.suffix == ".safetensors" if renamed else was_safetensors):
        return save_pickle(content, path)
    metadata = {"format": "pt"}
    if was_safetensors:
        with safe_open(like, "pt") as file:
            metadata = file.metadata()
    save_file(content, path, metadata)
    return None


class CheckpointFiles:
    def __init__(self, path: Path):
        self.path, self.main = path, path
        if path.is_dir():
            found = next(filter(None, (sorted(path.glob(form)) for form in IN_A_FOLDER)), [])
            if len(found) != 1:
                names = ", ".join(file.name for file in found) or "no checkpoint"
                raise BenchError(f"{path} holds {names}; name the file with the weights")
            self.main = found[0]
        self.shards = self._read_index() if self.main.suffix == ".json" else {}
        self.is_folder = path.is_dir() or bool(self.shards)
        self.weights = sorted(set(self.shards.values())) or [self.main]
        configs = [path / name for name in CONFIGS if (path / name).is_file()]
        self.others = [self.main] * bool(self.shards) + configs

    def _read_index(self) -> dict[str, Path]:
        try:
            names = json.loads(read_text(self.main))["weight_map"]
            shards = {key: self.main.with_name(name) for key, name in names.items()}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BenchError(
                f"{self.main} is not an index with a `weight_map` of shards"
            ) from error
        if absent := sorted(file.name for file in shards.values() if not file.is_file()):
            raise BenchError(f"{self.main} lists the shard {absent[0]}, which is not beside it")
        return shards

    @cached_property
    def sha256(self) -> str:
        """The file's SHA-256. For several files, that of their `sha256sum` lines, by name."""
        if not self.is_folder:
            return file_digest(self.main)
        files = sorted([*self.weights, *self.others])
        lines = "".join(f"{file_digest(file)}  {file.name}\n" for file in files)
        return hashlib.sha256(lines.encode()).hexdigest()

    def read(self) -> Any:
        if not self.shards:
            return read_content(self.main)
        return {key: value for file in self.weights for key, value in read_content(file).items()}

    def write(self, content: Any, path: Path) -> None:
        """Write `content` to a new file or folder, laid out as these files are."""
        if not self.is_folder:
            return write_content(content, path, self.main)
        path.mkdir()
        for file in self.weights:
            part = content
            if self.shards:
                part = {k: v for k, v in content.items() if self.shards.get(k) == file}
            write_content(part, path / file.name, file)
        for file in self.others:
            shutil.copyfile(file, path / file.name)
        return None

    def check_output(self, path: Path, protected: Sequence["CheckpointFiles"] = ()) -> None:
        """Raise if a checkpoint like this one cannot go to `path`, or would destroy an input."""
        for files in (self, *protected):
            for file in (files.path, *files.weights, *files.others):
                if path.exists() and (path.samefile(file) or path.samefile(file.parent)):
                    raise BenchError(f"{path} holds {file.name}, which is an input; name a new one")
        if not self.is_folder:
            if path.is_dir():
                raise BenchError(f"{path} is a folder; name a file, as {self.path.name} is one")
        elif path.is_file() or path.suffix in (".safetensors", ".json", *TORCH_SUFFIXES):
            raise BenchError(f"{self.path} is several files, so name a folder in place of {path}")
        elif strangers := sorted(file.name for file in path.glob("*") if not self._is_ours(file)):
            raise BenchError(f"{path} holds {strangers[0]}, which would be lost; name a new folder")

    def _is_ours(self, file: Path) -> bool:
        own = [*CONFIGS, *(other.name for other in (self.main, *self.weights))]
        return file.name in own or file.match("model*.safetensors*")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Give a place to write a file or a folder, which becomes `path` if no error is raised."""
    with writing(path), tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        if draft.is_file():
            publish(draft, path)
            return
        if path.exists():  # a folder cannot be replaced in one step
            path.rename(draft.with_name(f"{path.name}.earlier"))
        draft.rename(path)
