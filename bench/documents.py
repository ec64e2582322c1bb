"""Read the TOML and JSON that users write, with errors that name the file and the key."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from unlearnbench.errors import BenchError, unknown
from unlearnbench.storage import read_text


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BenchError(f"{path} is not valid TOML: {error}") from error


@contextmanager
def validating(where: object, *models: type[BaseModel]) -> Iterator[None]:
    """Report the first thing that pydantic rejects. `models` supply the right spellings."""
    try:
        yield
    except ValidationError as error:
        problems = error.errors()
        first = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden" and models:
            known = [field.alias or name for m in models for name, field in m.model_fields.items()]
            raise unknown("key", first["loc"][-1], known, str(where)) from None
        plain = isinstance(first["input"], str | int | float) and key
        value = f", not {first['input']!r:.60}" if plain else ""
        message = first["msg"].removeprefix("Value error, ")
        raise BenchError(f"{where}: {key + ': ' if key else ''}{message}{value}") from None


def public_path(path: Path | str) -> str:
    """A path fit to publish. Folders outside the working one may name the user, so they go."""
    full = Path(path).expanduser().absolute()
    return full.relative_to(Path.cwd()).as_posix() if full.is_relative_to(Path.cwd()) else full.name


def public_word(word: str) -> str:
    """A word of a command, with each absolute path in it made fit to publish."""
    return re.sub(r"(?:^|(?<=[=,]))[/~][^,]*", lambda found: public_path(found[0]), word)


def printable(text: str) -> str:
    """One line of text with no control characters, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
