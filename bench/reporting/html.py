"""HTML from templates, with every value escaped."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


@cache
def environment(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("unlearnbench.reporting")])
    return Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(package: str | None, template: str, **values: object) -> str:
    """`template` is in that package's `templates` folder, and may extend `page.html`."""
    return environment(package or "unlearnbench.reporting").get_template(template).render(values)
