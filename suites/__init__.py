"""The built-in suites, with their thresholds and the methods' settings on each."""

from pathlib import Path

THRESHOLDS = Path(__file__).with_name("thresholds.toml")
PARAMS = Path(__file__).with_name("params.toml")
