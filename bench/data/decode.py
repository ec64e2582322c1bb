"""From a file's bytes to the pixels that a model takes."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from unlearnbench.data.source import Array
from unlearnbench.errors import BenchError

MAX_PIXELS = 128_000_000
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or MAX_PIXELS, MAX_PIXELS)


def decode(image: bytes | Array, name: str) -> Image.Image:
    """An upright RGB image. Transparency is dropped, as torchvision and open_clip drop it."""
    if not isinstance(image, bytes):
        return Image.fromarray(image)
    try:
        picture: Image.Image = Image.open(io.BytesIO(image))
        if picture.width * picture.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        picture.load()
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode.startswith("I;16"):  # converting would clip it to white
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        if picture.mode == "P":
            picture = picture.convert("RGBA")
        return picture if picture.mode == "RGB" else picture.convert("RGB")
    except Image.DecompressionBombError:
        raise BenchError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise BenchError(f"{name} is not an image, or is cut short; replace or move it") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise BenchError(f"{name} is cut short or damaged ({error}); replace it") from error


@dataclass(frozen=True)
class Preprocess:
    """Scale the shorter side to `resize` (by default `size`) and keep the central square.

    With `squash`, both sides are scaled. The rounding is torchvision's, so that a model gets
    the pixels that it was trained on.
    """

    size: int
    resize: int | None = None
    interpolation: str = "bicubic"
    squash: bool = False

    def __call__(self, picture: Image.Image) -> Array:
        side, shorter = self.resize or self.size, min(picture.size)
        width, height = (side if self.squash else int(side * n / shorter) for n in picture.size)
        picture = picture.resize((width, height), Image.Resampling[self.interpolation.upper()])
        left, top = (round((n - self.size) / 2) for n in (width, height))
        return np.asarray(picture)[top : top + self.size, left : left + self.size]
