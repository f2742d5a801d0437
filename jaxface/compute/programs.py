"""Reading the programs that JAX traces: their content as a key, and what flows where in them."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jaxface.base.errors import InputError
from jaxface.compute import devices
from jaxface.interfaces.content import content_of

Program = Any  # a jaxpr with its constants
Equation = Any
_ROW_MIXERS = ("sort", "rev", "cum", "top_k", "fft", "scatter")


def trace(function: Callable, *arguments: Any) -> tuple[Program, Any]:
    """A function's program and the shapes of its result, traced afresh: it may read a global that has changed."""
    devices.mesh()
    with devices.exactly():
        return jax.make_jaxpr(lambda *inputs: function(*inputs), return_shape=True)(*arguments)


def traceable(names: tuple[str, ...], attempt: Callable[[tuple[str, ...]], Any]) -> tuple[str, ...]:
    """Which of some numbers can be traced, when not all can: code that branches on a number needs its value.

    `attempt` traces with the numbers that it is given, and raises `InputError` if that fails.
    """

    def works(traced: tuple[str, ...]) -> bool:
        try:
            attempt(traced)
        except InputError:
            return False
        return True

    for static in names:  # most often there is just one
        others = tuple(name for name in names if name != static)
        if works(others):
            return others
    attempt(())  # a mistake that has nothing to do with tracing shows here, in its plainest form
    traced: tuple[str, ...] = ()
    for name in names:
        if works((*traced, name)):
            traced += (name,)
    return traced


def equations(program: Program, through: Sequence[str] | None = None) -> Iterator[Equation]:
    """Every equation, with those of inner programs: all of them, or those of the primitives named."""
    for equation in program.eqns:
        yield equation
        if through is None or equation.primitive.name in through:
            for inner in core.jaxprs_in_params(equation.params):
                yield from equations(inner, through)


def evaluate(program: Program, inputs: Sequence[Any], step: Callable[[Equation, list], Sequence[Any]]) -> list[Any]:
    """Run a program, with `step` giving each equation's results from its operands."""
    values = dict(zip([*program.jaxpr.constvars, *program.jaxpr.invars], [*program.consts, *inputs], strict=True))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, core.Literal) else values[atom]

    for equation in program.eqns:
        results = step(equation, [read(atom) for atom in equation.invars])
        values.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in program.jaxpr.outvars]


def apply(equation: Equation, operands: Sequence[Any]) -> Sequence[Any]:
    """An equation's results, as it is written."""
    primitive = equation.primitive
    results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return results if primitive.multiple_results else [results]


def is_key(leaf: Any) -> bool:
    """Whether an array, or the shape of one, holds random keys."""
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def program_content(program: Program) -> str:
    """A key that two programs share only if they compute the same, constants included."""
    hasher = hashlib.sha256()
    for fact in _facts(program):
        hasher.update(fact if isinstance(fact, bytes) else fact.encode())
        hasher.update(b"\0")
    return hasher.hexdigest()[:20]


def depends_on(program: Program, inputs: Sequence[int]) -> bool:
    """Whether any result depends on the inputs at these positions."""
    reached = {program.jaxpr.invars[position] for position in inputs}
    for equation in program.eqns:
        if reached.intersection(_variables(equation.invars)):
            reached.update(equation.outvars)
    return not reached.isdisjoint(_variables(program.jaxpr.outvars))


def is_zero(program: Program, output: int) -> bool:
    """Whether a result is plainly all zeros, as `jnp.zeros` makes it."""
    variable = program.jaxpr.outvars[output]
    for equation in reversed(program.eqns):
        if isinstance(variable, core.Literal):
            break
        if variable in equation.outvars:
            if equation.primitive.name not in ("broadcast_in_dim", "convert_element_type", "transpose"):
                return False
            variable = equation.invars[0]
    return isinstance(variable, core.Literal) and not np.any(variable.val)


def mixes_rows(program: Program, rows: int) -> bool:
    """Whether one example may affect another's result, in a program traced for a prime number of `rows`.

    Examples stay apart while each operation that takes their axis hands it on, once and in order.
    """

    def row_axes(variable: Any) -> int:
        return sum(size % rows == 0 for size in getattr(variable.aval, "shape", ()) if size)

    for equation in equations(program):
        if not any(map(row_axes, equation.invars)):
            continue
        if equation.primitive.name.startswith(_ROW_MIXERS):
            return True
        is_call = equation.primitive.name not in ("scan", "while") and any(core.jaxprs_in_params(equation.params))
        if not is_call and any(row_axes(variable) != 1 for variable in equation.outvars):
            return True
    return False


def size_of(variable: Any) -> int:
    return math.prod(getattr(variable.aval, "shape", ()))


def _variables(atoms: Sequence[Any]) -> list[core.Var]:
    return [atom for atom in atoms if not isinstance(atom, core.Literal)]


def _facts(program: Program) -> Iterator[str | bytes]:
    jaxpr: Any = getattr(program, "jaxpr", program)
    numbers: dict[core.Var, int] = {}

    def atoms(listed: Sequence[Any]) -> Iterator[str | bytes]:
        for atom in listed:
            if isinstance(atom, core.Literal):
                yield from _value_facts(np.asarray(atom.val))
            else:
                yield f"{numbers.setdefault(atom, len(numbers))} {atom.aval}"

    yield from atoms([*jaxpr.constvars, *jaxpr.invars])
    yield from _value_facts(list(getattr(program, "consts", ())))
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        yield from atoms([*equation.invars, *equation.outvars])
        if "callback" in equation.primitive.name:
            yield content_of(equation.params.get("callback"))
        for name, value in sorted(equation.params.items()):
            yield name
            yield from _value_facts(value)
    yield from atoms(jaxpr.outvars)


def _value_facts(value: Any) -> Iterator[str | bytes]:
    if hasattr(value, "eqns"):
        yield from _facts(value)
    elif isinstance(value, list | tuple):
        yield f"{len(value)} items"
        for item in value:
            yield from _value_facts(item)
    elif hasattr(value, "shape") and hasattr(value, "__array__"):
        if is_key(value):
            value = jax.random.key_data(value)
        yield f"{value.dtype}{value.shape}"
        yield np.asarray(value).tobytes()
    elif not callable(value) and " at 0x" not in (text := repr(value)):
        # What is left out is a rule for derivatives. Those show in the program of the gradient.
        yield text
