"""The training loop of one run: `start`, `advance` as often as you like, then `finish`.

Runs that are batched along the axis `LANES` share one clock, and go on until the last of them stops.
One that has stopped keeps its weights, its status and its count of epochs.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree, Scalar

from jaxface.training.learner import Knobs, Learner, Parts, Rows
from jaxface.training.stopping import Watch, verdict
from jaxface.vocabulary import CURVES, MARKS, Status

LANES = "lanes"
_RUNNING, _DIVERGED = Status.RUNNING.value, Status.DIVERGED.value


class State(NamedTuple):
    params: PyTree
    optimizer: optax.OptState
    watch: Watch | None
    epochs: Scalar
    status: Scalar


class Run(NamedTuple):
    knobs: Knobs
    constants: Parts
    state: State
    curves: Float[Array, "part mark"]


def start(learner: Learner, knobs: Knobs, data: Parts) -> Run:
    init_key, _ = keys(knobs)
    params, constants = learner.init(init_key, knobs, data)
    watch = None if data.validation is None else Watch.begin(params)
    status = jnp.where(knobs["epochs"] < 0, jnp.int32(Status.EPOCHS), _RUNNING)  # a spare lane never runs
    state = State(params, learner.optimizer(knobs).init(params), watch, jnp.int32(0), status)
    return Run(knobs, constants, state, jnp.full((len(CURVES), len(MARKS)), jnp.nan, jnp.float32))


def advance(learner: Learner, run: Run, data: Parts, since: Scalar, until: Scalar) -> Run:
    """Train from epoch `since` to `until`, and record the losses at each mark on the way."""
    knobs, data = run.knobs, _bind(data, run)

    def going(epoch: Scalar, state: State, limit: Scalar) -> Scalar:
        return (epoch < limit) & (lax.pmin(state.status, LANES) == _RUNNING)

    def to_next_mark(carry: tuple[Scalar, State, Array]) -> tuple[Scalar, State, Array]:
        mark, before, curves = carry
        limit = jnp.where(mark < MARKS, MARKS, until).min().clip(max=until)

        def step(carry: tuple[Scalar, State, Scalar]) -> tuple[Scalar, State, Scalar]:
            epoch, state, loss_at_mark = carry
            state, loss = _epoch(learner, knobs, data, state, epoch)
            return epoch + 1, state, jnp.where(epoch == mark, jnp.float32(loss), loss_at_mark)

        epoch, after, loss = lax.while_loop(lambda c: going(*c[:2], limit), step, (mark, before, jnp.float32(0)))
        losses = _losses(learner, knobs, data, before.params, loss)
        return epoch, after, jnp.where((mark == MARKS)[None], losses[:, None], curves)

    _, state, curves = lax.while_loop(lambda c: going(*c[:2], until), to_next_mark, (since, run.state, run.curves))
    return run._replace(state=state, curves=curves)


def finish(learner: Learner, run: Run, data: Parts) -> dict[str, Any]:
    """The last check, the weights to return, and the learner's account of them."""
    knobs, data = run.knobs, _bind(data, run)
    params, _, watch, epochs, status = run.state
    exact = learner.batch_size is None or "goal" in knobs
    loss = learner.loss(params, knobs, data.train if exact else data.reported, keys(knobs)[1])
    losses = _losses(learner, knobs, data, params, loss)
    status = jnp.where(status == _RUNNING, verdict(knobs, epochs, loss, None, None), status)
    if watch is not None:
        params = optax.tree.where(knobs["early_stopping"], watch.observe(losses[1], params).params, params)
    account = learner.assess(params, knobs, data)
    finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves((params, account))]).all()
    return account | {
        "params": params,
        "status": jnp.where(finite, status, _DIVERGED),
        "epochs": epochs,
        "curves": jnp.where((epochs <= MARKS)[None], losses[:, None], run.curves),
    }


def keys(knobs: Knobs) -> PRNGKeyArray:
    """The keys for the initial weights and for the epochs. They depend on the seed alone."""
    return jax.random.split(jax.random.key(knobs["seed"], impl="threefry2x32"))


def _epoch(learner: Learner, knobs: Knobs, data: Parts, state: State, epoch: Scalar) -> tuple[State, Scalar]:
    """Check the stopping rules and, unless one holds, make a pass over the training rows."""
    key = jax.random.fold_in(keys(knobs)[1], epoch)
    loss = grads = None
    if learner.batch_size is None:
        (params, optimizer), loss, grads = _update(learner, knobs, state[:2], data.train, key)
        seen = loss
    else:
        (params, optimizer), seen = _mini_batches(learner, knobs, state[:2], data.train, key)
        if "goal" in knobs:  # these rules ask about all the rows, which costs another pass
            loss, grads = jax.value_and_grad(learner.loss)(state.params, knobs, data.train, key)

    # Seeing a stopped run's weights again changes nothing that is still read.
    watch = state.watch and state.watch.observe(learner.loss(state.params, knobs, data.validation, key), state.params)
    grad_norm = learner.grad_norm(grads, data.train) if "min_grad" in knobs else None
    status = verdict(knobs, epoch, loss, grad_norm, watch)
    if learner.batch_size is not None:
        status = jnp.where((status == _RUNNING) & ~jnp.isfinite(seen), _DIVERGED, status)
    status = jnp.where(state.status == _RUNNING, status, state.status)
    params = optax.tree.where(status == _RUNNING, params, state.params)
    return State(params, optimizer, watch, jnp.where(status == _RUNNING, epoch + 1, state.epochs), status), seen


def _update(
    learner: Learner, knobs: Knobs, carry: tuple, rows: Rows, key: PRNGKeyArray
) -> tuple[tuple, Scalar, PyTree]:
    def objective(params: PyTree) -> Scalar:
        return learner.loss(params, knobs, rows, key)

    params, optimizer = carry
    loss, grads = jax.value_and_grad(objective)(params)
    extra = {"value": loss, "grad": grads, "value_fn": objective}
    updates, optimizer = learner.optimizer(knobs).update(grads, optimizer, params, **extra)
    return (optax.apply_updates(params, updates), optimizer), loss, grads


def _mini_batches(learner: Learner, knobs: Knobs, carry: tuple, rows: Rows, key: PRNGKeyArray) -> tuple[tuple, Scalar]:
    """One shuffled pass, and the mean of the losses met on the way."""
    shuffle_key, loss_key = jax.random.split(key)
    draws = jax.random.bits(shuffle_key, rows.weights.shape, jnp.uint32) >> 1
    order = jnp.argsort(jnp.where(rows.weights > 0, draws, jnp.uint32(2**31)))  # padding goes last
    size = learner.batch_size or len(order)
    batches = order[: len(order) // size * size].reshape(-1, size)

    def step(number: Scalar, carry: tuple[tuple, Scalar]) -> tuple[tuple, Scalar]:
        batch = jax.tree.map(lambda array: array.at[batches[number]].get(mode="promise_in_bounds"), rows)
        moved, loss, _ = _update(learner, knobs, carry[0], batch, jax.random.fold_in(loss_key, number))
        return moved, carry[1] + jnp.float32(loss)

    count = jnp.ceil(rows.weights.sum() / size).astype(jnp.int32).clip(max=len(batches))
    carry, total = lax.fori_loop(jnp.int32(0), count, step, (carry, jnp.float32(0)))
    return carry, total / jnp.float32(count)


def _losses(learner: Learner, knobs: Knobs, data: Parts, params: PyTree, train: Scalar) -> Float[Array, " part"]:
    held_out = (data.validation, data.test)
    losses = [jnp.nan if rows is None else learner.loss(params, knobs, rows, keys(knobs)[1]) for rows in held_out]
    return jnp.array([train, *losses], jnp.float32)


def _bind(data: Parts, run: Run) -> Parts:
    return data.map(lambda rows, constants: rows._replace(constants=constants), run.constants)
