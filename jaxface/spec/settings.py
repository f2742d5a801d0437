"""One value for each given key → a complete setting, with the defaults that suit its kinds."""

from typing import Any

from jaxface.errors import InputError
from jaxface.spec import kinds
from jaxface.spec.kinds import Keys
from jaxface.spec.schema import AXIS_TABLES, Image, Setting, View

CROP_SIZES = {"eyes": (150, 110), "face": (48, 48), "box": (48, 48)}


def resolve(given: dict[str, Keys]) -> tuple[Setting, set[str]]:
    """The setting for `given` (table → key → valid value), and the dotted keys that it uses."""
    tables: dict[str, Keys] = {}
    for name, defaults in _DEFAULTS.items():
        mine = given.get(name, {})
        tables[name] = {key: mine.get(key, value) for key, value in defaults(mine, tables).items()}
    used = {f"{name}.{key}" for name, keys in tables.items() for key in keys}
    if tables["model"]["kind"] == "linear" and tables["model"]["init"] == "zero-hidden":
        tables["model"]["init"] = "zeros"  # its first layer is all that it has
    setting = Setting.from_dict(
        {name: {k: v for k, v in tables[name].items() if v is not None} for name in AXIS_TABLES}
    )
    _check(setting)
    return setting, used


def _image(given: Keys, _: Any) -> Keys:
    if ("height" in given) != ("width" in given):
        raise InputError("image.height and image.width go together; set both, or neither.")
    height, width = CROP_SIZES.get(given.get("crop", "none"), (None, None))
    boxed = {"margin": 0.0} if given.get("crop") in ("face", "box") else {}
    return {"height": height, "width": width, "crop": "none", "lighting": "none", **boxed}


def _augment(given: Keys, _: Any) -> Keys:
    keys = dict.fromkeys(("shift", "scale", "rotate", "brightness"), 0.0)
    if any(given.get(key) for key in keys):
        return keys | {"mirror": False, "copies": 7}
    if given.get("mirror"):  # there is only one mirror image, so `copies` has nothing to say
        given["copies"] = min(given.get("copies", 1), 1)
        return keys | {"mirror": False, "copies": 1}
    return keys | {"mirror": False}


def _features(given: Keys, tables: dict[str, Keys]) -> Keys:
    keys = {"kind": "pixels", "center": "none", **kinds.FEATURES[given.get("kind", "pixels")]}
    # A convnet treats all positions alike, and χ² needs features that are not negative.
    unscaled = tables["model"]["kind"] == "convnet" or tables["model"].get("distance") == "chi2"
    return keys | ({"scaling": "none"} if unscaled else {})


def projection_keys(given: Keys, _: Any = None) -> Keys:
    keys = {"kind": "none", **kinds.PROJECTIONS[given.get("kind", "none")]}
    if "radius" in given and "radius" in keys:
        del keys["neighbors"]
    return keys


def _model(given: Keys, _: Any) -> Keys:
    keys = {key: value for key, value in kinds.MODELS[given.get("kind", "mlp")].items() if "." not in key}
    # From zero, ReLU units get no gradient, and neither do the layers of a deeper net.
    if "hidden" in keys and (given.get("activation") == "relu" or len(given.get("hidden", ())) > 1):
        keys["init"] = "glorot"
    return {"kind": "mlp", **keys}


def _train(given: Keys, tables: dict[str, Keys]) -> Keys:
    model = tables["model"]
    if "init" not in model:
        return {}
    keys: Keys = {"optimizer": "gdm", "loss": "mse", "batch_size": "full", "epochs": 1500}
    keys |= {"weight_decay": 0.0, "goal": None, "min_grad": None, "early_stopping": True, "form": "auto"}
    # Histograms vary far less than z-scores, so no fixed rate suits them; gdx finds its own.
    unscaled = tables["features"]["scaling"] == "none" and tables["features"]["kind"] != "pixels"
    if unscaled and not given.keys() & {"learning_rate", "schedule"}:
        keys["optimizer"] = "gdx"
    keys |= {key[6:]: value for key, value in kinds.MODELS[model["kind"]].items() if key.startswith("train.")}
    if keys["optimizer"] == "gdx" and given.get("batch_size", "full") != "full":
        keys["optimizer"] = "adam"  # gdx judges each step by the loss, which mini-batches make noisy
    keys |= kinds.OPTIMIZERS[given.get("optimizer") or keys["optimizer"]]
    if keys.get("learning_rate", 0) > 0.01:  # the study's rates need logistic units to bound the gradient
        if model["kind"] == "linear":
            keys["learning_rate"] = 0.001
        elif given.get("loss", keys["loss"]) != "mse":
            keys["learning_rate"] = 0.03
    return keys | ({"max_fail": 5} if given.get("early_stopping", True) else {})


_DEFAULTS = {
    "image": _image,
    "augment": _augment,
    "model": _model,
    "features": _features,
    "projection": projection_keys,
    "train": _train,
}


def _check(setting: Setting) -> None:
    """Refuse combinations that cannot work."""
    _, _, features, projection, model, train = setting
    if features.kind != "pixels" and features.scaling in ("unit", "symmetric"):
        raise InputError(
            f"features.scaling = {features.scaling!r} is for grey levels on 0..255, "
            f"not for {features.kind}; use 'none', 'minmax' or 'zscore'."
        )
    if features.window_min and features.window_min > min(features.window_height, features.window_width):
        raise InputError(
            f"features.window_min = {features.window_min} is more than window_height or window_width; lower it."
        )
    if model.distance == "chi2":
        signed = {
            f"features.scaling = {features.scaling!r}": features.scaling not in ("none", "unit"),
            f"projection.kind = {projection.kind!r}": projection.kind != "none",
            "features.center = 'person'": features.center != "none",
        }
        for cause in filter(signed.get, signed):
            raise InputError(
                f"model.distance = 'chi2' needs features that are never negative, but {cause} "
                "gives signed ones; set that to 'none', or use the 'euclidean' distance."
            )
    if model.kind == "convnet" and (features.kind == "boosted-lbp" or projection.kind != "none"):
        raise InputError(
            "model.kind = 'convnet' needs a map of the image, which projections and 'boosted-lbp' do not keep."
        )
    if train.form == "gram" and not setting.has_gram_form:
        raise InputError(
            "train.form = 'gram' is exact only for an mlp or linear model under gdm, gdx or sgd on full batches."
        )
    if model.kind == "convnet" and model.init != "glorot":
        raise InputError(f"model.init = {model.init!r} does not suit a convnet; use 'glorot'.")
    if model.activation == "relu" and model.init == "zero-hidden":
        raise InputError("ReLU units never learn from model.init = 'zero-hidden'; use 'glorot'.")


def resolve_view(height: int | None, width: int | None, crop: str, margin: float) -> View:
    """The view that `[image]` would give for these keys."""
    keys = {"height": height, "width": width, "crop": crop, "margin": margin}
    given = {key: value for key, value in keys.items() if value is not None}
    return Image.checked(_image(given, None) | given).view
