"""The Gram form: a transformation, like `vmap`, for data with fewer examples than features.

Suppose that a function's input X reaches only one matrix product, whose other operand W is a parameter that is used
nowhere else. Every gradient of W is then δ·X for some error δ, so an optimiser that is linear in its gradients keeps
W = c·W₀ + A·X. With K = X·Xᵀ the product is c·Z₀ + A·K, and the gradient in terms of A is just δ. An epoch takes one
N × N product in place of two N × D ones, and gives the same result.

No model need know. Its program is traced, and evaluated with that one product replaced.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PyTree, Scalar

from jaxface.compute import devices, programs
from jaxface.compute.programs import Equation, Program
from jaxface.interfaces.examples import Parts
from jaxface.training.objective import Rows, gather


class FirstLayer(NamedTuple):
    """Where the product's operands are: positions among the leaves of the batch and of the parameters."""

    input_leaf: int
    weight_leaf: int
    units_first: bool
    units: int
    features: int


class GramWeights(NamedTuple):
    """What stands for W. `share` is c: it gets no gradient, and only weight decay shrinks it."""

    coefficients: Float[Array, "unit train"]
    share: Scalar


def find_first_layer(program: Program, weight_leaves: int, batch_leaves: int) -> FirstLayer | None:
    """The product that the Gram form can replace, in a program whose inputs start with parameters and a batch."""
    shapes = [variable.aval for variable in program.jaxpr.invars]
    found = []
    for input_leaf, x in enumerate(shapes[weight_leaves : weight_leaves + batch_leaves]):
        for weight_leaf, weights in enumerate(shapes[:weight_leaves]):
            if x.ndim < 2 or weights.ndim != 2 or x.dtype != weights.dtype or x.dtype.kind != "f":
                continue
            if (features := math.prod(x.shape[1:])) not in weights.shape:
                continue
            inputs: list[Any] = [None] * len(shapes)
            inputs[weight_leaf] = _Operand(is_input=False)
            inputs[weight_leaves + input_leaf] = _Operand(is_input=True)
            walk = _Walk(product=None)
            if walk.fits(program, inputs):
                units = weights.shape[0 if walk.units_first else 1]
                found.append(FirstLayer(input_leaf, weight_leaf, walk.units_first, units, features))
    return max(found, key=lambda layer: layer.units * layer.features, default=None)


@dataclass(frozen=True)
class GramForm:
    """Evaluate an objective in the Gram form. `DirectForm` documents the methods.

    Attributes:
        input_shape: of one example's input.
        starts_at_zero: whether W₀ is zero, so that Z₀ and the inputs themselves are not needed.
    """

    layer: FirstLayer
    input_shape: tuple[int, ...]
    starts_at_zero: bool
    name: ClassVar[str] = "gram"

    def place(self, data: Parts) -> Parts:
        kernels = devices.jit(_kernels)(data.map(lambda rows: self._inputs(rows.batch)))

        def with_kernel(rows: Rows, kernel: Array) -> Rows:
            batch = rows.batch
            if self.starts_at_zero:
                batch = _replace_leaf(batch, self.layer.input_leaf, self._inputs(batch)[:, :0])
            return rows._replace(batch=batch, kernel=kernel)

        return data.map(with_kernel, kernels)

    def enter(self, params: PyTree, data: Parts) -> tuple[PyTree, Parts]:
        weights = self._weights(params)
        coefficients = jnp.zeros((self.layer.units, len(data.train.kernel)), weights.dtype)
        entered = _replace_leaf(params, self.layer.weight_leaf, GramWeights(coefficients, jnp.ones((), weights.dtype)))
        if self.starts_at_zero:
            return entered, Parts()
        return entered, data.map(lambda rows: weights @ self._inputs(rows.batch).T)

    def leave(self, params: PyTree, initial_params: PyTree, train: PyTree) -> PyTree:
        coefficients, share = _leaves(params)[self.layer.weight_leaf]
        weights = share * self._weights(initial_params) + coefficients @ self._inputs(train)
        return _replace_leaf(params, self.layer.weight_leaf, weights if self.layer.units_first else weights.T)

    def call(self, function: Callable, params: PyTree, rows: Rows, *others: Any) -> Any:
        layer = self.layer
        coefficients, share = _leaves(params)[layer.weight_leaf]
        product = _product(coefficients, rows.kernel, rows.picked)
        if rows.initial is not None:
            product += jax.lax.stop_gradient(share) * rows.initial

        weight_shape = (layer.units, layer.features) if layer.units_first else (layer.features, layer.units)
        weights = jax.ShapeDtypeStruct(weight_shape, product.dtype)
        x = jax.ShapeDtypeStruct((product.shape[1], *self.input_shape), product.dtype)
        arguments = _replace_leaf(params, layer.weight_leaf, weights), _replace_leaf(rows.batch, layer.input_leaf, x)
        program, shapes = jax.make_jaxpr(lambda *given: function(*given, *others), return_shape=True)(*arguments)
        inputs = [
            _Operand(is_input=leaf is x) if leaf is x or leaf is weights else leaf
            for leaf in jax.tree.leaves(arguments)
        ]
        return jax.tree.unflatten(jax.tree.structure(shapes), _Walk(product).evaluate(program, inputs))

    def take(self, rows: Rows, index: Array) -> Rows:
        leaves, structure = jax.tree.flatten(rows.batch)
        taken = [leaf if i == self.layer.input_leaf else gather(leaf, index) for i, leaf in enumerate(leaves)]
        initial = None if rows.initial is None else rows.initial.at[:, index].get(mode="promise_in_bounds")
        return rows._replace(batch=jax.tree.unflatten(structure, taken), initial=initial, picked=index)

    def grad_norm(self, grads: PyTree, rows: Rows) -> Scalar:
        """‖A·X‖² is that of the gradient that A stands for."""
        others = _leaves(grads)
        coefficients, _ = others.pop(self.layer.weight_leaf)
        first = jnp.vdot(coefficients @ rows.kernel, coefficients).clip(min=0)
        return jnp.sqrt(first + optax.tree.norm(others, squared=True))

    def _inputs(self, batch: PyTree) -> Float[Array, "example feature"]:
        x = jax.tree.leaves(batch)[self.layer.input_leaf]
        return x.reshape(len(x), self.layer.features)

    def _weights(self, params: PyTree) -> Float[Array, "unit feature"]:
        weights = jax.tree.leaves(params)[self.layer.weight_leaf]
        return weights if self.layer.units_first else weights.T


def _kernels(x: Parts) -> Parts:
    """Each part's (train, example) products with the training rows."""
    return x.map(lambda rows: x.train @ rows.T)


@jax.custom_vjp
def _product(coefficients: Array, kernel: Array, index: Array | None) -> Float[Array, "unit example"]:
    """A·K, or its columns at `index`. Only training rows are ever picked, and their K is symmetric."""
    if index is None:
        return coefficients @ kernel
    return jax.lax.optimization_barrier(gather(kernel, index) @ coefficients.T).T  # XLA would turn it the slower way


def _product_forward(coefficients: Array, kernel: Array, index: Array | None) -> tuple[Array, tuple]:
    return _product(coefficients, kernel, index), (coefficients, index)


def _product_backward(saved: tuple, error: Array) -> tuple:
    coefficients, index = saved
    if index is not None:
        error = jnp.zeros_like(coefficients).at[:, index].set(error, unique_indices=True, mode="promise_in_bounds")
    return error, None, None


_product.defvjp(_product_forward, _product_backward)


def _leaves(tree: PyTree) -> list[Any]:
    return jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, GramWeights))


def _replace_leaf(tree: PyTree, position: int, value: Any) -> PyTree:
    leaves, structure = jax.tree.flatten(tree, is_leaf=lambda node: isinstance(node, GramWeights))
    leaves[position] = value
    return jax.tree.unflatten(structure, leaves)


@dataclass(frozen=True)
class _Operand:
    """X or W on its way to the product, where it has no value."""

    is_input: bool
    transposed: bool = False


class _Unfit(Exception):
    """The program uses X or W in some other way."""


class _Walk:
    """One pass through a program, which follows X and W. Without a `product` it computes nothing."""

    def __init__(self, product: Float[Array, "unit example"] | None) -> None:
        self.product = product
        self.products = 0
        self.units_first = False

    def fits(self, program: Program, inputs: Sequence[Any]) -> bool:
        try:
            results = self.evaluate(program, inputs)
        except _Unfit:
            return False
        return self.products == 1 and not any(isinstance(result, _Operand) for result in results)

    def evaluate(self, program: Program, inputs: Sequence[Any]) -> list[Any]:
        return programs.evaluate(program, inputs, self._step)

    def _step(self, equation: Equation, operands: list[Any]) -> Sequence[Any]:
        primitive = equation.primitive
        if not any(isinstance(operand, _Operand) for operand in operands):
            if self.product is None:
                return [None] * len(equation.outvars)
            return programs.apply(equation, operands)
        if primitive.name == "jit":
            return self.evaluate(equation.params["jaxpr"], operands)
        if primitive.name == "dot_general":
            return [self._multiply(equation, *operands)]
        return [_rearranged(equation, operands[0])]

    def _multiply(self, equation: Equation, left: Any, right: Any) -> Any:
        if not isinstance(left, _Operand) or not isinstance(right, _Operand) or left.is_input == right.is_input:
            raise _Unfit
        summed, batched = equation.params["dimension_numbers"]
        are_matrices = all(atom.aval.ndim == 2 for atom in equation.invars)
        keeps_type = equation.outvars[0].aval.dtype == equation.invars[0].aval.dtype
        if batched[0] or len(summed[0]) != 1 or not are_matrices or not keeps_type:
            raise _Unfit
        for operand, (axis,) in zip((left, right), summed, strict=True):
            sums_last_axis = (axis == 1) != operand.transposed
            if not operand.is_input:
                self.units_first = sums_last_axis
            elif not sums_last_axis:
                raise _Unfit
        self.products += 1
        if self.product is None:
            return None
        return self.product.T if left.is_input else self.product


def _rearranged(equation: Equation, operand: Any) -> _Operand:
    """X or W after an operation that leaves its values alone."""
    name = equation.primitive.name
    before = equation.invars[0].aval
    after = equation.outvars[0].aval
    if not isinstance(operand, _Operand) or before.dtype != after.dtype:
        raise _Unfit
    if name == "transpose" and tuple(equation.params["permutation"]) == (1, 0):
        return _Operand(operand.is_input, not operand.transposed)
    if name in ("convert_element_type", "copy"):
        return operand
    if name in ("reshape", "squeeze") and not operand.transposed and operand.is_input:
        keeps_order = name == "squeeze" or equation.params["dimensions"] is None
        if keeps_order and after.shape[:1] == before.shape[:1]:
            return operand
    raise _Unfit
