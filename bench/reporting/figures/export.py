"""Draw figures without a browser, and give a browser the library that draws them."""

from functools import cache

import vl_convert

from unlearnbench.reporting.figures.style import Spec

NOTICE = (
    "/* Vega, Vega-Lite and Vega-Embed, as bundled by vl-convert. Copyright University of\n"
    "Washington Interactive Data Lab and contributors, under the BSD 3-Clause licence:\n"
    "https://github.com/vega/vl-convert/blob/main/thirdparty_javascript.md */\n"
)


def as_svg(spec: Spec) -> str:
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def as_png(spec: Spec) -> bytes:
    return vl_convert.vegalite_to_png(spec | {"background": "#fff"}, scale=2, allowed_base_urls=[])


@cache
def library() -> str:
    """Return a script that defines `vegaEmbed`."""
    return NOTICE + vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
