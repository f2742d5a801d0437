"""What tracing shows of an objective: which keys can be batched, its content, its cost and its fast paths."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import PyTree

from jaxface.base.digests import digest
from jaxface.base.errors import InputError
from jaxface.compute import devices, programs
from jaxface.interfaces.recent import Recent
from jaxface.training import loop, rewrites
from jaxface.training.gram import FirstLayer, find_first_layer
from jaxface.training.objective import Objective

# A prime, so that the examples' axis can be told from any other.
SAMPLE_ROWS = 101
_BY_CONTENT = Recent(256)
_FIXED = Recent(256)


class Work(NamedTuple):
    """One example's forward pass: its multiplications and activations, and the weights that it reads."""

    multiplications: float
    activations: float
    weights: int
    is_convolutional: bool


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Facts about an objective that hold for any values of its traced keys.

    Attributes:
        traced: the keys that are floats and that no function branches on in Python.
        content: a key for the user's functions as they are now, or "" if there are none.
        uses_key: whether its initial model or its loss is random.
        pads_training, pads_testing: whether further rows of weight 0 leave the others' results alone.
        splits_rows: whether the network gives the same outputs when it gets its rows a few at a time.
        has_slow_operations: whether `rewrites.py` would change it.
        first_layer: what the Gram form would replace, if the loss and the scores all allow it.
        model: the shapes of its parameters and state.
    """

    traced: tuple[str, ...]
    content: str
    uses_key: bool
    pads_training: bool
    pads_testing: bool
    splits_rows: bool
    has_slow_operations: bool
    first_layer: FirstLayer | None
    starts_at_zero: bool
    work: Work
    model: loop.Model


def profile_of(objective: Objective, shape: Any, batch_size: int | None, memo: dict[Hashable, Any]) -> Profile:
    """Trace an objective, or recall a like one from `memo`. What cannot change is recalled from earlier calls too."""
    batch = objective.sample_batch(shape, batch_size or SAMPLE_ROWS)
    floats = tuple(name for name, value in objective.keys.items() if isinstance(value, float))
    family = objective.without_keys(floats), floats, tuple(jax.tree.leaves(batch)), jax.config.jax_enable_x64
    if objective.is_fixed:
        memo = _FIXED.get(family, dict)

    def with_traced(traced: tuple[str, ...]) -> Profile:
        key = family, traced, objective.without_keys(traced).keys
        if key not in memo:
            memo[key] = _trace(objective, traced, batch)
        return memo[key]

    try:
        return with_traced(memo.get(family, floats))
    except InputError:
        memo[family] = programs.traceable(floats, with_traced)
    return with_traced(memo[family])


def _trace(objective: Objective, traced: tuple[str, ...], batch: PyTree) -> Profile:
    """What makes the content is traced at every call, and the rest only for content that is new."""
    numbers = dict.fromkeys(traced, jax.ShapeDtypeStruct((), jnp.result_type(float)))
    init, shapes = programs.trace(
        lambda key, train, numbers: loop.bind(objective, numbers).init(key, train), _key_shape(), batch, numbers
    )
    model = loop.Model(*shapes)
    _check_params(model.params)

    def trace(method: Callable) -> tuple[programs.Program, Any]:
        arguments = model.params, batch, model.state, _key_shape(), numbers
        return programs.trace(lambda *given: method(loop.bind(objective, given[-1]), *given[:-1]), *arguments)

    if objective.is_fixed:
        trace(_optimizer_step)
        return _analyse(objective, trace, init, trace(type(objective).evaluate)[0], batch, model, traced, "")
    step, _ = trace(_training_step)
    evaluation, (measured, _) = trace(type(objective).evaluate)
    paths = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(model)]
    content = digest(*map(programs.program_content, (init, evaluation, step)), paths, sorted(measured))
    analyse = partial(_analyse, objective, trace, init, evaluation, batch, model, traced, content)
    return replace(_BY_CONTENT.get((content, traced, objective.weighs_rows), analyse), model=model)


@cache
def _key_shape() -> jax.ShapeDtypeStruct:
    devices.mesh()
    return jax.eval_shape(lambda: loop.keys(0)[0])


def _analyse(
    objective: Objective,
    trace: Callable,
    init: programs.Program,
    evaluation: programs.Program,
    batch: PyTree,
    model: loop.Model,
    traced: tuple[str, ...],
    content: str,
) -> Profile:
    weight_leaves = len(jax.tree.leaves(model.params))
    batch_leaves = len(jax.tree.leaves(batch))
    state_leaves = len(jax.tree.leaves(model.state))
    rows = len(jax.tree.leaves(batch)[0])
    loss, _ = trace(type(objective).loss)
    scores, _ = trace(type(objective).scores)
    measure, _ = trace(type(objective).measure)

    used = [program for program in (loss, measure, scores) if program.jaxpr.outvars]
    layers = {find_first_layer(program, weight_leaves, batch_leaves) for program in used}
    first_layer = layers.pop() if len(layers) == 1 else None
    pads_training = pads_testing = False
    if objective.weighs_rows:
        pads_training = not programs.mixes_rows(trace(type(objective).training_outputs)[0], rows)  # type: ignore[attr-defined]
        pads_testing = not programs.mixes_rows(scores, rows)
    reads_data = programs.depends_on(init, range(1, 1 + batch_leaves))
    key_position = [weight_leaves + batch_leaves + state_leaves]
    has_random_loss = programs.depends_on(loss, key_position)
    is_plain = not (has_random_loss or state_leaves or programs.depends_on(evaluation, key_position))
    return Profile(
        traced=traced,
        content=content,
        uses_key=has_random_loss or programs.depends_on(init, [0]),
        pads_training=pads_training,
        pads_testing=pads_testing,
        splits_rows=pads_training and pads_testing and is_plain,
        has_slow_operations=rewrites.would_change(loss),
        first_layer=first_layer,
        starts_at_zero=first_layer is not None and programs.is_zero(init, first_layer.weight_leaf) and not reads_data,
        work=_work(loss, rows, model.params),
        model=model,
    )


def _check_params(params: PyTree) -> None:
    leaves = jax.tree.leaves(params)
    if not leaves or not all(jnp.issubdtype(leaf.dtype, jnp.inexact) for leaf in leaves):
        raise InputError("init should return parameters that are arrays of floats, such as jnp.zeros(3).")


def _optimizer_step(objective: Objective, params: PyTree, *_: Any) -> Any:
    optimizer = objective.optimizer()
    return optimizer.update(params, optimizer.init(params), params, value=1.0, grad=params, value_fn=_squared_norm)


def _squared_norm(params: PyTree) -> Any:
    return sum(jnp.square(leaf).sum() for leaf in jax.tree.leaves(params))


def _training_step(objective: Objective, params: PyTree, *others: Any) -> Any:
    """All that an update computes, the user's own rules for derivatives included."""
    try:
        gradient = jax.value_and_grad(objective.loss, has_aux=True)(params, *others)
        return gradient, _optimizer_step(objective, params)
    except InputError:
        raise
    except Exception as error:  # a schedule, say, is only called now
        raise InputError(f"an update failed: {type(error).__name__}: {str(error).splitlines()[0]}") from error


def _work(loss: programs.Program, rows: int, params: PyTree) -> Work:
    multiplications = 0
    activations = 0
    largest = 0
    is_convolutional = False
    for equation in programs.equations(loss):
        if not equation.outvars:
            continue
        results = programs.size_of(equation.outvars[0])
        if equation.primitive.name == "dot_general":
            (summed, _), _ = equation.params["dimension_numbers"]
            multiplications += results * math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
            activations += results
            is_convolutional |= equation.outvars[0].aval.ndim > 2
        elif equation.primitive.name == "conv_general_dilated":
            channels = equation.invars[1].aval.shape[equation.params["dimension_numbers"].rhs_spec[0]]
            multiplications += results * programs.size_of(equation.invars[1]) // channels
            activations += results
            is_convolutional = True
        elif equation.primitive.name not in ("transpose", "reshape", "convert_element_type"):
            largest = max(largest, results)
    weights = sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(params))
    return Work(multiplications / rows, (activations or largest) / rows, weights, is_convolutional)
