"""What changing a zero-shot encoder costs the other things that it could recognise."""

from statistics import fmean

import torch

from unlearnbench.audits.audit import AuditedModel, AuditInputs, Missing, Readings
from unlearnbench.audits.layers import forgotten_images
from unlearnbench.audits.membership import auc
from unlearnbench.results.metrics import declared
from unlearnbench.tasks.zero_shot import ZeroShotTask


class AttributeDamage:
    metrics, reads = declared("attribute_damage"), ("encoder", "original", "suite")

    @torch.no_grad()
    def __call__(self, seen: AuditInputs) -> Readings:
        task, embed = seen.task, seen.task.models.embed
        if not isinstance(task, ZeroShotTask) or not task.attributes or not embed:
            return {"attribute_damage": Missing("the suite names no other zero-shot attributes")}
        if seen.model.encoder_key == seen.original.encoder_key:
            return {"attribute_damage": 0}

        def features(model: AuditedModel) -> torch.Tensor:
            parts = model.predictions.attack, model.predictions.forgotten
            return torch.cat([part.features for part in parts])

        before, after = features(seen.original), features(seen.model)
        if before.shape != after.shape:
            return {"attribute_damage": Missing("its features do not fit the text encoder")}
        index, losses = torch.cat([task.roles["attack"], forgotten_images(task)]), []
        for name, prompts in task.attributes.items():
            mask = task.attribute_masks().get(name)
            if mask is not None and (has := mask[index]).any() and not has.all():
                yes, no = embed(prompts).weight
                old, new = (auc(s[has], s[~has]) for s in (before @ (yes - no), after @ (yes - no)))
                losses.append(100 * max(0, old - new))
        none = Missing("the data has no labels for other attributes")
        return {"attribute_damage": fmean(losses) if losses else none}
