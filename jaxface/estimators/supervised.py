"""A `Network`, a loss and an optimiser, as one objective on a task's examples."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree, Scalar

from jaxface.base.errors import InputError
from jaxface.interfaces.content import is_fixed
from jaxface.interfaces.estimator import check_scores
from jaxface.interfaces.examples import Examples
from jaxface.interfaces.keys import name_of
from jaxface.interfaces.task import Task
from jaxface.networks import losses
from jaxface.networks.network import Network
from jaxface.training.objective import Objective, build_optimizer, call_users
from jaxface.training.optimizers import scheduled
from jaxface.training.profile import SAMPLE_ROWS
from jaxface.training.tiling import MAPS_AT_ONCE

# Keys that no sweep sets: the number of updates that a schedule spans, and the real units of a padded layer.
UPDATES = "train.updates"
ACTIVE_UNITS = "model.active_units"


def sample_targets(task: Task, rows: int) -> jax.ShapeDtypeStruct:
    if task.is_regression:
        return jax.ShapeDtypeStruct((rows, task.outputs), jnp.float32)
    return jax.ShapeDtypeStruct((rows,), jnp.int32)


@dataclass(frozen=True, kw_only=True)
class Supervised(Objective):
    """`keys` are dotted: `model.*` go to the network, and `train.*` to the loss and the optimiser."""

    network: Network
    example_loss: Callable
    factory: Callable
    balances_classes: bool = False
    shape: tuple[int, ...] = ()
    task: Task = Task(())
    chunk: int | None = None
    weighs_rows: ClassVar[bool] = True

    def on(self, shape: tuple[int, ...], task: Task | None) -> Self:
        assert task is not None
        return replace(self, shape=(math.prod(shape),) if self.network.flatten else shape, task=task)

    def in_chunks(self, rows: int | None) -> Self:
        return replace(self, chunk=rows)

    def sample_batch(self, shape: Any, rows: int) -> Examples:
        return Examples(
            x=jax.ShapeDtypeStruct((SAMPLE_ROWS, *self.shape), jnp.float32),
            y=sample_targets(self.task, SAMPLE_ROWS),
            weights=jax.ShapeDtypeStruct((SAMPLE_ROWS,), jnp.float32),
        )

    def init(self, key: PRNGKeyArray, train: Examples) -> tuple[PyTree, PyTree]:
        network = self.network
        offered = {"input_range": jnp.stack([train.x.min(axis=0), train.x.max(axis=0)]), **self.keys.under("model")}
        made = call_users("the network's", network.init, key, self.shape, self.task.outputs, **offered)
        return self._pair(made, "init", "(params, state)") if network.stateful else (made, None)

    def loss(self, params: PyTree, batch: Examples, state: PyTree, key: PRNGKeyArray) -> tuple[Scalar, PyTree]:
        outputs, state = self.training_outputs(params, batch, state, key)
        return self._mean_loss(outputs, batch), state

    def training_outputs(
        self, params: PyTree, batch: Examples, state: PyTree, key: PRNGKeyArray
    ) -> tuple[Array, PyTree]:
        return self._outputs(params, batch.x, state, key, training=True)

    def measure(self, params: PyTree, batch: Examples, state: PyTree, key: PRNGKeyArray) -> dict[str, Scalar]:
        outputs, _ = self._outputs(params, batch.x, state, key, training=False)
        return {"loss": self._mean_loss(outputs, batch)}

    def scores(self, params: PyTree, batch: Examples, state: PyTree, key: PRNGKeyArray) -> Array:
        return self._to_scores(self._outputs(params, batch.x, state, key, training=False)[0])

    def evaluate(self, params: PyTree, batch: Examples, state: PyTree, key: PRNGKeyArray) -> tuple[dict, Array]:
        outputs, _ = self._outputs(params, batch.x, state, key, training=False)
        return {"loss": self._mean_loss(outputs, batch)}, self._to_scores(outputs)

    def _to_scores(self, outputs: Array) -> Array:
        """Outputs on the scale of the targets, so that one MSE compares all losses."""
        if self.task.is_regression or self.example_loss is losses.mse:
            return outputs
        return jax.nn.softmax(outputs.T, axis=0).T

    def optimizer(self) -> optax.GradientTransformationExtraArgs:
        keys = self.keys.under("train")
        if UPDATES in self.keys:
            keys["learning_rate"] = scheduled(keys["learning_rate"], keys["schedule"], keys["warmup"], keys["updates"])
        return build_optimizer(self.factory, keys)

    def assemble(self, params: PyTree, state: PyTree) -> Any:
        """What `init` would return for these parameters and this state, or what the network makes of them."""
        if self.network.assemble is not None:
            offered = {"shape": self.shape, "outputs": self.task.outputs, **self.keys.under("model")}
            return call_users("the network's", self.network.assemble, params, state, **offered)
        return (params, state) if self.network.stateful else params

    @property
    def make_optimizer(self) -> Callable:
        return self.factory

    @property
    def functions(self) -> Iterable[Any]:
        return self.network.init, self.network.apply, self.example_loss, self.factory

    def _outputs(
        self, params: PyTree, x: Array, state: PyTree, key: PRNGKeyArray, training: bool
    ) -> tuple[Float[Array, "example output"], PyTree]:
        if self.chunk is None or len(x) <= self.chunk:
            return self._outputs_at_once(params, x, state, key, training)

        def of_chunk(rows: Array) -> Array:
            return self._outputs_at_once(params, rows, state, key, training)[0]

        if len(x) > MAPS_AT_ONCE:  # the backward pass computes each chunk's maps again
            of_chunk = jax.checkpoint(of_chunk)
        padded = jnp.pad(x, [(0, -len(x) % self.chunk), *[(0, 0)] * (x.ndim - 1)], "edge")
        outputs = jax.lax.map(of_chunk, padded.reshape(-1, self.chunk, *x.shape[1:]))
        return outputs.reshape(len(padded), -1)[: len(x)], state

    def _outputs_at_once(
        self, params: PyTree, x: Array, state: PyTree, key: PRNGKeyArray, training: bool
    ) -> tuple[Float[Array, "example output"], PyTree]:
        network = self.network
        offered = {"key": key, "training": training, "shape": self.shape, "outputs": self.task.outputs}
        arguments = (params, state, x) if network.stateful else (params, x)
        outputs = call_users("the network's", network.apply, *arguments, **offered, **self.keys.under("model"))
        if network.stateful:
            outputs, new_state = self._pair(outputs, "apply", "(outputs, state)")
            if jax.tree.map(jnp.shape, new_state) != jax.tree.map(jnp.shape, state):
                raise InputError(f"the network's {name_of(network.apply)} should return a state shaped as init's is.")
            state = new_state
        check_scores(outputs, len(x), self.task, f"the network's {name_of(network.apply)}")
        if network.logistic_under_mse and self.example_loss is losses.mse and not self.task.is_regression:
            outputs = jax.nn.sigmoid(outputs.T).T
        return outputs, state

    def _mean_loss(self, outputs: Array, batch: Examples) -> Scalar:
        return (self._example_losses(outputs, batch.y) * batch.weights).sum() / (batch.weights > 0).sum(
            dtype=jnp.float32
        )

    def _example_losses(self, outputs: Array, targets: Array) -> Float[Array, " example"]:
        """The loss may be written for a batch, as optax's are, or for one example.

        A user's is tried on one example first: given a batch, a sum over one example's outputs would take in them all.
        """

        def loss(outputs: Array, targets: Array) -> Array:
            return jnp.asarray(call_users("the loss", self.example_loss, outputs, targets, **self.keys.under("train")))

        attempts = [loss] if is_fixed(self.example_loss) else [jax.vmap(loss), loss]
        faults = []
        for attempt in attempts:
            try:
                values = attempt(outputs, targets)
            except InputError as error:
                faults.append(error)
                continue
            if values.shape == outputs.shape[:1]:
                return values
            faults.append(
                InputError(
                    f"the loss {name_of(self.example_loss)} returned shape {values.shape} for outputs of shape "
                    f"{outputs.shape}, but it should return one number for each example; sum or average over outputs."
                )
            )
        raise faults[-1]

    def _pair(self, returned: Any, function: str, expected: str) -> tuple[Any, Any]:
        if not isinstance(returned, tuple) or len(returned) != 2:
            raise InputError(
                f"the network {self.network.title} is stateful, so its {function} should return {expected}."
            )
        return returned
