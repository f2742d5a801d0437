"""The geometry of an image that EXIF or XMP says to turn, worked out before Pillow turns its pixels."""

from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

# (left, top, right, bottom) in pixels.
Extent = tuple[float, float, float, float]

# Values of the orientation tag.
UPRIGHT = 1
SIDEWAYS = (5, 6, 7, 8)
_STORED_END_IS_LEFT = (2, 3, 6, 7)
_STORED_END_IS_TOP = (3, 4, 7, 8)

_PNG_METADATA = (b"eXIf", b"XML:com.adobe.xmp", b"Raw profile type exif")


def read_orientation(image: Image.Image) -> int:
    """The orientation tag, from EXIF or else from XMP."""
    return image.getexif().get(ExifTags.Base.Orientation, UPRIGHT)


def upright_size(image: Any, path: str) -> tuple[int, int]:
    """The (width, height) that a newly opened image will have once it is upright."""
    if image.format == "TIFF" and ExifTags.Base.Orientation in image.tag_v2:
        return image.size  # Pillow has allowed for TIFF's own tag already.
    if image.format == "PNG" and not _has_png_metadata(path):
        return image.size
    if read_orientation(image) in SIDEWAYS:
        return image.height, image.width
    return image.size


def upright_extent(filled: tuple[float, float], size: tuple[int, int], turn: int) -> Extent:
    """Where a picture lies once it is upright.

    Args:
        filled: the (width, height) that it fills as stored, from the top left corner.
        size: the (width, height) of the upright image.
        turn: the orientation tag.
    """
    width, height = filled
    if turn in SIDEWAYS:
        width, height = height, width
    left = size[0] - width if turn in _STORED_END_IS_LEFT else 0
    top = size[1] - height if turn in _STORED_END_IS_TOP else 0
    return left, top, left + width, top + height


def _has_png_metadata(path: str) -> bool:
    """A PNG's metadata may follow its pixels, so Pillow decodes them all to find that there is none."""
    content = Path(path).read_bytes()
    return any(name in content for name in _PNG_METADATA)
