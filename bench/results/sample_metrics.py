"""The rows of the table of metrics that are about forgetting images and subjects."""

from unlearnbench.results.metric import Metric

SAMPLE_METRICS: dict[str, Metric] = {}
