"""Where in an image CLIP sees its group's prompt. This shows people, so only on request."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from matplotlib.figure import Figure

from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.clip_encoder import LastBlock
from unlearnbench.reporting.figures.features import shown_groups
from unlearnbench.reporting.figures.style import panels, short


@torch.no_grad()
def patch_maps(evaluator: Evaluator, models: Mapping[str, Classifier]) -> Figure | None:
    """For a frozen vision transformer: each patch's cosine with the group's row."""
    task, network = evaluator.task, evaluator.task.models.original(0)
    encoder = network.model.encoder
    if task.train != "head" or not isinstance(last := getattr(encoder, "last", None), LastBlock):
        return None
    groups = shown_groups(evaluator)[:4]
    labels = task.images.labels[task.scored]
    images = task.images.take(torch.stack([task.scored[labels == n][0] for n in groups]))
    patches = last.patches(
        encoder.get_submodule("trunk")(encoder.get_submodule("normalize")(images))
    )
    models = {"before": Classifier(torch.nn.Identity(), network.head()), **models}
    maps = torch.stack(
        [
            F.cosine_similarity(model.features(patches[row]), model.head.weight[group][None])
            for row, group in enumerate(groups)
            for model in models.values()
        ]
    ).cpu()
    maps -= maps.mean(1, keepdim=True)
    side, limit = round(maps.shape[1] ** 0.5), float(maps.abs().max())
    figure, axes = panels(len(maps), 2.1, 2.1, across=len(models))
    for number, (one, values) in enumerate(zip(axes, maps, strict=True)):
        row, column = divmod(number, len(models))
        one.imshow(images[row].mean(0).cpu().numpy(), cmap="gray", extent=(0, 1, 0, 1))
        layer = one.imshow(
            values.view(side, side).numpy(),
            "PuOr",
            alpha=0.7,
            vmin=-limit,
            vmax=limit,
            extent=(0, 1, 0, 1),
        )
        one.set(xticks=[], yticks=[], ylabel="" if column else short(task.classes[groups[row]], 20))
        one.set_title("" if row else short(list(models)[column], 20), size=10)
    figure.colorbar(layer, ax=axes, label="cosine, less the map's mean", shrink=0.5)
    return figure
