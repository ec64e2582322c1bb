"""Find the suite keys that do what a `transformers` image processor does.

Each kind of processor reads its settings in its own way, so it is run on test images.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from unlearnbench.data.decode import CropTowardsCorner, Size
from unlearnbench.data.source import Array
from unlearnbench.errors import BenchError
from unlearnbench.models.transformers_models import PROCESSOR, library

MOST_APART = 1.0  # in levels of 255, on average: resizing libraries round differently


def preprocessing(places: Sequence[str]) -> dict[str, Any]:
    """Return the keys for the first processor among `places`; `size` only if it can be matched."""
    found = [p for p in places if Path(p, PROCESSOR).is_file() or not Path(p).exists()]
    if not found:
        return {}
    noise = np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8)
    picture = Image.fromarray(noise).resize((400, 300), Image.Resampling.BICUBIC)
    plain = [Image.new("RGB", picture.size, colour) for colour in ("black", "white", "red")]
    with library(found[0]) as transformers:
        processor = transformers.AutoImageProcessor.from_pretrained(
            found[0], trust_remote_code=False
        )
        batch = processor([picture, *plain], return_tensors="pt")["pixel_values"]
    outputs = batch.permute(0, 2, 3, 1).double().numpy()
    black, white, red = outputs[1:, outputs.shape[1] // 2, outputs.shape[2] // 2]
    if not np.isclose(red[0], white[0]):
        raise BenchError(
            f"the image processor of {found[0]} swaps the colours, which a suite cannot"
        )
    std = 1 / (white - black)
    keys = {
        "mean": [float(f"{value:.6g}") for value in -black * std],
        "std": [float(f"{value:.6g}") for value in std],
        "interpolation": Image.Resampling(processor.resample).name.lower(),
    }
    pixels = 255 * (outputs[0] - black) * std
    return keys | geometry(picture, pixels, processor.to_dict(), str(keys["interpolation"]))


def geometry(
    picture: Image.Image, pixels: Array, settings: dict[str, Any], interpolation: str
) -> dict[str, Size]:
    """Return the `size` and `resize` that make `pixels` of `picture`, or nothing."""
    height, width, _ = pixels.shape
    size: Size = height if height == width else (height, width)
    sides = [side for side in settings.get("size", {}).values() if side]
    sides += [int(side / (settings.get("crop_pct") or 0.875)) for side in sides]
    options: list[Size] = [(height, width), *sides, *((side, side) for side in sides)]
    for resize in options:
        if (
            np.abs(CropTowardsCorner(size, resize, interpolation)(picture) - pixels).mean()
            < MOST_APART
        ):
            return {"size": size, "resize": resize}
    return {}
