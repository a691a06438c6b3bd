"""One picture file of any size and mode, as a small array."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
FAILURES = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
"""What Pillow raises for a file that it cannot decode."""


def shape_of(path: Path) -> tuple[int, int, int]:
    """``(sy, sx, depth)``, from the header alone."""
    with Image.open(path, formats=FORMATS) as image:
        return (
            image.height,
            image.width,
            1 if Image.getmodebase(image.mode) == "L" and image.mode != "P" else 3,
        )


def decode(path: Path, shape: tuple[int, int, int]) -> np.ndarray:
    with Image.open(path, formats=FORMATS) as image:
        image.draft(
            None, (2 * max(shape[:2]),) * 2
        )  # A JPEG then decodes at a fraction of its size.
        return fitted(ImageOps.exif_transpose(image), shape)


def fitted(image: Image.Image, shape: tuple[int, int, int]) -> np.ndarray:
    """uint8 of `shape`: scaled to cover it, centred, and with white behind any transparency."""
    if image.mode.startswith("I"):
        image = Image.fromarray(np.round(np.asarray(image).clip(0, 65535) / 257).astype(np.uint8))
    elif image.mode == "F":
        raise ValueError("its pixels are floats, whose range is unknown")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("L" if shape[2] == 1 else "RGB")
    if image.size != (shape[1], shape[0]):
        image = ImageOps.fit(image, (shape[1], shape[0]), Image.Resampling.LANCZOS)
    return np.asarray(image).reshape(shape)
