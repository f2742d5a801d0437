"""The training loop of one run: `start`, `advance` as often as you like, then `finish`.

Runs that are batched along the axis `LANES` share one clock, and go on until the last of them stops.
One that has stopped keeps its model, its status and its count of epochs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree, Scalar

from jaxface.interfaces.examples import Parts
from jaxface.interfaces.progress import MARKS, Status
from jaxface.training.gram import GramForm
from jaxface.training.objective import DirectForm, Objective, Rows
from jaxface.training.rewrites import rewritten
from jaxface.training.shuffle import shuffled
from jaxface.training.stopping import Best, Limits, has_exploded, verdict

LANES = "lanes"
_FIXED_EPOCHS = 16
_RUNNING = Status.RUNNING.value
_DIVERGED = Status.DIVERGED.value


@dataclass(frozen=True, kw_only=True)
class Trainer:
    """Everything that shapes the compiled program.

    Attributes:
        objective: without the keys that each run gives as numbers.
        batch_size: examples for each update, or None for all of them.
        whole_batches: whether an epoch's last, smaller batch is dropped, since it cannot be padded.
        precision: of matrix products, by JAX's names.
        chunk: how many examples the network takes at a time, if not all.
        rewrites: whether the objective has operations that `rewrites.py` makes quicker.
        is_stacked: whether several folds share the program, and no loop in it has an end that depends on data.
    """

    objective: Objective
    form: DirectForm | GramForm
    batch_size: int | None = None
    whole_batches: bool = False
    precision: str = "float32"
    chunk: int | None = None
    rewrites: bool = False
    is_stacked: bool = False

    @property
    def fixed_epochs(self) -> int:
        """The epochs in one call of `advance_fixed`. An epoch of mini-batches is a long loop already."""
        return _FIXED_EPOCHS if self.batch_size is None else 1


class RunSpec(NamedTuple):
    """The numbers that make one run: its seed, its stopping rules and the objective's traced keys."""

    seed: Any
    limits: Limits
    hyperparameters: dict[str, Any]


class Model(NamedTuple):
    params: PyTree
    state: PyTree


class Progress(NamedTuple):
    model: Model
    optimizer_state: optax.OptState
    best: Best | None
    epochs: Scalar
    status: Scalar


class Run(NamedTuple):
    """`initial` has each part's `Rows.initial`. `first_loss` is kept only where no curve starts with it."""

    spec: RunSpec
    initial: Parts
    first_loss: Scalar | None
    progress: Progress
    curves: dict[str, Float[Array, " mark"]]


class Finished(NamedTuple):
    model: Model
    status: Scalar
    epochs: Scalar
    curves: dict[str, Float[Array, " mark"]]
    values: dict[str, Scalar]
    train_scores: Array | None
    test_scores: Array | None


def keys(seed: Any) -> tuple[PRNGKeyArray, PRNGKeyArray]:
    """A run's keys for its initial weights and for its epochs. They depend on the seed alone."""
    init_key, train_key = jax.random.split(jax.random.key(seed, impl="threefry2x32"))
    return init_key, train_key


def start(trainer: Trainer, spec: RunSpec, data: Parts) -> Run:
    params, state = bind(trainer.objective, spec.hyperparameters).init(keys(spec.seed)[0], data.train.batch)
    params, initial = trainer.form.enter(params, data)
    model = Model(params, state)
    step = _Steps(trainer, spec, data, initial)

    first_loss = None
    if trainer.batch_size is not None:
        first_rows = trainer.form.take(step.data.train, jnp.arange(trainer.batch_size))
        first_loss = step.measure(model, first_rows)["loss"]
    names = jax.eval_shape(step.snapshot, model, 0.0)
    curves = {name: jnp.full(len(MARKS), jnp.nan, jnp.float32) for name in names}
    progress = Progress(
        model=model,
        optimizer_state=step.optimizer.init(params),
        best=None if data.validation is None else Best.begin(model),
        epochs=jnp.int32(0),
        status=jnp.where(spec.limits.epochs < 0, jnp.int32(Status.EPOCHS), _RUNNING),  # a spare lane never runs
    )
    return _strongly_typed(Run(spec, initial, first_loss, progress, curves))


def advance(trainer: Trainer, run: Run, data: Parts, since: Scalar, until: Scalar) -> Run:
    """Train from epoch `since` to `until`, and record the curves at each mark on the way."""
    step = _Steps(trainer, run.spec, data, run.initial)

    def is_going(epoch: Scalar, progress: Progress, limit: Scalar) -> Scalar:
        return (epoch < limit) & (lax.pmin(progress.status, LANES) == _RUNNING)

    def to_next_mark(carry: tuple[Scalar, Progress, dict]) -> tuple[Scalar, Progress, dict]:
        mark, before, curves = carry
        limit = jnp.where(mark < MARKS, MARKS, until).min().clip(max=until)

        def one_epoch(carry: tuple[Scalar, Progress, Scalar]) -> tuple[Scalar, Progress, Scalar]:
            epoch, progress, loss_at_mark = carry
            progress, loss = step.epoch(progress, epoch)
            return epoch + 1, progress, jnp.where(epoch == mark, jnp.float32(loss), loss_at_mark)

        epoch, after, loss = lax.while_loop(
            lambda carry: is_going(carry[0], carry[1], limit), one_epoch, (mark, before, jnp.float32(0))
        )
        return epoch, after, _record(curves, step.snapshot(before.model, loss), mark == MARKS)

    _, progress, curves = lax.while_loop(
        lambda carry: is_going(carry[0], carry[1], until), to_next_mark, (since, run.progress, run.curves)
    )
    return _strongly_typed(run._replace(progress=progress, curves=curves))


def advance_fixed(trainer: Trainer, run: Run, data: Parts, since: Scalar, until: Scalar) -> Run:
    """`advance` for at most `trainer.fixed_epochs`, with no mark after the first of them.

    An accelerator asks the host whether a loop goes on, unless its length is fixed. So this one's always is, and
    the epochs past `until` are thrown away.
    """
    step = _Steps(trainer, run.spec, data, run.initial)

    def one_epoch(before: Progress, epoch: Scalar) -> tuple[Progress, Scalar]:
        after, loss = step.epoch(before, epoch)
        return optax.tree.where(epoch < until, after, before), loss

    progress, losses = lax.scan(one_epoch, run.progress, since + jnp.arange(trainer.fixed_epochs, dtype=jnp.int32))
    curves = _record(run.curves, step.snapshot(run.progress.model, losses[0]), since == MARKS)
    return _strongly_typed(run._replace(progress=progress, curves=curves))


def finish(trainer: Trainer, run: Run, data: Parts) -> Finished:
    """The last check, the model to return, and its scores."""
    limits = run.spec.limits
    step = _Steps(trainer, run.spec, data, run.initial)
    data = step.data
    model, _, best, epochs, status = run.progress

    asks_all_rows = trainer.batch_size is None or limits.goal is not None
    last_loss = step.measure(model, data.train if asks_all_rows else data.reported)["loss"]
    snapshot = step.snapshot(model, last_loss)
    status = jnp.where(status == _RUNNING, verdict(limits, epochs, last_loss, None, None), status)
    curves = _record(run.curves, snapshot, epochs <= MARKS)
    if best is not None:
        model = optax.tree.where(limits.early_stopping, best.observe(snapshot["validation_loss"], model).model, model)

    values = {}
    if step.objective.reports_losses:
        values = step.snapshot(model, step.measure(model, data.reported)["loss"])
    train_scores = step.scores(model, data.reported)
    test_scores = None if data.test is None else step.scores(model, data.test)

    # A user's own metric may be NaN in a healthy run, so only the model and its scores are asked.
    floats = [leaf for leaf in jax.tree.leaves((model, train_scores, test_scores)) if _is_float(leaf)]
    is_finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in floats]).all()
    first_loss = curves["train_loss"][0] if run.first_loss is None else run.first_loss
    has_exploded_and_stays = has_exploded(first_loss, last_loss)
    if best is not None:  # early stopping returns a model from before
        has_exploded_and_stays &= ~limits.early_stopping
    status = jnp.where(is_finite & ~has_exploded_and_stays, status, _DIVERGED)
    return Finished(model, status, epochs, curves, values, train_scores, test_scores)


def ordinary_model(trainer: Trainer, spec: RunSpec, model: Model, train: PyTree) -> Model:
    """The model that `finish` returned, with its parameters out of their form."""
    initial_params, _ = bind(trainer.objective, spec.hyperparameters).init(keys(spec.seed)[0], train)
    return model._replace(params=trainer.form.leave(model.params, initial_params, train))


def bind(objective: Objective, hyperparameters: dict[str, Any]) -> Objective:
    """The objective with a run's numbers, which are weakly typed so that they act as Python's floats do."""
    return objective.with_keys({name: lax.full_like(0.0, value) for name, value in hyperparameters.items()})


class _Steps:
    """The pieces of one run's loop, over its own data."""

    def __init__(self, trainer: Trainer, spec: RunSpec, data: Parts, initial: Parts) -> None:
        self.trainer = trainer
        self.limits = spec.limits
        self.objective = bind(trainer.objective, spec.hyperparameters).in_chunks(trainer.chunk)
        self.optimizer = self.objective.optimizer()
        self.data = data.map(lambda rows, start: rows._replace(initial=start), initial)
        _, self.train_key = keys(spec.seed)

    def call(self, method: Callable, params: PyTree, rows: Rows, state: PyTree, key: PRNGKeyArray) -> Any:
        """One of the objective's methods, in the trainer's form."""
        in_form = partial(self.trainer.form.call, method)
        return (rewritten(in_form) if self.trainer.rewrites else in_form)(params, rows, state, key)

    def measure(self, model: Model, rows: Rows) -> dict[str, Scalar]:
        return self.call(self.objective.measure, model.params, rows, model.state, self.train_key)

    def scores(self, model: Model, rows: Rows) -> Array | None:
        return self.call(self.objective.scores, model.params, rows, model.state, self.train_key)

    def snapshot(self, model: Model, train_loss: Scalar) -> dict[str, Scalar]:
        """A point of each curve, by names such as `test_loss`."""
        parts = {"validation": self.data.validation, "test": self.data.test}
        if self.objective.reports_losses:
            parts["train"] = self.data.reported
        point: dict[str, Scalar] = {}
        for part, rows in parts.items():
            if rows is not None:
                point |= {f"{part}_{name}": value for name, value in self.measure(model, rows).items()}
        return point | {"train_loss": train_loss}

    def epoch(self, progress: Progress, epoch: Scalar) -> tuple[Progress, Scalar]:
        """Check the stopping rules and, unless one holds, make a pass over the training rows."""
        before, train = progress.model, self.data.train
        epoch_key = jax.random.fold_in(self.train_key, epoch)
        loss = grads = None
        if self.trainer.batch_size is None:
            model, optimizer_state, loss, grads = self._update(before, progress.optimizer_state, train, epoch_key)
            loss_met = loss
        else:
            model, optimizer_state, loss_met = self._mini_batches(before, progress.optimizer_state, epoch_key)
            if self.limits.goal is not None:  # these rules ask about all the rows, which costs another pass
                loss, grads = jax.value_and_grad(self._measured_loss)(before.params, before.state)

        best = progress.best
        if best is not None:  # seeing a stopped run's model again changes nothing that is still read
            best = best.observe(self.measure(before, self.data.validation)["loss"], before)
        grad_norm = None if self.limits.min_grad is None else self.trainer.form.grad_norm(grads, train)
        status = verdict(self.limits, epoch, loss, grad_norm, best)
        if self.trainer.batch_size is not None:
            status = jnp.where((status == _RUNNING) & ~jnp.isfinite(loss_met), _DIVERGED, status)
        status = jnp.where(progress.status == _RUNNING, status, progress.status)
        is_running = status == _RUNNING
        model = optax.tree.where(is_running, model, before)
        epochs = jnp.where(is_running, epoch + 1, progress.epochs)
        return Progress(model, optimizer_state, best, epochs, status), loss_met

    def _measured_loss(self, params: PyTree, state: PyTree) -> Scalar:
        """The loss of all training rows. Outside training mode, their padding reaches no batch statistics."""
        return self.measure(Model(params, state), self.data.train)["loss"]

    def _loss_of(self, state: PyTree, rows: Rows, key: PRNGKeyArray) -> Callable[[PyTree], tuple[Scalar, PyTree]]:
        return lambda params: self.call(self.objective.loss, params, rows, state, key)

    def _update(
        self, model: Model, optimizer_state: optax.OptState, rows: Rows, key: PRNGKeyArray
    ) -> tuple[Model, optax.OptState, Scalar, PyTree]:
        loss_of = self._loss_of(model.state, rows, key)
        (loss, state), grads = jax.value_and_grad(loss_of, has_aux=True)(model.params)
        updates, optimizer_state = self.optimizer.update(
            grads, optimizer_state, model.params, value=loss, grad=grads, value_fn=lambda params: loss_of(params)[0]
        )
        return Model(optax.apply_updates(model.params, updates), state), optimizer_state, loss, grads

    def _mini_batches(
        self, model: Model, optimizer_state: optax.OptState, epoch_key: PRNGKeyArray
    ) -> tuple[Model, optax.OptState, Scalar]:
        """One shuffled pass, and the mean of the losses met on the way."""
        rows, size = self.data.train, self.trainer.batch_size
        assert size is not None
        shuffle_key, loss_key = jax.random.split(epoch_key)
        length = len(jax.tree.leaves(rows.batch)[0])
        order = shuffled(shuffle_key, length, rows.real, may_count=not self.trainer.is_stacked)
        batches = order[: length // size * size].reshape(-1, size)

        def one_batch(number: Scalar, carry: tuple) -> tuple:
            model, optimizer_state, total = carry
            batch = self.trainer.form.take(rows, batches[number])
            batch_key = jax.random.fold_in(loss_key, number)
            model, optimizer_state, loss, _ = self._update(model, optimizer_state, batch, batch_key)
            return model, optimizer_state, total + jnp.float32(loss)

        count = rows.real // size if self.trainer.whole_batches else -(-rows.real // size)
        carry = model, optimizer_state, jnp.float32(0)
        if self.trainer.is_stacked:  # a smaller fold throws its last updates away

            def if_real(number: Scalar, carry: tuple) -> tuple:
                return optax.tree.where(number < count, one_batch(number, carry), carry)

            model, optimizer_state, total = lax.fori_loop(0, len(batches), if_real, carry)
        else:
            model, optimizer_state, total = lax.fori_loop(jnp.int32(0), count, one_batch, carry)
        return model, optimizer_state, total / jnp.float32(count)


def _record(curves: dict[str, Array], point: dict[str, Scalar], marks: Array) -> dict[str, Array]:
    return {name: jnp.where(marks, jnp.float32(point[name]), curve) for name, curve in curves.items()}


def _is_float(leaf: Array) -> bool:
    return jnp.issubdtype(leaf.dtype, jnp.inexact)


def _strongly_typed(tree: PyTree) -> PyTree:
    """The stages are compiled for one signature, so a weak type may not pass from one to the next."""

    def strengthen(leaf: Any) -> Array:
        leaf = jnp.asarray(leaf)
        return lax.convert_element_type(leaf, leaf.dtype) if jax.typeof(leaf).weak_type else leaf

    return jax.tree.map(strengthen, tree)
