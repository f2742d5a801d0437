"""The peer: the MLP sweep as a good JAX user writes it, `jit(vmap(scan))` with optax in the direct form.

Run as a script, it is the bare program that reads the CMU files and trains one split.
"""

import functools
import itertools
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

# Every combination of the sample axis last or first, and runs sharded over devices or not.
STYLES = list(itertools.product((True, False), repeat=2))


@functools.cache
def program(hidden, classes, epochs, samples_last, sharded, batch=None, goal=None):
    def forward(params, x):
        w1, b1, w2, b2 = params
        if samples_last:
            return jax.nn.sigmoid(w2 @ jax.nn.sigmoid(w1 @ x + b1[:, None]) + b2[:, None])
        return jax.nn.sigmoid(jax.nn.sigmoid(x @ w1.T + b1) @ w2.T + b2)

    def loss(params, x, targets):
        return jnp.mean((forward(params, x) - targets) ** 2)

    def run(seed, rate, momentum, x, targets, test):
        init_key, shuffle_key = jax.random.split(jax.random.key(seed))
        output = jax.random.uniform(init_key, (classes, hidden + 1), minval=-1)
        params = (jnp.zeros((hidden, x.shape[not samples_last])), jnp.zeros(hidden), output[:, 1:], output[:, 0])
        if batch:
            optimizer = optax.adam(rate)
            state = optimizer.init(params)
        else:  # traingdm is a moving average that starts at the first gradient
            optimizer = optax.chain(optax.ema(momentum, debias=False), optax.scale(-rate))
            average, rest = optimizer.init(params)
            state = average._replace(ema=jax.grad(loss)(params, x, targets)), rest

        def update(carry, data):
            value, grads = jax.value_and_grad(loss)(carry[0], *data)
            updates, state = optimizer.update(grads, carry[1])
            return (optax.apply_updates(carry[0], updates), state), value

        def epoch(carry, key):
            if not batch:
                return update(carry, (x, targets))
            rows, labels = (x.T, targets.T) if samples_last else (x, targets)
            order = jax.random.permutation(key, len(rows))[: len(rows) // batch * batch].reshape(-1, batch)
            pick = (lambda i: (rows[i].T, labels[i].T)) if samples_last else (lambda i: (rows[i], labels[i]))
            return jax.lax.scan(lambda carry, i: update(carry, pick(i)), carry, order)

        if goal is None:
            (params, _), curve = jax.lax.scan(
                epoch, (params, state), jax.random.split(shuffle_key, epochs) if batch else None, epochs
            )
        else:
            going = lambda c: (c[1] > goal) & (c[2] < epochs)  # noqa: E731
            (params, _), curve, _ = jax.lax.while_loop(
                going, lambda c: (*epoch(c[0], None), c[2] + 1), ((params, state), jnp.inf, 0)
            )
        return forward(params, test).argmax(0 if samples_last else 1), loss(params, x, targets), curve

    sweep = jax.vmap(run, (0, 0, 0, None, None, None))
    if sharded:
        mesh = Mesh(np.array(jax.devices()), ("run",))
        sweep = jax.shard_map(
            sweep, mesh=mesh, in_specs=(P("run"),) * 3 + (P(),) * 3, out_specs=P("run"), check_vma=False
        )
    return jax.jit(sweep)


def prepare(images, labels, train, scaling="zscore"):
    """Scaled training rows, their targets, scaled test rows and their labels; the first `train` rows train."""
    x = images.reshape(len(images), -1).astype(np.float32)
    x = (x - x[:train].mean(0)) / (x[:train].std(0, ddof=1) + 1e-6) if scaling == "zscore" else x / 127.5 - 1
    targets = np.float32(0.1 + 0.8 * np.eye(labels.max() + 1)[labels[:train]])
    return x[:train], targets, x[train:], labels[train:]


def sweep(data, seeds, rates, momenta, hidden, epochs, style, **options):
    """The mean test accuracy."""
    *arrays, labels = data
    runs = np.array(list(itertools.product(range(seeds), rates, momenta)), np.float32).T
    classes = arrays[1].shape[1]
    arrays = [np.ascontiguousarray(array.T) for array in arrays] if style[0] else arrays
    predicted, *_ = program(hidden, classes, epochs, *style, **options)(runs[0].astype(int), *runs[1:], *arrays)
    return float((np.asarray(predicted) == labels).mean())


if __name__ == "__main__":
    import os
    from pathlib import Path

    from PIL import Image

    jax.config.update("jax_num_cpu_devices", len(os.sched_getaffinity(0)))
    folder, train, suffix, hidden, epochs, seeds, *grid = sys.argv[1:]
    paths = [Path(line) for line in Path(folder).read_text().splitlines()]
    images = np.stack([np.asarray(Image.open(f"{path}{suffix}.pgm")) for path in paths])
    labels = np.unique([path.name.split("_")[1] for path in paths], return_inverse=True)[1]
    rates, momenta = ([float(value) for value in axis.split(",")] for axis in grid)
    print(
        sweep(prepare(images, labels, int(train)), int(seeds), rates, momenta, int(hidden), int(epochs), (True, True))
    )
