"""The rows of the table of metrics that are about forgetting images and subjects."""

from functools import partial

from unlearnbench.results.fields import SAMPLES
from unlearnbench.results.metric import Metric

S = partial(Metric, kinds=SAMPLES)
AUC = partial(S, unit="0 to 1", better="half", tolerance=0.05)

# Each test ranks the forgotten images against images that the original never saw. An AUC of 0.5
# means that the model does not tell them apart. "Canaries" are images with wrong labels.
RANK_TESTS = {
    "leak_auc": AUC(
        "AUC", meaning="how well a test tells forgotten images from unseen ones; 0.5 is a coin toss"
    ),
    "leak_auc_tuned": AUC(
        "AUC tuned", meaning="AUC after an attacker fine-tunes on the retained images"
    ),
    "leak_auc_spread": AUC(
        "AUC spread", meaning="AUC of how unusual an image's score is, high or low"
    ),
    "canary_auc": AUC("Canary", meaning="AUC on images with wrong labels, the worst case"),
    "canary_auc_tuned": AUC(
        "Canary tuned",
        meaning="AUC on images with wrong labels, after fine-tuning on the retained images",
    ),
    "canary_auc_spread": AUC(
        "Canary spread", meaning="AUC of how unusual the score is, on images with wrong labels"
    ),
}
MEASURED = {
    **RANK_TESTS,
    "leak_error": S("AUC error", "0 to 1", None, "the standard error of AUC where nothing leaks"),
    "canary_error": S(
        "Canary error",
        "0 to 1",
        None,
        "the standard error of the canaries' AUC where nothing leaks",
    ),
    "leak_tpr": S("TPR", "percent", "lower", "forgotten images found at 1% false positives", 5),
    "canary_tpr": S(
        "Canary TPR",
        "percent",
        "lower",
        "forgotten images with wrong labels that are found at 1% false positives",
        10,
    ),
    "train_accuracy": S("Train", "percent", None, "accuracy on retained training images"),
    "mia_efficacy": S(
        "MIA", "percent", None, "forgotten images that a simple attack takes for unseen ones"
    ),
    "retained_auc": S(
        "Retained AUC", "0 to 1", "lower", "how well the score finds retained training images", 0.05
    ),
}
SAMPLE_METRICS = MEASURED | {
    "leak": S(
        "Leak", "0 to 1", None, "the strongest test's leak: 0 is retraining's, 1 the original's"
    ),
    "leak_z": S("z", "standard errors", None, "the test that is furthest from exact retraining"),
    "gap": S("Gap", "points", None, "mean distance from retraining in FA, Train, RA and MIA"),
}
