"""Where in an image CLIP sees its group's prompt. This shows people, so only on request."""

import io
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.clip_encoder import LastBlock
from unlearnbench.reporting.figures.features import shown_groups
from unlearnbench.reporting.figures.style import Figure, Row, category, chart, layer, number
from unlearnbench.reporting.html import png_address

SIDE = 130  # pixels of one panel


def grey_picture(image: Tensor) -> str:
    """Return a (channels, height, width) image as an address that holds it."""
    grey = image.float().mean(0).cpu()
    grey = 255 * (grey - grey.min()) / (grey.max() - grey.min()).clamp(min=1e-9)
    Image.fromarray(grey.byte().numpy()).save(png := io.BytesIO(), "png")
    return png_address(png.getvalue())


@torch.no_grad()
def patch_maps(evaluator: Evaluator, models: Mapping[str, Classifier]) -> Figure | None:
    """Return each patch's cosine with its group's row, if the model is a frozen CLIP ViT."""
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
    models = {"(before)": Classifier(torch.nn.Identity(), network.head()), **models}
    side, rows = round(patches.shape[1] ** 0.5), list[Row]()
    for image, own, group in zip(images, patches, groups, strict=True):
        for name, model in models.items():
            cosines = F.cosine_similarity(model.features(own), model.head.weight[group][None])
            panel = {"group": task.classes[group], "name": name}
            rows.append(panel | {"picture": grey_picture(image)})
            rows += [
                panel | {"x": place % side, "y": place // side, "value": value}
                for place, value in enumerate((cosines - cosines.mean()).tolist())
            ]
    picture = {"type": "image", "width": SIDE, "height": SIDE, "x": SIDE / 2, "y": SIDE / 2}
    scale = {"scheme": "purpleorange", "domainMid": 0}
    colour = number("value", "cosine, less the map's mean", scale=scale, legend={"titleLimit": 0})
    x, y = (category(name, axis=None, scale={"padding": 0}) for name in "xy")
    layers = [
        layer(picture, url=category("picture")) | {"transform": [{"filter": "datum.picture"}]},
        layer({"type": "rect", "opacity": 0.65}, x=x, y=y, fill=colour)
        | {"transform": [{"filter": "!datum.picture"}]},
    ]
    facet = {"row": category("group"), "column": category("name", header={"labelLimit": SIDE})}
    spec = chart(
        rows, facet=facet, spacing=6, spec={"width": SIDE, "height": SIDE, "layer": layers}
    )
    caption = "Each patch's likeness to its group's row. This shows people: do not pass it on."
    return Figure("patches", "What a method changes in an image", caption, spec, raster=True)
