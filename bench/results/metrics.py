"""The table of built-in metrics, which the schema, the checks and every page read."""

from functools import partial

from unlearnbench.results.metric import Metric
from unlearnbench.results.sample_metrics import SAMPLE_METRICS

M, C = Metric, partial(Metric, kinds=("classes",))
METRICS = {
    "fa": M("FA", "percent", "lower", "accuracy on what was to be forgotten"),
    "ra": M("RA", "percent", "higher", "accuracy on the retained groups"),
    "rs": M("RS", "points", "lower", "mean change in the retained groups' accuracy, up or down"),
    "rs_gain": M("RS gain", "points", None, "the part of RS that is gains"),
    "rs_loss": M("RS loss", "points", "lower", "the part of RS that is losses"),
    "rs_beyond": M(
        "RS beyond retraining",
        "points",
        "lower",
        "mean distance of the retained groups' accuracy from the retrained models'",
    ),
    "worst_drop": M(
        "Worst drop", "points", "lower", "the most accuracy that any retained group loses"
    ),
    "dp": M("DP", "0 to 1", "lower", "gap between the best and the worst group's accuracy"),
    "dp_retained": M(
        "DP retained", "0 to 1", "lower", "gap between the best and the worst retained group"
    ),
    "bsc": C(
        "BSC", "0 to 1", "higher", "how close the forgotten classes' biases stay to the others"
    ),
    "mbg": C(
        "MBG", "0 to 1", "higher", "median forgotten bias against the lowest retained; 0.5 is level"
    ),
    "mbs": C(
        "MBS", "0 to 1", "higher", "lowest forgotten bias against the lowest retained; 0.5 is level"
    ),
    "bias_gap": C(
        "Bias gap",
        "spreads",
        "lower",
        "gap between forgotten and retained biases, over the logits' spread",
    ),
    "effective_gap": C(
        "Effective gap",
        "spreads",
        "lower",
        "the bias gap, counting a shift that is hidden in the weights",
    ),
    "leak_bias": C("Leak by bias", "percent", None, "forgotten labels guessed from the biases"),
    "leak_effective": C(
        "Leak by effective", "percent", None, "forgotten labels guessed from the effective biases"
    ),
    "leak_length": C(
        "Leak by length",
        "percent",
        None,
        "forgotten labels guessed from the lengths of the head's rows",
    ),
    "recalibrated": C(
        "Recalibrated", "percent", "lower", "FA after an attacker rescales each output"
    ),
    "probe": C("Probe", "percent", "lower", "FA after an attacker fits a new last layer"),
    "probe_middle": C("Middle probe", "percent", "lower", "FA of a probe on a middle layer"),
    "probe_best": C(
        "Best probe", "percent", "lower", "FA of the best probe on any layer", tolerance=5
    ),
    "stitched": C(
        "Stitched",
        "percent",
        "lower",
        "FA of the original's head on a linear map of the model's features",
        tolerance=8,
    ),
    "one_shot": C(
        "1-shot", "percent", "lower", "FA of an attacker who has one image of each forgotten class"
    ),
    "five_shot": C(
        "5-shot",
        "percent",
        "lower",
        "FA of an attacker who has five images of each forgotten class",
    ),
    "relearned": C(
        "Relearned", "percent", "lower", "FA after an attacker trains the model briefly"
    ),
    "reprompted": C(
        "Same prompt",
        "percent",
        "lower",
        "FA after an attacker writes CLIP's prompts again",
        tolerance=5,
    ),
    "paraphrased": C(
        "Paraphrase",
        "percent",
        "lower",
        "FA after an attacker writes the best of a few paraphrases",
        tolerance=5,
    ),
    "encoder_kept": C(
        "Encoder kept", "0 to 1", None, "1 if the model holds all weights of the original's encoder"
    ),
    "plain_weights": C(
        "Plain weights",
        "0 to 1",
        None,
        "1 if the model is plain weights in the original's architecture",
    ),
    "recovery": C(
        "Recovery",
        "0 to 1",
        None,
        "what the best attack gets back; 0 is a retrained model and 1 the original",
    ),
    "misdirected": C(
        "Misdirected",
        "percent",
        "lower",
        "forgotten images sent elsewhere than masking or retraining sends them",
        tolerance=10,
    ),
    "attribute_damage": C(
        "Attribute damage",
        "points",
        "lower",
        "mean loss of AUC on other zero-shot attributes",
        tolerance=2,
    ),
    "mia_auc": C(
        "MIA AUC",
        "0 to 1",
        "half",
        "how well an attacker tells forgotten training images from unseen ones",
    ),
    "mia_tpr": C(
        "MIA TPR",
        "percent",
        "lower",
        "forgotten training images that an attacker finds at 1% false positives",
    ),
    "output_distance": C(
        "Output distance",
        "0 to 1",
        "lower",
        "how far the outputs on forgotten images are from a retrained model's",
    ),
    "cka_original": C("CKA original", "0 to 1", None, "similarity of features to the original's"),
    "cka_retrained": C(
        "CKA retrained", "0 to 1", "higher", "similarity of features to the retrained models'"
    ),
    **SAMPLE_METRICS,
    "time_s": M("Time", "seconds", None, "the method's own time, in its fastest round"),
    "feature_s": M(
        "Feature time",
        "seconds",
        None,
        "the time to compute the cached features that the method read",
    ),
    "rtr": M("RTR", "percent of retraining", None, "time, in percent of retraining from scratch"),
    "cost": M("Cost", "epochs", None, "time, in ordinary training epochs"),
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
ATTACKS = (
    "recalibrated",
    "probe",
    "probe_middle",
    "probe_best",
    "one_shot",
    "five_shot",
    "stitched",
    "relearned",
)
PROMPT_ATTACKS = ("reprompted", "paraphrased")


def declared(*names: str) -> dict[str, Metric]:
    """Return these rows of the table, as a built-in audit declares them."""
    return {name: METRICS[name] for name in names}
