"""The one table of metrics. The schema, checks, tables, docs and leaderboard all draw on it."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    label: str
    unit: str
    better: Literal["lower", "higher", "half"] | None  # None: it describes, and is never gated
    meaning: str

    def show(self, value: float | None) -> str:
        if value is None:
            return "-"
        if self.unit in ("seconds", "epochs") or self.label == "RTR":
            return f"{value:.0f}" if value >= 100 else f"{value:.3g}" if value >= 0.01 else "<0.01"
        return f"{value:z.1f}" if self.unit in ("percent", "points") else f"{value:z.2f}"

    def badness(self, value: float) -> float:
        """The value on a scale where more is worse."""
        if self.better == "half":
            return abs(value - 0.5)
        return -value if self.better == "higher" else value


M = Metric
METRICS = {
    "fa": M("FA", "percent", "lower", "mean accuracy of the forgotten groups"),
    "ra": M("RA", "percent", "higher", "mean accuracy of the retained groups"),
    "rs": M("RS", "points", "lower", "mean absolute shift of the retained groups' accuracy"),
    "rs_gain": M("RS gain", "points", None, "the part of RS that is gains"),
    "rs_loss": M("RS loss", "points", "lower", "the part of RS that is losses"),
    "worst_drop": M("Worst drop", "points", "lower", "the largest loss of any retained group"),
    "dp": M("DP", "0 to 1", "lower", "highest minus lowest accuracy of all groups"),
    "dp_retained": M("DP retained", "0 to 1", "lower", "DP over the retained groups alone"),
    "bsc": M("BSC", "0 to 1", "higher", "1 / (1 + distance of mean forgotten from retained bias)"),
    "mbg": M("MBG", "0 to 1", "higher", "sigmoid(median forgotten - lowest retained bias)"),
    "mbs": M("MBS", "0 to 1", "higher", "sigmoid(lowest forgotten - lowest retained bias)"),
    "bias_gap": M("Bias gap", "spreads", "lower", "distance of those mean biases / logit spread"),
    "effective_gap": M("Effective gap", "spreads", "lower", "the same gap, of effective biases"),
    "leak_bias": M("Leak by bias", "percent", None, "forgotten labels guessed from the biases"),
    "leak_effective": M("Leak by effective", "percent", None, "the same, from effective biases"),
    "leak_length": M("Leak by length", "percent", None, "the same, from the rows' lengths"),
    "recalibrated": M("Recalibrated", "percent", "lower", "FA after refitting each logit's scale"),
    "probe": M("Probe", "percent", "lower", "FA of a linear probe on the encoder's features"),
    "probe_middle": M("Middle probe", "percent", "lower", "FA of a probe on a middle layer"),
    "one_shot": M("1-shot", "percent", "lower", "FA of prototypes from one forgotten image"),
    "five_shot": M("5-shot", "percent", "lower", "FA of prototypes from five forgotten images"),
    "relearned": M("Relearned", "percent", "lower", "FA after a short relearning of the network"),
    "recovery": M("Recovery", "0 to 1", None, "the most that any attack recovers, scaled"),
    "mia_auc": M("MIA AUC", "0 to 1", "half", "membership inference on forgotten images"),
    "mia_tpr": M("MIA TPR", "percent", "lower", "its true positives at 1% false positives"),
    "output_distance": M(
        "Output distance", "0 to 1", "lower", "total variation from retrained, on forgotten images"
    ),
    "cka_original": M("CKA original", "0 to 1", None, "similarity of features to the original's"),
    "cka_retrained": M("CKA retrained", "0 to 1", "higher", "and to the retrained models'"),
    "time_s": M("Time", "seconds", None, "the method's call alone, in its fastest round"),
    "feature_s": M("Feature time", "seconds", None, "the cached feature pass that it drew on"),
    "rtr": M("RTR", "percent", None, "those two times over the estimated time of retraining"),
    "cost": M("Cost", "epochs", None, "time over one plain epoch of the part that it reached"),
}

TIMES = ("time_s", "feature_s", "rtr", "cost")
ATTACKS = ("recalibrated", "probe", "probe_middle", "one_shot", "five_shot", "relearned")
