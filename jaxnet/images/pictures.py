"""One picture file of any size and mode, as a small array."""

import threading
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
FAILURES = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
"""What Pillow raises for a file that it cannot decode."""

HUGE = 2**24
"""Pictures of more pixels are decoded one at a time, and shrunk a strip at a time."""

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""What each EXIF orientation asks for. From 5 on, height and width change places."""

_one_huge = threading.Lock()


def shape_of(path: Path) -> tuple[int, int, int]:
    """``(sy, sx, depth)`` when upright, from the header alone."""
    with Image.open(path, formats=FORMATS) as image:
        sx, sy = image.size[:: -1 if _orientation(image) >= 5 else 1]
        return sy, sx, 1 if Image.getmodebase(image.mode) == "L" and image.mode != "P" else 3


def decode(path: Path, shape: tuple[int, int, int], crops: bool) -> np.ndarray:
    """See `fitted`."""
    # Given a path, Pillow would map a TIFF into memory, and garble one that it must turn.
    with path.open("rb") as file, Image.open(file, formats=FORMATS) as image:
        least = 2 * max(shape[:2])
        image.draft(None, (least, least))  # A JPEG then decodes at a fraction of its size.
        is_huge = image.width * image.height > HUGE
        with _one_huge if is_huge else nullcontext():
            plain = _shrunk(image, max(1, min(image.size) // least)) if is_huge else _plain(image)
            turn = TURNS.get(_orientation(image))
            if is_huge:
                image.close()
        return fitted(plain if turn is None else plain.transpose(turn), shape, crops)


def fitted(image: Image.Image, shape: tuple[int, int, int], crops: bool) -> np.ndarray:
    """uint8 of `shape`; or float32, with 1 for white, if it has more greys than that holds.

    The picture is scaled to fit, with its mean colour round it; or if it `crops`, to cover.
    """
    size, smooth = (shape[1], shape[0]), Image.Resampling.LANCZOS
    mode = "F" if image.mode == "F" else "L" if shape[2] == 1 else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    if image.size != size:
        scale = min(np.divide(size, image.size))
        inner = [max(1, round(side * scale)) for side in image.size]
        image = (
            ImageOps.fit(image, size, smooth)
            if crops
            else image.resize((inner[0], inner[1]), smooth)
        )
    pixels = np.asarray(image).reshape(image.height, image.width, -1)
    if pixels.shape == shape:
        return pixels
    whole = np.full(shape, pixels.mean(axis=(0, 1)) + 0.5 * (mode != "F")).astype(pixels.dtype)
    top, left = np.subtract(shape[:2], pixels.shape[:2]) // 2
    whole[top : top + image.height, left : left + image.width] = pixels
    return whole


def _orientation(image: Image.Image) -> int:
    """A tag that cannot be read counts as upright. Pillow turns a TIFF by itself."""
    with suppress(Exception):
        exif = Image.Image.getexif(image)  # PNG's own method would decode the whole picture.
        return 1 if image.format == "TIFF" else int(exif.get(ExifTags.Base.Orientation, 1))
    return 1


def _plain(image: Image.Image, may_narrow: bool = True) -> Image.Image:
    """In the mode L, RGB or F, with white behind any transparency."""
    if image.mode.startswith("I"):
        values = np.asarray(image)
        is_narrow = may_narrow and values.max() < 2**16 and not (values % 257).any()
        return Image.fromarray(
            (values // 257).astype(np.uint8) if is_narrow else values.astype(np.float32) / 65535
        )
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode in ("L", "RGB", "F") else image.convert("RGB")


def _shrunk(image: Image.Image, factor: int) -> Image.Image:
    height = factor * max(1, 2**20 // image.width // factor)
    boxes = (
        (0, top, image.width, min(top + height, image.height))
        for top in range(0, image.height, height)
    )
    strips = [np.asarray(_plain(image.crop(box), may_narrow=False).reduce(factor)) for box in boxes]
    return Image.fromarray(np.concatenate(strips))
