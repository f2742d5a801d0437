"""The keys of `[image]` and `[augment]`, which have no kinds. Nothing here imports JAX."""

from typing import Any

from jaxface.config.values import Given, fill
from jaxface.data.options import DETECTED_CROPS, make_view
from jaxface.interfaces.keys import parameters
from jaxface.transforms.augment import Augment
from jaxface.transforms.lighting import Lighting

IMAGE_KEYS = parameters(make_view) | parameters(Lighting)
AUGMENT_KEYS = parameters(Augment)
_ALTERED_COPIES = 7


def resolve_image(given: Given) -> dict[str, Any]:
    keys = fill("image", IMAGE_KEYS, given)
    lighting = keys.pop("lighting")
    view = make_view(**keys)
    keys = {name: value for name, value in view._asdict().items() if value is not None}
    if view.crop not in (*DETECTED_CROPS, "box"):
        del keys["margin"]
    # Only YuNet finds eyes, and given eyes need no detector, so that crop has the key only if the sweep sets it.
    has_detector = view.crop in DETECTED_CROPS or (view.crop == "eyes" and "detector" in given)
    if not has_detector:
        del keys["detector"]
    if "color" not in given:
        del keys["color"]
    return keys | {"lighting": lighting}


def resolve_augment(given: Given) -> dict[str, Any]:
    keys = fill("augment", AUGMENT_KEYS, given)
    if "copies" not in given:
        keys["copies"] = _ALTERED_COPIES
    if any(keys[name] for name in ("shift", "scale", "rotate", "brightness")):
        return keys
    if keys["mirror"]:
        keys["copies"] = min(keys["copies"], 1)  # there is only one mirror image
    else:
        del keys["copies"]
    return keys
