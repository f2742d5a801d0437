"""A block of built-in networks: their settings as knobs, their fold as padded rows, and their weights."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxface import devices
from jaxface.data.splits import Fold
from jaxface.engine.tiling import Cost, Hardware, network_cost
from jaxface.features.pipeline import Inputs, Labelled
from jaxface.models.gram import gram_matrix
from jaxface.models.network import kind_of
from jaxface.spec.schema import Setting
from jaxface.training import loop
from jaxface.training.classifier import Classifier, Examples
from jaxface.training.learner import Knobs, Parts, Rows

_KERNEL_BYTES = 2**30
# Products run up to half as fast again when a row of samples is a whole number of cache lines.
_ALIGNMENT = 16


class Recipe(NamedTuple):
    """One compiled program: a learner, its optional knobs, and the padded number of rows in each part."""

    learner: Classifier
    optional: tuple[str, ...]
    shape: tuple[int, ...]
    sizes: Parts

    def cost(self, setting: Setting | None = None) -> Cost:
        model = self.learner.model if setting is None else setting.model
        layers = kind_of(model).products(model, self.shape, self.learner.classes)
        return network_cost(layers, self.sizes.train, self.learner.batch_size, self.learner.gram)


def make_recipe(
    settings: Sequence[Setting],
    shape: tuple[int, ...],
    classes: int,
    folds: Sequence[Fold],
    epochs: float,
    hardware: Hardware,
) -> Recipe:
    """The program for settings that differ only in numbers and width, and train for `epochs` in all on a fold."""
    widest = max(settings, key=lambda setting: setting.model.hidden or ())
    train, copies = widest.train, 1 + widest.augment.copies
    original, validation, test = (max(len(fold[part]) for fold in folds) for part in range(3))
    rows = original * copies
    batch_size = None if train.batch_size == "full" or train.batch_size >= rows else train.batch_size
    rows += -rows % (batch_size or _ALIGNMENT)
    sizes = Parts(rows, validation or None, test or None, original if copies > 1 else None)

    optional = ["width"] if any(setting.model != widest.model for setting in settings) else []
    optional += ["min_grad"] if any(setting.train.min_grad for setting in settings) else []
    optional += (
        ["goal"]
        if batch_size is None or "min_grad" in optional or any(s.train.goal is not None for s in settings)
        else []
    )
    recipes = [
        Recipe(
            Classifier(
                widest.model, classes, train.loss, train.optimizer, train.schedule, train.nesterov, batch_size, gram
            ),
            tuple(optional),
            shape,
            sizes,
        )
        for gram in (False, True)
    ]
    if train.form != "auto" or not widest.has_gram_form:
        return recipes[train.form == "gram"]
    kernel = rows * sum(filter(None, sizes))
    saved = epochs * (recipes[0].cost().operations - recipes[1].cost().operations)
    return recipes[
        saved > 2 * kernel * shape[0] and 4 * kernel <= max(_KERNEL_BYTES, hardware.memory) / hardware.devices
    ]


def make_knobs(recipe: Recipe, settings: Sequence[Setting], which: np.ndarray, seeds: np.ndarray, rows: int) -> Knobs:
    """An array of each number, with an entry for each run. `which` says which setting a run has."""
    batches = -(-rows // (recipe.learner.batch_size or rows))

    def numbers(setting: Setting) -> dict[str, Any]:
        train = setting.train
        knobs = {
            name: value
            for name, value in vars(train).items()
            if isinstance(value, float) and name not in ("goal", "min_grad")
        }
        knobs["epochs"] = train.epochs
        if recipe.learner.schedule not in (None, "constant"):
            knobs["updates"] = float(train.epochs * batches)
        if recipe.sizes.validation:
            knobs |= {"early_stopping": train.early_stopping, "max_fail": train.max_fail or 0}
        optional = {
            "goal": -1.0 if train.goal is None else train.goal,
            "min_grad": train.min_grad or 0.0,
            "width": (setting.model.hidden or (0,))[0],
        }
        return knobs | {name: optional[name] for name in recipe.optional}

    return stack_knobs([numbers(setting) for setting in settings], which, seeds)


def stack_knobs(numbers: Sequence[dict[str, Any]], which: np.ndarray, seeds: np.ndarray) -> Knobs:
    types = {float: np.float32, int: np.int32, bool: np.bool}
    with np.errstate(over="ignore"):
        knobs = {
            name: np.array([row[name] for row in numbers], types[type(value)])[which]
            for name, value in numbers[0].items()
        }
    return knobs | {"seed": seeds.clip(0).astype(np.uint32)}


def place(recipe: Recipe, inputs: Inputs, originals: int) -> Parts:
    """The fold on the devices, padded, and with its Gram matrices if the recipe wants them."""
    shape = recipe.shape if len(recipe.shape) > 1 else (-1,)

    def pad(size: int, part: Labelled) -> Rows:
        x = part.x.reshape(len(part.x), *shape) if len(part.x) else part.x
        weights = np.ones(len(x), np.float32)
        return Rows(Examples(_padded(x, size), _padded(part.labels.astype(np.int32), size)), _padded(weights, size))

    original = Labelled(*(array[:originals] for array in inputs.train))
    data = recipe.sizes.map(pad, Parts(inputs.train, inputs.validation, inputs.test, original))
    if recipe.learner.gram:
        kernels = _kernels(data.map(lambda rows: rows.arrays.x))
        keep_rows = recipe.learner.needs_rows
        data = data.map(
            lambda r, k: r._replace(arrays=Examples(r.arrays.x if keep_rows else None, r.arrays.labels, k)), kernels
        )
    return devices.put(data, devices.SHARED)


def direct_params(recipe: Recipe, params: Any, knobs: Knobs, train: np.ndarray) -> Any:
    """Ordinary weights for each of some trained runs, as NumPy arrays."""
    if not recipe.learner.gram:
        return params
    return jax.device_get(_direct(recipe.learner, params, knobs, _padded(train, recipe.sizes.train)))


@partial(jax.jit, static_argnums=0)
def _direct(learner: Classifier, params: Any, knobs: Knobs, train: jax.Array) -> Any:
    with devices.exactly():
        return jax.vmap(lambda p, k: learner.direct_params(p, loop.keys(k)[0], k, train))(params, knobs)


@jax.jit
def _kernels(x: Parts) -> Parts:
    return x.map(partial(gram_matrix, x.train))


def _padded(array: np.ndarray, size: int) -> np.ndarray:
    if len(array) == size:
        return array
    return np.concatenate([array, np.zeros((size - len(array), *array.shape[1:]), array.dtype)])
