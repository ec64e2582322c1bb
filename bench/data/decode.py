"""From a file's bytes to the pixels that a model takes."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from unlearnbench.data.source import Array
from unlearnbench.errors import BenchError

MAX_PIXELS = 128_000_000  # Pillow warns of a large image from 89 million on, and refuses twice that

Size = int | tuple[int, int]  # a side, or (height, width)


def as_rgb(picture: Image.Image) -> Image.Image:
    """Transparency is dropped, as torchvision and open_clip drop it."""
    if picture.mode.startswith("I;16"):  # converting would clip it to white
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.mode == "P":
        picture = picture.convert("RGBA")
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def decode(image: bytes | Array, name: str) -> Image.Image:
    """Return an upright RGB image."""
    if not isinstance(image, bytes):
        return Image.fromarray(image)
    try:
        picture: Image.Image = Image.open(io.BytesIO(image))
        if picture.width * picture.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        picture.load()
        ImageOps.exif_transpose(picture, in_place=True)
        return as_rgb(picture)
    except Image.DecompressionBombError:
        raise BenchError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise BenchError(f"{name} is not an image, or is cut short; replace or move it") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise BenchError(f"{name} is cut short or damaged ({error}); replace it") from error


def height_and_width(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size


@dataclass(frozen=True)
class Preprocess:
    """torchvision's `Resize(resize)` and then `CenterCrop(size)`, with the same rounding.

    A single number scales the shorter side, and a pair scales both sides, as `squash` does.
    `resize` is `size` by default.
    """

    size: Size
    resize: Size | None = None
    interpolation: str = "bicubic"
    squash: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return height_and_width(self.size)

    def leaves_alone(self, picture: Image.Image) -> bool:
        return self.resize in (None, self.size) and (picture.height, picture.width) == self.shape

    def margin(self, spare: int) -> int:
        return round(spare / 2)

    def __call__(self, picture: Image.Image) -> Array:
        """Return the pixels as (height, width, 3)."""
        resize, (rows, columns) = self.resize or self.size, self.shape
        if isinstance(resize, int) and not self.squash:
            width, height = (int(resize * side / min(picture.size)) for side in picture.size)
        else:
            height, width = height_and_width(resize)
        picture = picture.resize((width, height), Image.Resampling[self.interpolation.upper()])
        # Pillow fills what lies outside the image with black, as torchvision pads it.
        left, top = (
            self.margin(spare) if spare >= 0 else -(-spare // 2)
            for spare in (width - columns, height - rows)
        )
        return np.asarray(picture.crop((left, top, left + columns, top + rows)))


@dataclass(frozen=True)
class CropTowardsCorner(Preprocess):
    """The same with the margin rounded down, as `transformers` crops."""

    rounding: str = "down"  # keeps its cache keys apart

    def margin(self, spare: int) -> int:
        return spare // 2
