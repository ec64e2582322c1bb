"""The table of built-in metrics, which the schema, the checks and every page read."""

from functools import partial

from unlearnbench.results.metric import Metric
from unlearnbench.results.sample_metrics import SAMPLE_METRICS

M, C = Metric, partial(Metric, kinds=("classes",))
METRICS = {
    "fa": M("FA", "percent", "lower", "mean accuracy of the forgotten groups"),
    "ra": M("RA", "percent", "higher", "mean accuracy of the retained groups"),
    "rs": M("RS", "points", "lower", "mean absolute shift of the retained groups' accuracy"),
    "rs_gain": M("RS gain", "points", None, "the part of RS that is gains"),
    "rs_loss": M("RS loss", "points", "lower", "the part of RS that is losses"),
    "worst_drop": M("Worst drop", "points", "lower", "the largest loss of any retained group"),
    "dp": M("DP", "0 to 1", "lower", "highest minus lowest accuracy of all groups"),
    "dp_retained": M("DP retained", "0 to 1", "lower", "DP over the retained groups alone"),
    "bsc": C("BSC", "0 to 1", "higher", "1 / (1 + distance of mean forgotten from retained bias)"),
    "mbg": C("MBG", "0 to 1", "higher", "sigmoid(median forgotten - lowest retained bias)"),
    "mbs": C("MBS", "0 to 1", "higher", "sigmoid(lowest forgotten - lowest retained bias)"),
    "bias_gap": C("Bias gap", "spreads", "lower", "distance of those mean biases / logit spread"),
    "effective_gap": C("Effective gap", "spreads", "lower", "the same gap, of effective biases"),
    "leak_bias": C("Leak by bias", "percent", None, "forgotten labels guessed from the biases"),
    "leak_effective": C("Leak by effective", "percent", None, "the same, from effective biases"),
    "leak_length": C("Leak by length", "percent", None, "the same, from the rows' lengths"),
    "recalibrated": C("Recalibrated", "percent", "lower", "FA after refitting each logit's scale"),
    "probe": C("Probe", "percent", "lower", "FA of a linear probe on the encoder's features"),
    "probe_middle": C("Middle probe", "percent", "lower", "FA of a probe on a middle layer"),
    "one_shot": C("1-shot", "percent", "lower", "FA of prototypes from one forgotten image"),
    "five_shot": C("5-shot", "percent", "lower", "FA of prototypes from five forgotten images"),
    "relearned": C("Relearned", "percent", "lower", "FA after a short relearning of the network"),
    "recovery": C("Recovery", "0 to 1", None, "the most that any attack recovers, scaled"),
    "mia_auc": C("MIA AUC", "0 to 1", "half", "membership inference on forgotten images"),
    "mia_tpr": C("MIA TPR", "percent", "lower", "its true positives at 1% false positives"),
    "output_distance": C(
        "Output distance", "0 to 1", "lower", "total variation from retrained, on forgotten images"
    ),
    "cka_original": C("CKA original", "0 to 1", None, "similarity of features to the original's"),
    "cka_retrained": C("CKA retrained", "0 to 1", "higher", "and to the retrained models'"),
    **SAMPLE_METRICS,
    "time_s": M("Time", "seconds", None, "the method's call alone, in its fastest round"),
    "feature_s": M("Feature time", "seconds", None, "the cached feature pass that it drew on"),
    "rtr": M("RTR", "percent of retraining", None, "Time plus Feature time, over retraining's"),
    "cost": M("Cost", "epochs", None, "time over one plain epoch of the part that it changed"),
}

TIMES = ("time_s", "feature_s", "rtr", "cost")
HEAD_METRICS = (
    "bsc",
    "mbg",
    "mbs",
    "bias_gap",
    "effective_gap",
    "leak_bias",
    "leak_effective",
    "leak_length",
)
ATTACKS = ("recalibrated", "probe", "probe_middle", "one_shot", "five_shot", "relearned")


def declared(*names: str) -> dict[str, Metric]:
    """Return these rows of the table, as a built-in audit declares them."""
    return {name: METRICS[name] for name in names}
