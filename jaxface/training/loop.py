"""The training loop of one run: `start`, `advance` as often as you like, then `finish`.

Under `vmap`, JAX freezes each lane of a `while_loop` whose condition has failed, so a run that has
stopped stays as it was while the others go on.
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


class State(NamedTuple):
    params: PyTree
    optimizer: optax.OptState
    watch: Watch | None
    epoch: Scalar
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
    state = State(
        params, learner.optimizer(knobs).init(params), watch, jnp.int32(0), jnp.int32(Status.RUNNING)
    )
    return Run(knobs, constants, state, jnp.full((len(CURVES), len(MARKS)), jnp.nan, jnp.float32))


def advance(learner: Learner, run: Run, data: Parts, until: Scalar) -> Run:
    """Train until `until` epochs are done or the run stops, recording its losses at each mark passed."""
    knobs, data = run.knobs, _bind(data, run)
    until = jnp.minimum(until, knobs["epochs"])

    def going(state: State, limit: Scalar) -> Scalar:
        return (state.status == Status.RUNNING.value) & (state.epoch < limit)

    def to_next_mark(carry: tuple[State, Array]) -> tuple[State, Array]:
        before, curves = carry
        limit = jnp.where(before.epoch < MARKS, MARKS, until).min().clip(max=until)

        def step(carry: tuple[State, Scalar]) -> tuple[State, Scalar]:
            state, opening_loss = carry
            after, loss = _epoch(learner, knobs, data, state)
            return after, jnp.where(state.epoch == before.epoch, jnp.float32(loss), opening_loss)

        after, loss = lax.while_loop(lambda carry: going(carry[0], limit), step, (before, jnp.float32(0)))
        losses = _losses(learner, knobs, data, before.params, loss)
        return after, jnp.where((before.epoch == MARKS)[None], losses[:, None], curves)

    state, curves = lax.while_loop(
        lambda carry: going(carry[0], until), to_next_mark, (run.state, run.curves)
    )
    return run._replace(state=state, curves=curves)


def finish(learner: Learner, run: Run, data: Parts) -> dict[str, Any]:
    """The last check, the weights to return, and the learner's account of them."""
    knobs, data = run.knobs, _bind(data, run)
    params, _, watch, epoch, status = run.state
    exact = learner.batch_size is None or "goal" in knobs
    loss = learner.loss(params, knobs, data.train if exact else data.reported, keys(knobs)[1])
    losses = _losses(learner, knobs, data, params, loss)
    status = jnp.where(status == Status.RUNNING.value, verdict(knobs, epoch, loss, None, None), status)
    if watch is not None:
        params = optax.tree.where(knobs["early_stopping"], watch.observe(losses[1], params).params, params)
    account = learner.assess(params, knobs, data)
    finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves((params, account))]).all()
    return account | {
        "params": params,
        "status": jnp.where(finite, status, Status.DIVERGED.value),
        "epochs": epoch,
        "curves": jnp.where((epoch <= MARKS)[None], losses[:, None], run.curves),
    }


def _epoch(learner: Learner, knobs: Knobs, data: Parts, state: State) -> tuple[State, Scalar]:
    """Check the stopping rules and, unless one holds, make a pass over the training rows."""
    key = jax.random.fold_in(keys(knobs)[1], state.epoch)
    loss = grads = None
    if learner.batch_size is None:
        (params, optimizer), loss, grads = _update(learner, knobs, state[:2], data.train, key)
        seen = loss
    else:
        (params, optimizer), seen = _mini_batches(learner, knobs, state[:2], data.train, key)
        if "goal" in knobs:  # these rules ask about all the rows, which costs another pass
            loss, grads = jax.value_and_grad(learner.loss)(state.params, knobs, data.train, key)

    watch = state.watch and state.watch.observe(
        learner.loss(state.params, knobs, data.validation, key), state.params
    )
    grad_norm = learner.grad_norm(grads, data.train) if "min_grad" in knobs else None
    status = verdict(knobs, state.epoch, loss, grad_norm, watch)
    status = jnp.where((status == Status.RUNNING.value) & ~jnp.isfinite(seen), Status.DIVERGED.value, status)
    moved = status == Status.RUNNING.value
    params = optax.tree.where(moved, params, state.params)
    return State(params, optimizer, watch, state.epoch + jnp.int32(moved), status), seen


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


def _mini_batches(
    learner: Learner, knobs: Knobs, carry: tuple, rows: Rows, key: PRNGKeyArray
) -> tuple[tuple, Scalar]:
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


def _losses(
    learner: Learner, knobs: Knobs, data: Parts, params: PyTree, train: Scalar
) -> Float[Array, " part"]:
    held_out = (data.validation, data.test)
    losses = [
        jnp.nan if rows is None else learner.loss(params, knobs, rows, keys(knobs)[1]) for rows in held_out
    ]
    return jnp.array([train, *losses], jnp.float32)


def keys(knobs: Knobs) -> PRNGKeyArray:
    """The keys for the initial weights and for the epochs. They depend on the seed alone."""
    return jax.random.split(jax.random.key(knobs["seed"], impl="threefry2x32"))


def _bind(data: Parts, run: Run) -> Parts:
    return data.map(lambda rows, constants: rows._replace(constants=constants), run.constants)
