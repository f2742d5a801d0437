"""Equinox, Linen and NNX modules give what their own libraries give in a loop written by hand."""

from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxface
from jaxface import InputError, Network
from jaxface.training import stages

eqx = pytest.importorskip("equinox")
linen = pytest.importorskip("flax.linen")
try:
    from flax import nnx
except ImportError:
    nnx = None
needs_nnx = pytest.mark.skipif(nnx is None, reason="this Flax's NNX cannot be imported with this JAX")

FEATURES, WIDTH, CLASSES, EPOCHS, SEED, DROPOUT = 40, 6, 3, 3, 7, 0.25
RNG = np.random.default_rng(0)
PEOPLE = np.repeat(np.arange(4), [9, 6, 7, 5])
Y = np.arange(len(PEOPLE)) % 4 % CLASSES
X = np.float32(RNG.normal(size=(len(Y), FEATURES)) + RNG.normal(size=(CLASSES, FEATURES))[Y] + 0.5)
FACES = jaxface.load({"features": X, "label": Y, "subject": PEOPLE})
OPTIMIZER = optax.sgd(0.1, momentum=0.5)


@pytest.fixture(autouse=True)
def broadcasting_as_the_libraries_expect():
    with jax.numpy_rank_promotion("allow"):
        yield


class EquinoxNet(eqx.Module):
    layers: eqx.nn.Sequential

    def __init__(self, key, shape, outputs, dropout=0.0):
        first_key, last_key = jax.random.split(key)
        first = eqx.nn.Linear(shape[0], WIDTH, key=first_key)
        norm = eqx.nn.BatchNorm(WIDTH, axis_name="rows", momentum=0.5, mode="batch")
        last = eqx.nn.Linear(WIDTH, outputs, key=last_key)
        self.layers = eqx.nn.Sequential([first, norm, eqx.nn.Lambda(jnp.tanh), eqx.nn.Dropout(dropout), last])

    def __call__(self, x, state, key):
        return self.layers(x, state, key=key)


class LinenNet(linen.Module):
    outputs: int
    dropout: float = 0.0

    @linen.compact
    def __call__(self, x, train):
        x = linen.BatchNorm(use_running_average=not train, momentum=0.5)(linen.Dense(WIDTH)(x))
        return linen.Dense(self.outputs)(linen.Dropout(self.dropout, deterministic=not train)(jnp.tanh(x)))


class NnxNet(nnx.Module if nnx else object):
    def __init__(self, rngs, shape, outputs, dropout=0.0):
        self.first = nnx.Linear(shape[0], WIDTH, rngs=rngs)
        self.norm = nnx.BatchNorm(WIDTH, momentum=0.5, rngs=rngs)
        self.drop = nnx.Dropout(dropout, rngs=rngs)
        self.last = nnx.Linear(WIDTH, outputs, rngs=rngs)

    def __call__(self, x):
        return self.last(self.drop(jnp.tanh(self.norm(self.first(x)))))


def equinox_by_hand(key):
    module, state = eqx.nn.make_with_state(EquinoxNet)(key, (FEATURES,), CLASSES, DROPOUT)
    params, static = eqx.partition(module, eqx.is_inexact_array)

    def forward(params, state, x, key, training):
        module = eqx.nn.inference_mode(eqx.combine(params, static), not training)
        return jax.vmap(module, (0, None, 0), (0, None), axis_name="rows")(x, state, jax.random.split(key, len(x)))

    return params, state, forward


def linen_by_hand(key):
    module = LinenNet(CLASSES, DROPOUT)
    variables = jax.jit(lambda key: module.init(key, X[:1], train=False))(key)

    def forward(params, state, x, key, training):
        return module.apply({"params": params, **state}, x, training, rngs={"dropout": key}, mutable=["batch_stats"])

    return variables["params"], {"batch_stats": variables["batch_stats"]}, forward


def nnx_by_hand(key):
    graph, params, state = nnx.split(NnxNet(nnx.Rngs(key), (FEATURES,), CLASSES, DROPOUT), nnx.Param, ...)

    def forward(params, state, x, key, training):
        module = nnx.merge(graph, params, state, copy=True)
        if not training:
            module.eval()
        return module(x), nnx.split(module, nnx.Param, ...)[2]

    return params, state, forward


def updates(train_key, rows, batch_size):
    """Each update's rows and key, as docs/python.md derives them. The last, smaller batch is dropped."""
    for epoch in range(EPOCHS):
        epoch_key = jax.random.fold_in(train_key, epoch)
        if batch_size == "full":
            yield rows, epoch_key
            continue
        shuffle_key, loss_key = jax.random.split(epoch_key)
        order = rows[np.argsort(np.asarray(jax.random.bits(shuffle_key, rows.shape, jnp.uint32)) >> 1)]
        for number in range(len(rows) // batch_size):
            yield order[number * batch_size :][:batch_size], jax.random.fold_in(loss_key, number)


def train_by_hand(by_hand, rows, batch_size):
    """The trained model's probabilities for all the data, in testing mode."""
    init_key, train_key = jax.random.split(jax.random.key(SEED))
    params, state, forward = by_hand(init_key)

    def loss(params, state, x, y, key):
        outputs, state = forward(params, state, x, key, True)
        return optax.softmax_cross_entropy_with_integer_labels(outputs, y).mean(), state

    @jax.jit
    def step(params, state, optimizer_state, x, y, key):
        grads, state = jax.grad(loss, has_aux=True)(params, state, x, y, key)
        steps, optimizer_state = OPTIMIZER.update(grads, optimizer_state)
        return optax.apply_updates(params, steps), state, optimizer_state

    carry = params, state, OPTIMIZER.init(params)
    for batch, key in updates(train_key, rows, batch_size):
        carry = step(*carry, X[batch], Y[batch], key)
    return np.asarray(jax.jit(lambda: jax.nn.softmax(forward(*carry[:2], X, train_key, False)[0]))())


def mse(scores, rows):
    return np.square(scores - np.where(Y[:, None] == np.arange(CLASSES), 0.9, 0.1))[rows].mean()


def sweep(network, **keys):
    train = {"optimizer": "sgd", "learning_rate": 0.1, "momentum": 0.5, "epochs": EPOCHS}
    base = {"seeds": [SEED], "features.scaling": "none", "model.kind": network}
    return base | {f"train.{name}": value for name, value in train.items()} | keys


def equinox_outputs(kept):
    module, state = jax.tree.map(lambda leaf: leaf[0] if eqx.is_array(leaf) else leaf, kept)
    return jax.vmap(lambda x: module(x, state, None)[0])(X)


def linen_outputs(kept):
    return LinenNet(CLASSES).apply(jax.tree.map(lambda leaf: leaf[0], kept), X, train=False)


def nnx_outputs(kept):
    graph, state = nnx.split(kept)
    return nnx.merge(graph, jax.tree.map(lambda leaf: leaf[0], state))(X)


LIBRARIES = {
    "equinox": (Network.from_equinox(EquinoxNet), equinox_by_hand, equinox_outputs),
    "linen": (Network.from_flax(LinenNet), linen_by_hand, linen_outputs),
    "nnx": (Network.from_flax(NnxNet), nnx_by_hand, nnx_outputs),
}


@pytest.mark.parametrize("batch_size", ["full", 8])
@pytest.mark.parametrize("library", ["equinox", "linen", pytest.param("nnx", marks=needs_nnx)])
def test_dropout_and_batch_statistics_equal_a_loop_by_hand(library, batch_size):
    network, by_hand, outputs_of = LIBRARIES[library]
    keys = {"model.dropout": DROPOUT, "train.batch_size": batch_size, "split.test_fraction": 0.25}
    results = jaxface.run(sweep(network, **keys), FACES, keep_params=True)
    role = results["role"].sel(fold=0).values
    assert (role == "train").sum() % 8, "the rows must not fill their batches, or nothing would be padded"

    expected = train_by_hand(by_hand, np.flatnonzero(role == "train"), batch_size)
    assert results["test_mse"].item() == pytest.approx(mse(expected, role == "test"), rel=1e-4)
    kept = jaxface.get_params(results)
    np.testing.assert_allclose(jax.jit(lambda: jax.nn.softmax(outputs_of(kept)))(), expected, atol=1e-5)


def equinox_mlp(key, shape, outputs, width=WIDTH):
    return eqx.nn.MLP(shape[0], outputs, width, depth=1, key=key)


def linen_mlp(outputs, width=WIDTH):
    return linen.Sequential([linen.Dense(width), linen.relu, linen.Dense(outputs)])


def nnx_mlp(key, shape, outputs, width=WIDTH):
    rngs = nnx.Rngs(key)
    return nnx.Sequential(nnx.Linear(shape[0], width, rngs=rngs), nnx.relu, nnx.Linear(width, outputs, rngs=rngs))


@pytest.mark.parametrize(
    "network",
    [
        Network.from_equinox(equinox_mlp),
        Network.from_flax(linen_mlp),
        pytest.param(Network.from_flax(nnx_mlp), marks=needs_nnx),
    ],
    ids=lambda network: network.title,
)
def test_a_plain_mlp_takes_the_gram_form_and_one_program_for_all_folds(network):
    assert list(network.keys) == ["width"]
    keys = {"split.folds": 4, "split.select": "none", "train.epochs": [EPOCHS, 60]}
    with mock.patch.object(stages, "_compile", wraps=stages._compile) as compiled:
        results = jaxface.run(sweep(network, **keys), FACES)
    assert (results["form"] == "gram").all()
    assert compiled.call_count == 1

    def directly(key):
        sizes = {"shape": (FEATURES,), "outputs": CLASSES}
        return *network.init(key, **sizes), lambda *arguments: network.apply(*arguments, **sizes)

    role = results["role"].sel(fold=3).values
    expected = mse(train_by_hand(directly, np.flatnonzero(role == "train"), "full"), role == "test")
    assert results["test_mse"].sel(setting=0, fold=3).item() == pytest.approx(expected, rel=1e-4)


def test_a_linen_module_takes_its_mode_in_fields_and_in_the_modules_that_it_holds():
    class Scaled(linen.Module):
        training: bool

        def __call__(self, x):
            return x * (2 if self.training else 3)

    def make():
        return linen.Sequential([Scaled(training=True), linen.Dropout(0.5)])

    network = Network.from_flax(make)
    given = {"key": jax.random.key(0), "shape": (50,), "outputs": 50}
    params, state = network.init(**given)
    for training, values in ((True, {0, 4}), (False, {3})):
        outputs, _ = network.apply(params, state, jnp.ones((1, 50)), training=training, **given)
        assert set(np.unique(outputs)) == values


@needs_nnx
def test_a_module_with_streams_of_keys_is_exported_and_predicts_what_was_kept():
    network, by_hand, _ = LIBRARIES["nnx"]
    results = jaxface.run(sweep(network, **{"model.dropout": DROPOUT, "split.test_fraction": 0.25}), FACES)
    jaxface.export(results, "model.npz", data=FACES)
    scores = jaxface.load_model("model.npz", network).predict(X).filter(like="score_")
    np.testing.assert_allclose(scores, train_by_hand(by_hand, np.arange(len(X)), "full"), atol=1e-5)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda: Network.from_equinox(eqx.nn.Identity()), "needs a function"),
        (lambda: Network.from_flax(linen.Dense(3)), "needs a function"),
        (lambda: Network.from_equinox(linen_mlp), "return an Equinox module"),
        (lambda: Network.from_flax(equinox_mlp), "return a Linen or NNX module"),
        (lambda: Network.from_flax(lambda: linen.Dense(2)), r"<lambda> returned shape \(\d+, 2\)"),
    ],
)
def test_mistakes_are_named(network, message):
    with pytest.raises(InputError, match=message):
        jaxface.run(sweep(network(), **{"split.folds": 2}), FACES)
