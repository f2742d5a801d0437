"""The built-in networks as a `Learner`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree, Scalar

from jaxface.models import network
from jaxface.models.gram import GramInputs, GramLayer
from jaxface.models.layers import ZERO_FIRST_LAYER
from jaxface.models.losses import LOSSES, mse
from jaxface.spec.kinds import OPTIMIZERS
from jaxface.spec.schema import Model
from jaxface.training import optimizers
from jaxface.training.learner import Knobs, Parts, Rows


class Examples(NamedTuple):
    """In Gram form `kernel` stands for `x`, which is kept only to apply initial weights that are not zero."""

    x: Float[Array | np.ndarray, "sample ..."] | None
    labels: Int[Array | np.ndarray, " sample"]
    kernel: Float[Array, "train sample"] | None = None


@dataclass(frozen=True)
class Classifier:
    """Everything about a setting that changes the compiled program. Its numbers are knobs."""

    model: Model
    classes: int
    loss_name: str
    optimizer_name: str
    schedule: str | None
    nesterov: bool | None
    batch_size: int | None
    gram: bool

    @property
    def needs_rows(self) -> bool:
        return not (self.gram and self.model.init in ZERO_FIRST_LAYER)

    def init(self, key: PRNGKeyArray, knobs: Knobs, data: Parts) -> tuple[PyTree, Parts]:
        x = data.train.arrays.x
        layers = self._layers(key, knobs, (1,) if x is None else x.shape[1:])
        if not self.gram:
            return layers, Parts()
        first = GramLayer(jnp.zeros((len(layers[0].bias), len(data.train.weights)), jnp.float32), jnp.float32(1))
        return [first, *layers[1:]], Parts() if x is None else data.map(lambda rows: layers[0](rows.arrays.x.T))

    def loss(self, params: PyTree, knobs: Knobs, rows: Rows, key: PRNGKeyArray) -> Scalar:
        return _mean(LOSSES[self.loss_name](self._outputs(params, knobs, rows), self._truth(rows)), rows)

    def optimizer(self, knobs: Knobs) -> optax.GradientTransformationExtraArgs:
        options = {name: knobs[name] for name in (*OPTIMIZERS[self.optimizer_name], "weight_decay") if name in knobs}
        if "updates" in knobs:
            options["learning_rate"] = optimizers.scheduled(knobs["learning_rate"], self.schedule, knobs["updates"])
        return getattr(optimizers, self.optimizer_name)(**options, **({"nesterov": True} if self.nesterov else {}))

    def grad_norm(self, grads: PyTree, rows: Rows) -> Scalar:
        if not self.gram:
            return optax.tree.norm(grads)
        return jnp.sqrt(grads[0].squared_norm(rows.arrays.kernel) + optax.tree.norm(grads[1:], squared=True))

    def assess(self, params: PyTree, knobs: Knobs, data: Parts) -> dict[str, Array]:
        def scores(rows: Rows) -> Array:
            return network.scores(self._outputs(params, knobs, rows), self.loss_name)

        rows, train = data.reported, scores(data.reported)
        return {
            "train_mse": _mean(mse(train, self._truth(rows)), rows),
            "train_accuracy": _mean(jnp.float32(train.argmax(axis=0) == rows.arrays.labels), rows),
            **({} if data.test is None else {"scores": scores(data.test).T}),
        }

    def direct_params(self, params: PyTree, key: PRNGKeyArray, knobs: Knobs, train: Array) -> PyTree:
        """The ordinary weights that trained parameters stand for. `key` is the one that `init` had."""
        if not self.gram:
            return params
        return [params[0].to_dense(self._layers(key, knobs, train.shape[1:])[0], train), *params[1:]]

    def _layers(self, key: PRNGKeyArray, knobs: Knobs, shape: tuple[int, ...]) -> PyTree:
        return network.kind_of(self.model).init(key, self.model, shape, self.classes, **_width(knobs))

    def _outputs(self, params: PyTree, knobs: Knobs, rows: Rows) -> Float[Array, "class sample"]:
        x = GramInputs(rows.arrays.kernel, rows.constants) if self.gram else jnp.moveaxis(rows.arrays.x, 0, -1)
        return network.outputs(params, self.model, self.loss_name, x, **_width(knobs))

    def _truth(self, rows: Rows) -> Array:
        return jnp.arange(self.classes, dtype=jnp.int32)[:, None] == rows.arrays.labels[None]


def _width(knobs: Knobs) -> dict[str, Any]:
    return {"width": knobs["width"]} if "width" in knobs else {}


def _mean(values: Float[Array, " sample"], rows: Rows) -> Scalar:
    return (values * rows.weights).sum() / rows.weights.sum()
