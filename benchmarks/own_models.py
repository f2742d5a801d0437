"""Users' own networks through `jaxface.run`, warm, against the same functions under `vmap` and `shard_map`."""

from functools import partial

import by_hand
import equinox as eqx
import jax
import jax.numpy as jnp
from common import cmu_split, main, row, table
from flax import linen
from training import HEADINGS, against_jax, arrays

import jaxface

HIDDEN = 8


def plain():
    def init(key, shape, outputs):
        first_key, second_key = jax.random.split(key)
        return {
            "w1": jax.random.normal(first_key, (shape[0], HIDDEN)) / shape[0] ** 0.5,
            "b1": jnp.zeros(HIDDEN),
            "w2": jax.random.normal(second_key, (HIDDEN, outputs)) / HIDDEN**0.5,
            "b2": jnp.zeros(outputs),
        }

    def apply(params, x):
        return jnp.tanh(x @ params["w1"] + params["b1"]) @ params["w2"] + params["b2"]

    return jaxface.Network(init, apply), lambda key, features, classes: init(key, (features,), classes), apply


def equinox():
    def make(key, shape, outputs):
        return eqx.nn.MLP(shape[0], outputs, HIDDEN, 1, jnp.tanh, key=key)

    def init(key, features, classes):
        return eqx.filter(make(key, (features,), classes), eqx.is_array)

    skeleton = eqx.filter(make(jax.random.key(0), (1,), 1), eqx.is_array, inverse=True)

    def apply(params, x):
        functions = {"activation": skeleton.activation, "final_activation": skeleton.final_activation}
        module = eqx.tree_at(
            lambda module: [getattr(module, name) for name in functions],
            params,
            list(functions.values()),
            is_leaf=lambda leaf: leaf is None,
        )
        return jax.vmap(module)(x)

    return jaxface.Network.from_equinox(make), init, apply


def flax():
    def make(outputs):
        return linen.Sequential([linen.Dense(HIDDEN), jnp.tanh, linen.Dense(outputs)])

    def init(key, features, classes):
        return make(classes).init(key, jnp.zeros((1, features)))

    return jaxface.Network.from_flax(make), init, make(4).apply


def compare(library, size, optimizer, rate, epochs, batch=None):
    faces, split = cmu_split(408, 200)
    network, init, apply = library()
    model = by_hand.Model(init, apply, by_hand.cross_entropy)
    train = {"optimizer": optimizer, "learning_rate": rate, "epochs": epochs, "batch_size": batch or "full"}
    if optimizer == "sgd":
        train["momentum"] = 0.9
    image = {"height": size[0], "width": size[1]}
    sweep = {"data.label": "pose", "image": image, "split": split, "model.kind": network, "train": train}
    images, labels = arrays(faces, "pose", size)

    def theirs(style):
        data = by_hand.prepare(images, labels, 408)
        return by_hand.sweep(data, model, optimizer, 20, [rate], [0.9], epochs, style, batch=batch)

    batches = f", batches of {batch}" if batch else ""
    title = f"{library.__name__}, 408 × {size[0] * size[1]:,}, {epochs} epochs of {optimizer}{batches}"
    row(title, *against_jax(partial(jaxface.run, sweep, faces), theirs, by_hand.OWN_STYLES))


def full_batches():
    table("20 seeds", *HEADINGS)
    for size in (30, 32), (60, 64):
        for library in plain, equinox, flax:
            compare(library, size, "sgd", 0.01, 1500)


def mini_batches():
    table("20 seeds", *HEADINGS)
    for size in (30, 32), (60, 64):
        compare(plain, size, "sgd", 0.003, 100, batch=32)


def adam():
    table("20 seeds", *HEADINGS)
    compare(plain, (30, 32), "adam", 0.001, 1500)
    compare(plain, (30, 32), "adam", 0.001, 100, batch=32)


if __name__ == "__main__":
    from jaxface.compute import devices

    devices.mesh()
    main(full_batches, mini_batches, adam)
