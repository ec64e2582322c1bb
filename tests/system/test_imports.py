import sys

import pytest
from support import write

from unlearnbench.system.imports import load


@pytest.mark.parametrize("neighbour", ["beside.py", "beside/__init__.py"])
def test_each_file_imports_its_own_neighbour(neighbour, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for project in "one", "two":
        write(f"{project}/{neighbour}", f"NAME = {project!r}")
        write(f"{project}/main.py", "def name():\n    from beside import NAME\n    return NAME")
    order = ["one", "two", "one"]
    assert [load(f"{project}/main.py:name")() for project in order] == order
