"""Read and write the files of `torch.save` without running any code that they name.

`torch.load(weights_only=True)` refuses every class that it does not know, such as a NumPy number
or a training configuration beside the weights. Each of those is given a stand-in, which keeps the
object's data and does nothing. Writing puts the class's name back.
"""

import copy
import copyreg
import pickle
import re
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self
from zipfile import ZipFile, is_zipfile

import torch

from unlearnbench.errors import BenchError

# These would be as inert as any other name, but a file that holds one should not pass a gate.
RUNS_CODE = re.compile(
    r"(os|posix|nt|sys|runpy|importlib|shutil|_?socket|pty|_?pickle|cPickle|marshal|dill)\..*"
    r"|(subprocess|commands)\..*"  # `torch.save` writes modules under their names in Python 2
    r"|(builtins|_?io)\.(eval|exec|compile|open|__import__)"
)
# Files from before PyTorch 1.6 cannot be searched for names, so they get the usual ones.
USUAL = ["argparse.Namespace", "collections.defaultdict", "numpy.dtype", "numpy.ndarray"] + [
    f"numpy.{core}.multiarray.{name}"
    for core in ("core", "_core")
    for name in ("scalar", "_reconstruct")
]
ADVICE = "save `model.state_dict()` instead"
ORIGIN = "_stands_in_for"


class StandIn(list[Any]):
    """The data of a pickled object. It is a list because a pickle may append to its objects."""

    name: ClassVar[str]
    arguments: tuple[Any, ...]
    called = False
    heads_a_list = False
    state: Any = None
    entries: Mapping[Any, Any] | None = None  # a dictionary's, while it is written

    def __new__(cls, *arguments: Any) -> Self:
        instance = super().__new__(cls)
        instance.arguments = arguments
        return instance

    def __init__(self, *arguments: Any):
        self.called = True

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        rest = self.state, iter(self), iter(self.entries.items()) if self.entries else None
        if self.called:
            return type(self), self.arguments, *rest
        return vars(copyreg)["__newobj__"], (type(self), *self.arguments), *rest


class Attributes(dict[str, Any]):
    """The `__dict__` of a dictionary that stands in. PyTorch gives it the object's state."""

    def update(self, state: Any) -> None:  # type: ignore[override]
        self[ORIGIN].state = state


def as_dictionary(origin: StandIn) -> OrderedDict[Any, Any]:
    items: OrderedDict[Any, Any] = OrderedDict()
    items.__dict__ = Attributes({ORIGIN: origin})
    return items


def as_list(origin: StandIn) -> list[Any]:
    origin.heads_a_list = True
    return [origin]


Container = Callable[[StandIn], Any]


def stand_in(name: str, form: Container | None) -> Any:
    """Return the stand-in for a name.

    PyTorch adds items only to dictionaries and lists that it knows. So one of another class is read
    in such a `form`, which also holds the stand-in for all of it but its items.
    """
    kind = type(f"StandIn[{name}]", (StandIn,), {"name": name})
    if form is None:
        return kind
    container: Container = form

    class Called(type):
        def __call__(cls, *arguments: Any) -> Any:
            return container(kind(*arguments))

    def new(_: type, *arguments: Any) -> Any:
        return container(StandIn.__new__(kind, *arguments))

    return Called("Container", (StandIn,), {"name": name, "__new__": new})


def origin_of(value: Any) -> StandIn | None:
    """Return the stand-in for the class and attributes of a dictionary, if it has one."""
    return getattr(value, ORIGIN, None) if isinstance(value, OrderedDict) else None


def inside(value: Any) -> Iterator[Any]:
    """Yield `value` and all that it holds, once each."""
    seen, waiting = set(), [value]
    while waiting:
        if id(item := waiting.pop()) not in seen:
            seen.add(id(item))
            yield item
            if isinstance(item, StandIn):
                waiting += [item.arguments, item.state]
            if (origin := origin_of(item)) is not None:
                waiting.append(origin)
            if isinstance(item, Mapping | list | tuple):
                waiting += item.values() if isinstance(item, Mapping) else item


def load_with_stand_ins(path: Path, names: list[str]) -> Any:
    """Read the file, and start again whenever one more name turns out to be a container's."""
    containers: dict[str, Container] = {}
    while True:
        stand_ins = [(stand_in(name, containers.get(name)), name) for name in names]
        try:
            with torch.serialization.safe_globals([*stand_ins]), path.open("rb") as file:
                return torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            found = re.search(r"Can only (SETITEM|append|extend).*StandIn\[(.+)\]", str(error))
            if not found or found[2] in containers:
                raise
            containers[found[2]] = as_dictionary if found[1] == "SETITEM" else as_list


def load_pickle(path: Path) -> Any:
    try:
        names = USUAL
        if is_zipfile(path):
            with ZipFile(path) as archive:
                if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                    raise BenchError(f"{path} is TorchScript, which could run code; {ADVICE}")
            names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        if dangerous := sorted(filter(RUNS_CODE.fullmatch, names)):
            raise BenchError(f"{path} asks to run {dangerous[0]}, so it is refused")
        return load_with_stand_ins(path, names)
    except BenchError:
        raise
    except Exception as error:  # a damaged file can raise nearly anything
        raise BenchError(f"{path} {cause_of(str(error), path)}") from error


def cause_of(message: str, path: Path) -> str:
    """Put PyTorch's reason into words that name the cause."""
    with path.open("rb") as file:
        start = file.read(2)
    if named := re.search(r"GLOBAL (\S+)", message):
        return f"names {named[1]}, which could run code; {ADVICE}"
    if "not in the zipfile format" in message and start == b"\x80\x02":
        return (
            f"has the format of PyTorch before 1.6, which PyTorch {torch.__version__} cannot read "
            "safely. If you trust it, load it with `weights_only=False` and `torch.save` it again"
        )
    is_refused = "Unsupported operand" in message or "not in the zipfile format" in message
    if is_refused and (is_zipfile(path) or b"\x80\x02" < start < b"\x81"):
        return "is pickled in a way that cannot be read safely; use `torch.save` with its defaults"
    if reason := re.search(r"(Can only|Trying to call).*", message):
        return f"holds an object that cannot be read safely ({reason[0][:150]}); {ADVICE}"
    if is_zipfile(path):
        return "is a zip archive, but not a whole one that `torch.save` wrote"
    return "is cut short or damaged; copy or save it again"


class Pickler(pickle._Pickler):
    def __init__(self, *arguments: Any, **options: Any):
        super().__init__(*arguments, **options)
        self.restored: dict[int, StandIn] = {}

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if (origin := origin_of(obj)) is not None:
            whole = self.restored.setdefault(id(obj), copy.copy(origin))
            whole.entries, obj = obj, whole
        elif type(obj) is list and obj and getattr(obj[0], "heads_a_list", False):
            whole = self.restored.setdefault(id(obj), copy.copy(obj[0]))
            whole[:], obj = obj[1:], whole
        super().save(obj, save_persistent_id)  # type: ignore[misc]

    def save_global(self, obj: Any, name: str | None = None) -> None:
        if isinstance(obj, type) and issubclass(obj, StandIn):
            module, _, attribute = obj.name.rpartition(".")
            self.write(pickle.GLOBAL + f"{module}\n{attribute}\n".encode())  # type: ignore[attr-defined]
        else:
            super().save_global(obj, name)  # type: ignore[misc]


def save_pickle(content: Any, path: Path) -> None:
    module = ModuleType("pickle_with_stand_ins")
    vars(module)["Pickler"] = Pickler
    # Given an open file, PyTorch leaves the file's name out of it, so equal weights hash alike.
    with path.open("wb") as file:
        torch.save(content, file, pickle_module=module)
