"""Draw figures without a browser, and give a browser the library that draws them."""

from functools import cache

import vl_convert

from unlearnbench.reporting.figures.style import Spec

NOTICE = (
    "/* Vega, Vega-Lite and Vega-Embed (BSD 3-Clause, copyright University of Washington\n"
    "Interactive Data Lab) and their dependencies, as bundled by vl-convert. The licences are in\n"
    "vl-convert-python/thirdparty_javascript.md at https://github.com/vega/vl-convert */\n"
)


def as_svg(spec: Spec) -> str:
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def as_png(spec: Spec) -> bytes:
    return vl_convert.vegalite_to_png(spec | {"background": "#fff"}, scale=2, allowed_base_urls=[])


@cache
def library() -> str:
    """Return a script that defines `vegaEmbed`."""
    return NOTICE + vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
