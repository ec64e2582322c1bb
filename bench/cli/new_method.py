"""Start a plugin package with a working method, its entry point and a test."""

import argparse
import keyword
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from string import Template

from unlearnbench.errors import BenchError
from unlearnbench.system.files import read_text, write_file
from unlearnbench.system.imports import METHODS, normalize_name, registered

TEMPLATES = Path(__file__).with_name("templates")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="the method's name, such as my-method")
    parser.add_argument("--folder", type=Path, help="where to put it; by default ./NAME")


def run(arguments: argparse.Namespace) -> None:
    name = arguments.name.lower().replace("_", "-")
    module, folder = name.replace("-", "_"), arguments.folder or Path(name)
    if not re.fullmatch("[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or len(name) > 50:
        raise BenchError(f"{arguments.name!r}: use up to 50 letters, digits and single hyphens")
    kind = "".join(map(str.capitalize, name.split("-")))
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise BenchError(f"{folder} exists already; choose another name or --folder")
    if normalize_name(name) in map(normalize_name, [*registered(METHODS), "all"]):
        raise BenchError(f"there is a method called {name} already; choose another name")
    taken = module in sys.stdlib_module_names or getattr(find_spec(module), "origin", None)
    if taken or any(map(keyword.iskeyword, (module, kind))):
        raise BenchError(f"{module} is a keyword or a module already; choose another name")
    files = {
        "pyproject.toml": "pyproject.toml",
        "method.py": f"{module}.py",
        "test.py": f"test_{module}.py",
        "README.md": "README.md",
        "gitignore": ".gitignore",
    }
    for template, target in files.items():
        text = Template(read_text(TEMPLATES / f"{template}.txt"))
        write_file(folder / target, text.substitute(name=name, module=module, kind=kind))
    print(f"Made {folder}. In that folder:\n  pip install -e .\n  pytest")
    print(f"  unlearnbench run --method={name} --suite=digits")
