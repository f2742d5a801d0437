"""The peer: a sweep as a good JAX user writes it, `jit(shard_map(vmap(scan)))` with optax in the direct form.

It has jaxface's XLA options, and draws the same random numbers, so that both sides give the same predictions.
Run as a script, it is the bare program that reads the CMU files and trains one split.
"""

import functools
import itertools
import os
import sys
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P


class Style(NamedTuple):
    """Ways to write the same sweep. A benchmark races against the quickest."""

    samples_last: bool
    sharded: bool


STYLES = [Style(*choices) for choices in itertools.product((True, False), repeat=2)]
OWN_STYLES = [style for style in STYLES if not style.samples_last]


class Model(NamedTuple):
    """`init(key, features, classes)`, `apply(params, x)` and the mean `loss(outputs, one_hot_labels)`."""

    init: Callable
    apply: Callable
    loss: Callable


class Data(NamedTuple):
    train: np.ndarray
    targets: np.ndarray
    test: np.ndarray


@functools.cache
def study_mlp(hidden, samples_last):
    """The study's network: logistic units, zero first weights, and the squared error from 0.1 and 0.9."""

    def init(key, features, classes):
        output = jax.random.uniform(jax.random.split(key)[1], (1 + hidden, classes), minval=-1).T
        return jnp.zeros((hidden, features)), jnp.zeros(hidden), output[:, 1:], output[:, 0]

    def apply(params, x):
        w1, b1, w2, b2 = params
        if samples_last:
            return jax.nn.sigmoid(w2 @ jax.nn.sigmoid(w1 @ x + b1[:, None]) + b2[:, None])
        return jax.nn.sigmoid(jax.nn.sigmoid(x @ w1.T + b1) @ w2.T + b2)

    return Model(init, apply, lambda outputs, targets: jnp.mean((outputs - (0.1 + 0.8 * targets)) ** 2))


def cross_entropy(outputs, targets):
    return optax.softmax_cross_entropy(outputs, targets).mean()


def start_optimizer(name, rate, momentum, params, gradient):
    if name != "gdm":
        optimizer = optax.adam(rate) if name == "adam" else optax.sgd(rate, momentum)
        return optimizer, optimizer.init(params)
    # traingdm is a moving average that starts at the first gradient.
    optimizer = optax.chain(optax.ema(momentum, debias=False), optax.scale(-rate))
    average, rest = optimizer.init(params)
    return optimizer, (average._replace(ema=gradient(params)), rest)


@functools.cache
def program(model, optimizer_name, epochs, style, batch=None, goal=None):
    example_axis = 1 if style.samples_last else 0

    def loss(params, x, targets):
        return model.loss(model.apply(params, x), targets)

    def run(seed, rate, momentum, x, targets, test):
        init_key, train_key = jax.random.split(jax.random.key(seed))
        params = model.init(init_key, x.shape[1 - example_axis], targets.shape[1 - example_axis])
        optimizer, state = start_optimizer(
            optimizer_name, rate, momentum, params, lambda params: jax.grad(loss)(params, x, targets)
        )
        by_rows = (x.T, targets.T) if style.samples_last else (x, targets)

        def update(carry, data):
            value, grads = jax.value_and_grad(loss)(carry[0], *data)
            updates, state = optimizer.update(grads, carry[1])
            return (optax.apply_updates(carry[0], updates), state), value

        def one_batch(carry, rows):
            return update(carry, [array[rows].T if style.samples_last else array[rows] for array in by_rows])

        def epoch(carry, number):
            if not batch:
                return update(carry, (x, targets))
            shuffle_key, _ = jax.random.split(jax.random.fold_in(train_key, number))
            order = jnp.argsort(jax.random.bits(shuffle_key, (x.shape[example_axis],)) >> 1)
            whole = len(order) // batch * batch
            carry, values = jax.lax.scan(one_batch, carry, order[:whole].reshape(-1, batch))
            if whole < len(order):
                carry, _ = one_batch(carry, order[whole:])
            return carry, values.mean()

        def until_the_goal(progress):
            carry, _, number = progress
            after, value = epoch(carry, number)
            return optax.tree.where(value > goal, after, carry), value, number + 1

        if goal is None:
            (params, _), curve = jax.lax.scan(epoch, (params, state), jnp.arange(epochs))
        else:
            (params, _), curve, _ = jax.lax.while_loop(
                lambda progress: (progress[1] > goal) & (progress[2] < epochs),
                until_the_goal,
                ((params, state), jnp.inf, 0),
            )
        return model.apply(params, test).argmax(1 - example_axis), loss(params, x, targets), curve

    sweep = jax.vmap(run, (0, 0, 0, None, None, None))
    if style.sharded:
        mesh = Mesh(np.array(jax.devices()), ("run",))
        specs = (P("run"),) * 3 + (P(),) * 3
        sweep = jax.shard_map(sweep, mesh=mesh, in_specs=specs, out_specs=P("run"), check_vma=False)
    options = {"xla_cpu_prefer_vector_width": 512, "xla_cpu_multi_thread_eigen": not style.sharded}
    return jax.jit(sweep, compiler_options=options if jax.default_backend() == "cpu" else None)


def prepare(images, labels, train, scaling="zscore"):
    """The first `train` rows train, and the others test."""
    x = images.reshape(len(images), -1).astype(np.float32)
    x = (x - x[:train].mean(0)) / (x[:train].std(0, ddof=1) + 1e-6) if scaling == "zscore" else x / 127.5 - 1
    return Data(x[:train], np.eye(labels.max() + 1, dtype=np.float32)[labels[:train]], x[train:])


def sweep(data, model, optimizer, seeds, rates, momenta, epochs, style, **options):
    """(setting, seed, test image) predictions."""
    rate, momentum, seed = np.array(list(itertools.product(rates, momenta, range(seeds))), np.float32).T
    arrays = [np.ascontiguousarray(array.T) for array in data] if style.samples_last else data
    predicted, *_ = program(model, optimizer, epochs, style, **options)(seed.astype(int), rate, momentum, *arrays)
    return np.asarray(predicted).reshape(-1, seeds, len(data.test))


def bare_script(listing, train, suffix, hidden, epochs, rates, momenta):
    from pathlib import Path

    from PIL import Image

    jax.config.update("jax_num_cpu_devices", len(os.sched_getaffinity(0)))
    jax.config.update("jax_compilation_cache_dir", f"{os.environ['JAXFACE_CACHE']}/by-hand")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    paths = [Path(line) for line in Path(listing).read_text().splitlines()]
    images = np.stack([np.asarray(Image.open(f"{path}{suffix}.pgm")) for path in paths])
    labels = np.unique([path.name.split("_")[1] for path in paths], return_inverse=True)[1]
    grid = [[float(value) for value in axis.split(",")] for axis in (rates, momenta)]
    data = prepare(images, labels, int(train))
    predicted = sweep(data, study_mlp(int(hidden), True), "gdm", 20, *grid, int(epochs), Style(True, True))
    print((predicted == labels[int(train) :]).mean())


if __name__ == "__main__":
    bare_script(*sys.argv[1:])
