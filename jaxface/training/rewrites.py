"""Operations that XLA compiles badly for a CPU, replaced in any traced function by equal ones that it compiles well.

- Under `vmap`, a product with a small matrix becomes many tiny calls. As a sum, it fuses with its neighbours.
- An (example, unit) array with few units fills a fraction of each vector. So it is computed transposed, and XLA
  cancels the transposes between one operation and the next.
- Inside a loop, a convolution's gradient takes some twenty times as long as the same product on patches.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxface.compute import programs
from jaxface.compute.programs import Equation, Program
from jaxface.networks.layers import NARROW, multiply

_MOST_TAPS = 7 * 7
_ELEMENTWISE = frozenset(
    ("add", "sub", "mul", "div", "neg", "max", "min", "select_n", "exp", "tanh", "logistic", "erf", "erfc", "square")
)


def would_change(program: Program) -> bool:
    return any(map(_replacement, programs.equations(program, through=("jit",))))


def rewritten(function: Callable) -> Callable:
    """A function of arrays that gives the same results, up to rounding."""

    def evaluate(*arguments: Any) -> Any:
        program, shapes = jax.make_jaxpr(lambda: function(*arguments), return_shape=True)()
        return jax.tree.unflatten(jax.tree.structure(shapes), programs.evaluate(program, [], _step))

    return evaluate


def _step(equation: Equation, operands: list[Any]) -> Sequence[Any]:
    if equation.primitive.name == "jit" and would_change(equation.params["jaxpr"]):
        return programs.evaluate(equation.params["jaxpr"], operands, _step)
    if replacement := _replacement(equation):
        return [replacement(equation, *operands)]
    return programs.apply(equation, operands)


def _replacement(equation: Equation) -> Callable | None:
    name = equation.primitive.name
    if name in _ELEMENTWISE:
        return _transposed if _is_tall(equation.outvars[0].aval.shape) else None
    if name not in ("dot_general", "conv_general_dilated"):
        return None
    if any(atom.aval.dtype != jnp.float32 for atom in (*equation.invars, *equation.outvars)):
        return None
    if name == "conv_general_dilated":
        return _on_patches if _is_plain_convolution(equation) else None

    (summed, _), (batched, _) = equation.params["dimension_numbers"]
    shapes = [atom.aval.shape for atom in equation.invars]
    if batched or len(summed) != 1 or any(len(shape) != 2 or 0 in shape for shape in shapes):
        return None
    smaller, larger = sorted(map(max, shapes))
    is_narrow = smaller <= NARROW < larger
    return _product if is_narrow or _is_tall(equation.outvars[0].aval.shape) else None


def _is_tall(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and shape[1] <= NARROW < shape[0]


def _transposed(elementwise: Equation, *operands: Any) -> Array:
    return programs.apply(elementwise, [jnp.transpose(x) if jnp.ndim(x) else x for x in operands])[0].T


def _product(product: Equation, left: Array, right: Array) -> Array:
    ((left_axis,), (right_axis,)), _ = product.params["dimension_numbers"]
    left = jnp.moveaxis(left, left_axis, 1)
    right = jnp.moveaxis(right, right_axis, 0)
    if len(left) <= NARROW:
        return multiply(left, right)
    return multiply(right.T, left.T).T


def _is_plain_convolution(convolution: Equation) -> bool:
    params = convolution.params
    _, _, *spatial = params["dimension_numbers"].rhs_spec
    taps = [convolution.invars[1].aval.shape[axis] for axis in spatial]
    is_grouped = params["feature_group_count"] > 1 or params["batch_group_count"] > 1
    is_transposed = max(params["lhs_dilation"], default=1) > 1
    return len(taps) == 2 and taps[0] * taps[1] <= _MOST_TAPS and not is_grouped and not is_transposed


def _on_patches(convolution: Equation, maps: Array, kernel: Array) -> Array:
    params = convolution.params
    (example, channel, *sides), (out, kernel_channel, *kernel_sides), result_axes = params["dimension_numbers"]
    maps = maps.transpose(example, *sides, channel)
    kernel = kernel.transpose(*kernel_sides, kernel_channel, out)
    padding = [(low, high, 0) for low, high in ((0, 0), *params["padding"], (0, 0))]
    padded = jax.lax.pad(maps, jnp.float32(0), padding)

    _, _, height, width = (convolution.outvars[0].aval.shape[axis] for axis in result_axes)
    down, across = params["window_strides"]
    patches = []
    for row, column in itertools.product(range(kernel.shape[0]), range(kernel.shape[1])):
        top = row * params["rhs_dilation"][0]
        left = column * params["rhs_dilation"][1]
        end = len(maps), top + (height - 1) * down + 1, left + (width - 1) * across + 1, maps.shape[3]
        patches.append(jax.lax.slice(padded, (0, top, left, 0), end, (1, down, across, 1)))
    responses = jnp.concatenate(patches, axis=3) @ kernel.reshape(-1, kernel.shape[3])
    return jnp.moveaxis(responses, (0, 3, 1, 2), result_axes)
