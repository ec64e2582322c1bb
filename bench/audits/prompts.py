"""The natural attack on a zero-shot model: write the prompts again. It needs no image."""

import re

from unlearnbench.audits.audit import AuditInputs, Missing, Readings
from unlearnbench.audits.statistics import mean_accuracy
from unlearnbench.results.metrics import declared
from unlearnbench.tasks.zero_shot import ZeroShotTask

NOT_ZERO_SHOT = Missing("the model is not zero-shot")
OPENING = re.compile(r"^an? (photo|photograph|picture|image) of ", re.IGNORECASE)
TEMPLATES = ("a picture of {}", "an image that shows {}", "this is {}")


class PromptAttack:
    metrics = declared("reprompted", "paraphrased")
    reads = ("encoder", "original", "suite")

    def __call__(self, seen: AuditInputs) -> Readings:
        task, prompts, embed = seen.task, seen.task.models.prompts, seen.task.models.embed
        if prompts is None or embed is None:
            return dict.fromkeys(self.metrics, NOT_ZERO_SHOT)
        lost = seen.model.predictions.forgotten  # its features are from before any adapter
        own_words = task.paraphrases if isinstance(task, ZeroShotTask) else ()
        reworded = ([form.format(OPENING.sub("", text)) for text in prompts] for form in TEMPLATES)
        heads = [embed(words) for words in (prompts, *(own_words or reworded))]
        if lost.features.shape[1] != heads[0].in_features:
            return dict.fromkeys(self.metrics, Missing("its features do not fit the text encoder"))
        same, *others = (
            mean_accuracy(head(lost.features).argmax(1), lost.labels) for head in heads
        )
        return {"reprompted": same, "paraphrased": max(others)}
