"""A trained network's parameters outside the loop: named, restored, scored with and drawn."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxface.base.errors import InputError
from jaxface.compute.programs import is_key
from jaxface.estimators.supervised import Supervised
from jaxface.interfaces.examples import Examples
from jaxface.interfaces.records import Params, Path
from jaxface.training import loop
from jaxface.training.gram import FirstLayer

_MOST_UNITS_DRAWN = 16


def to_params(model: loop.Model) -> Params:
    """Stacked models as plain arrays. A model with no state is just its parameters."""
    leaves = []
    for leaf in jax.tree.leaves(model):
        if is_key(leaf):
            leaf = jax.random.key_data(leaf)
        leaves.append(np.asarray(leaf, np.float32 if leaf.dtype == jnp.bfloat16 else None))
    return Params(_paths(model), leaves)


def to_model(shapes: loop.Model, arrays: Sequence[np.ndarray]) -> loop.Model:
    """The reverse of `to_params`: plain arrays in a model's containers, and with its types."""
    leaves: list[Any] = []
    for array, expected in zip(arrays, jax.tree.leaves(shapes), strict=True):
        if is_key(expected):
            leaves.append(jax.random.wrap_key_data(jnp.asarray(array)))
        else:
            leaves.append(array.astype(expected.dtype, copy=False))
    return jax.tree.unflatten(jax.tree.structure(shapes), leaves)


def leaf_names(paths: Sequence[Path]) -> list[str]:
    """Each leaf's own name and its number among those so named: `weights_0`, `bias_0`, `weights_1`."""
    seen: Counter[str] = Counter()
    names = []
    for path in paths:
        name = next((step for step in reversed(path) if isinstance(step, str) and step != "value"), "array")
        names.append(f"{name}_{seen[name]}")
        seen[name] += 1
    return names


def restore(shapes: loop.Model, arrays: dict[str, np.ndarray]) -> loop.Model:
    """The stacked models that some exported arrays hold."""
    leaves = []
    for name, expected in zip(leaf_names(_paths(shapes)), jax.tree.leaves(shapes), strict=True):
        leaf = arrays.get(name)
        if is_key(expected):
            expected = jax.eval_shape(jax.random.key_data, expected)
        if leaf is None or leaf.shape[1:] != expected.shape or len(arrays) != len(jax.tree.leaves(shapes)):
            raise InputError(
                f"the saved arrays do not fit this network, which needs {name} of shape {expected.shape}; "
                "pass the network that the model was trained with."
            )
        leaves.append(leaf)
    return to_model(shapes, leaves)


@dataclass(frozen=True)
class Scorer:
    """One example's scores, averaged over stacked models. `content` makes a changed function compile again."""

    objective: Supervised
    content: str

    def __call__(self, x: Array, models: loop.Model) -> Float[Array, " output"]:
        def scores(model: loop.Model) -> Array:
            return self.objective.scores(model.params, Examples(x[None], None), model.state, loop.keys(0)[1])[0]

        return jax.lax.map(scores, models).mean(axis=0)


def pictures(params: Params, first: FirstLayer, units: int | None) -> dict[str, np.ndarray]:
    """One run's first layer with a row for each real unit, and the output layer if it reads those directly."""
    if not all(np.isfinite(leaf).all() for leaf in params.leaves):
        return {}
    shown = min(units or first.units, _MOST_UNITS_DRAWN)

    def by_rows(matrix: np.ndarray) -> np.ndarray:
        return matrix if first.units_first else matrix.T

    found = {"first_weights": by_rows(params.leaves[first.weight_leaf])[:shown]}
    others = [by_rows(leaf) for i, leaf in enumerate(params.leaves) if leaf.ndim == 2 and i != first.weight_leaf]
    if len(others) == 1 and others[0].shape[1] == first.units:
        found["output_weights"] = others[0][:, :shown]
    return found


def _paths(model: loop.Model) -> list[Path]:
    tree = model.params if model.state is None else tuple(model)
    return [[_step(entry) for entry in path] for path, _ in jax.tree.leaves_with_path(tree)]


def _step(entry: object) -> str | int:
    """A dict's key, a sequence's index or an attribute's name."""
    step = getattr(entry, "key", getattr(entry, "idx", getattr(entry, "name", None)))
    return step if isinstance(step, int) else str(step)
