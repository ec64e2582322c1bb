"""The same in Python. Name it as `--suite=shapes.py:SUITE`, or pass it to `evaluate`.

To make it a plugin, put this in your package's pyproject.toml:

    [project.entry-points."unlearnbench.suites"]
    shapes = "shapes:SUITE"
"""

from pathlib import Path

from net import Net

from unlearnbench import define_suite, evaluate

SUITE = define_suite(
    "shapes",
    folder=Path(__file__).parent,
    images="data/images",
    forget=["red-round"],
    architecture=Net,
    checkpoint="data/before.pt",
    size=16,
    mean=0.5,
    std=0.5,
)

if __name__ == "__main__":
    print(evaluate("biasshift", SUITE).verdict)
