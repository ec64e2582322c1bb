"""The check that the forgotten images go where masking or retraining sends them."""

from unlearnbench.gate.checks import Bounded

FLOW = Bounded("fairness", "misdirected", "misdirected", kinds=("classes",))
