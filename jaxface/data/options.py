"""What the keys of `[data]`, `[split]` and `[image]` may say about reading, dividing and cropping faces."""

from pathlib import Path
from typing import Annotated, Final, Literal, NamedTuple, Self

from pydantic import Field

from jaxface.base.errors import InputError
from jaxface.interfaces.keys import Count, Fraction, Options, Real, Seed, Share, Side, Texts, Whole

NAMED_SOURCES = ("demo", "cmu")
SPLIT_KINDS = ("folds", "test_fraction", "test_subjects")
# What mirroring an image does to its class: nothing, a change of sign, or a swap within each of some pairs.
MirrorRule = Literal["keep", "negate"] | dict[str, str]
DEFAULT_DETECTOR: Final = "yunet"
# These crops always need a detector. "eyes" needs one only where the data gives no eyes.
DETECTED_CROPS = ("face", "aligned", "aligned+face")
# Each crop's default (height, width).
_CROP_SIZES = {"eyes": (150, 110), "face": (48, 48), "box": (48, 48), "aligned": (112, 112), "aligned+face": (224, 112)}


class Data(Options, title="data"):
    source: str | None = None
    label: str | Annotated[list[str], Field(min_length=1)] | None = None
    task: Literal["classification", "regression"] | None = None
    where: dict[str, Texts] = {}
    exclude: dict[str, Texts] = {}
    layout: str | None = None
    pattern: str | None = None
    manifest: Texts | None = None
    root: str | None = None
    columns: dict[str, str] = {}
    rename: dict[str, str] = {}
    mirrored: MirrorRule | None = None
    skip_bad: bool = False
    seed: Seed = 0

    @property
    def first_label(self) -> str | None:
        return self.label[0] if isinstance(self.label, list) else self.label

    def with_absolute_root(self) -> Self:
        """The same keys, with a `root` that does not depend on the working folder."""
        if self.root is None:
            return self
        return self.model_copy(update={"root": str(Path(self.root).expanduser().resolve())})


class TestData(Data, title="test_data"):
    shared_people: bool | None = None


class Split(Options, title="split"):
    folds: Annotated[Count, Field(ge=2)] | Literal["loso"] | None = None
    test_fraction: Fraction | None = None
    test_subjects: Texts | None = None
    seed: Seed = 0
    repeats: Annotated[Whole, Field(ge=1, le=1000)] = 1
    validation: Share | None = None
    by: Literal["subject", "image"] | None = None
    select: Literal["nested", "none"] = "nested"


def read_split(keys: dict) -> Split:
    named = [f"split.{key}" for key in SPLIT_KINDS if key in keys]
    if len(named) > 1:
        raise InputError(f"{' and '.join(named)} are different ways to split; keep one.")
    return Split.checked(keys)


class View(NamedTuple):
    """How stored images become pixels. No size means as stored."""

    height: int | None = None
    width: int | None = None
    crop: str = "none"
    margin: float = 0.0
    detector: str = DEFAULT_DETECTOR
    color: bool = False


def make_view(
    height: Side | None = None,
    width: Side | None = None,
    crop: Literal["none", "face", "aligned", "aligned+face", "eyes", "box"] = "none",
    margin: Annotated[Real, Field(gt=-0.5, le=2)] = 0.0,
    detector: Literal["yunet", "cascade"] = DEFAULT_DETECTOR,
    color: bool = False,
) -> View:
    """The view for some keys of `[image]`. Each crop has a size of its own by default."""
    if (height is None) != (width is None):
        raise InputError("image.height and image.width go together; set both, or neither.")
    if crop.startswith("aligned") and detector == "cascade":
        raise InputError(
            f"image.crop = {crop!r} needs landmarks, and the cascade finds none; "
            "use image.detector = 'yunet', or image.crop = 'face'."
        )
    if height is None and crop in _CROP_SIZES:
        height, width = _CROP_SIZES[crop]
    if crop == "aligned+face" and height and height % 2:
        raise InputError(f"image.crop = {crop!r} puts one crop above another, so image.height should be even.")
    return View(height, width, crop, margin, detector, color)
