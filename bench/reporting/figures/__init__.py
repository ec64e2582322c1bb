"""The figures of the site and the report, as Vega-Lite specifications."""
