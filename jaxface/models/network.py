"""What every kind of network shares: finding its module, and turning its raw scores into outputs."""

from importlib import import_module
from types import ModuleType
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxface.devices import map_rows
from jaxface.models.layers import Dense
from jaxface.spec.schema import Model


def kind_of(spec: Model) -> ModuleType:
    return import_module(f"jaxface.models.{spec.kind}")


def outputs(params: Any, spec: Model, loss: str, x: Any, **sizes: Any) -> Float[Array, "class sample"]:
    """What the loss sees: logistic outputs for an MLP under `mse`, and raw scores otherwise."""
    raw = kind_of(spec).apply(params, spec, x, **sizes)
    return jax.nn.sigmoid(raw) if loss == "mse" and kind_of(spec).SQUASHES else raw


def scores(outputs: Float[Array, "class sample"], loss: str) -> Float[Array, "class sample"]:
    """Outputs on the scale of the targets, so that one MSE compares all losses."""
    return outputs if loss == "mse" else jax.nn.softmax(outputs, axis=0)


def ensemble_scores(layers: list[tuple], spec: Model, loss: str, x: np.ndarray) -> np.ndarray:
    """(sample, class) scores for rows of inputs, averaged over the networks stacked in `layers`."""
    return map_rows(_mean_scores, (spec, loss), x, [Dense(*layer) for layer in layers], chunk=128)


def _mean_scores(x: Array, layers: list[Dense], spec: Model, loss: str) -> Float[Array, " class"]:
    return jax.lax.map(lambda one: scores(outputs(one, spec, loss, x[..., None]), loss)[:, 0], layers).mean(axis=0)
