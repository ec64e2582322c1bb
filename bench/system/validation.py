"""Read the TOML and JSON that users write, with errors that name the file and the key."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from unlearnbench.errors import BenchError, unknown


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


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def split_commas(value: Any) -> list[str]:
    parts = [part.strip() for item in listed(value) for part in str(item).split(",")]
    if parts and not any(parts):
        raise ValueError("is empty")
    return [part for part in parts if part]


Names = Annotated[list[str], BeforeValidator(split_commas)]


Texts = Annotated[list[str], BeforeValidator(listed)]
