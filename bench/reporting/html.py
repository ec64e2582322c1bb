"""HTML from templates, with every value escaped."""

import base64
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from unlearnbench.reporting import wording
from unlearnbench.results.scorecard import settings_as_typed


@cache
def environment(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("unlearnbench.reporting")])
    found = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.globals.update(wording=wording, settings_as_typed=settings_as_typed)
    found.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return found


def render(package: str | None, template: str, **values: object) -> str:
    """`template` is in that package's `templates` folder, and may extend `page.html`."""
    return environment(package or "unlearnbench.reporting").get_template(template).render(values)


def png_address(png: bytes) -> str:
    """Return an address that holds the picture itself."""
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
