"""Each fast path of training against the plain computation that it stands for, on seeded random cases."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import blobs

import jaxface
from jaxface.compute import programs
from jaxface.interfaces.examples import Parts
from jaxface.networks.convolution import convolve_and_pool
from jaxface.training import gram, rewrites
from jaxface.training.objective import Rows
from jaxface.training.shuffle import argsort_by_counting

ROWS, FEATURES = 19, 24
# Ways to write a first layer, for x of (example, 4, 6): whether the weights have a row for each unit, and the product.
FIRST_LAYERS = [
    (False, lambda w, x: x.reshape(len(x), -1) @ w),
    (True, lambda w, x: x.reshape(len(x), -1) @ w.T),
    (True, lambda w, x: (w @ x.reshape(len(x), -1).T).T),
    (False, lambda w, x: jnp.einsum("nd,dh->nh", x.reshape(len(x), -1), w)),
    (True, lambda w, x: jax.vmap(lambda row: w @ row.ravel())(x)),
    (False, lambda w, x: jax.jit(jnp.dot)(jnp.asarray(x, jnp.float32).reshape(-1, FEATURES), w)),
]
# Further terms of a loss, with which W no longer stays at W₀ + A·X.
SPOILERS = {
    "a penalty": lambda first, w, x: jnp.square(w).sum(),
    "a skip connection": lambda first, w, x: x.mean(),
    "tied weights": lambda first, w, x: first(w, x[::-1]).mean(),
    "a second product": lambda first, w, x: jnp.sin(first(w, x)).mean(),
}
# Changes to the operands, which have the same effect.
DETOURS = {
    "dropout on the input": lambda w, x: (w, x * jax.random.bernoulli(jax.random.key(0), 0.5, x.shape)),
    "a squashed input": lambda w, x: (w, jnp.tanh(x)),
    "transposed images": lambda w, x: (w, x.mT),
    "shuffled rows": lambda w, x: (w, jnp.roll(x, 1, axis=0)),
    "scaled weights": lambda w, x: (3 * w, x),
    "reshaped weights": lambda w, x: (w.reshape(w.shape[::-1]).T, x),
    "rounded weights": lambda w, x: (w.astype(jnp.bfloat16).astype(jnp.float32), x),
    "frozen weights": lambda w, x: (lax.stop_gradient(w), x),
}


def random_network(seed, spoiler=None, detour=None):
    """Parameters, a batch and a loss, with a random first layer, depth, widths, activations and residual links."""
    rng = np.random.default_rng(seed)
    units_first, first = FIRST_LAYERS[seed % len(FIRST_LAYERS)]
    widths = rng.choice([1, 3, 5, 18], rng.integers(1, 4))
    activations = rng.choice([jnp.tanh, jax.nn.relu, jax.nn.gelu, jax.nn.sigmoid, jax.nn.softmax], len(widths))

    def normal(*shape):
        return np.float32(rng.normal(size=shape) / 3)

    params = {
        "first": normal(widths[0], FEATURES) if units_first else normal(FEATURES, widths[0]),
        "later": [(normal(a, b), normal(1, b)) for a, b in zip(widths, [*widths[1:], 2], strict=True)],
    }

    def loss(params, batch):
        x, y = batch
        h = first(*(detour or (lambda *same: same))(params["first"], x))
        for activation, (weights, bias) in zip(activations, params["later"], strict=True):
            after = activation(h) @ weights + bias
            h = after + h if after.shape == h.shape else after
        return jnp.square(h - y).mean() + (spoiler(first, params["first"], x) if spoiler else 0)

    return params, (normal(ROWS, 4, 6), normal(ROWS, 2)), loss


def first_layer(params, batch, loss):
    return gram.find_first_layer(programs.trace(loss, params, batch)[0], len(jax.tree.leaves(params)), 2)


def assert_trees_close(found, expected, atol=2e-5):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=2e-4, atol=atol), found, expected)


@pytest.mark.parametrize("seed", range(12))
def test_the_gram_form_of_a_random_network_equals_the_direct_form(seed):
    """Five updates with momentum and weight decay: on all rows for the first six seeds, and then on mini-batches."""
    params, batch, loss = random_network(seed)
    form = gram.GramForm(first_layer(params, batch, loss), (4, 6), starts_at_zero=False)
    optimizer = jaxface.gdm(0.3, 0.5, 0.01)
    picks = np.random.default_rng(seed).random((5, ROWS)).argsort(axis=1)[:, :7]

    def train(params, loss_on):
        def update(carry, pick):
            params, state = carry
            value, grads = jax.value_and_grad(loss_on)(params, pick if seed >= 6 else None)
            updates, state = optimizer.update(grads, state, params)
            return (jax.tree.map(jnp.add, params, updates), state), value

        (params, _), values = lax.scan(update, (params, optimizer.init(params)), picks)
        return params, values

    @jax.jit
    def both(params, batch):
        data = form.place(Parts(Rows(batch, ROWS)))
        entered, initial = form.enter(params, data)
        rows = data.train._replace(initial=initial.train)
        trained, values = train(entered, lambda p, i: form.call(loss, p, rows if i is None else form.take(rows, i)))
        direct = train(params, lambda p, i: loss(p, batch if i is None else [array[i] for array in batch]))
        return (form.leave(trained, params, batch), values), direct

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jaxface.compute.devices.jit", lambda function: function)  # its options are for whole programs
        assert_trees_close(*both(params, batch))


@pytest.mark.parametrize("name", [*SPOILERS, *DETOURS])
def test_the_gram_form_declines_wherever_it_would_not_be_exact(name):
    for seed in range(len(FIRST_LAYERS)):
        assert first_layer(*random_network(seed, SPOILERS.get(name), DETOURS.get(name))) is None


@pytest.mark.parametrize("seed", range(6))
def test_a_rewritten_network_has_the_same_loss_and_gradients(seed):
    params, batch, loss = random_network(seed)
    assert rewrites.would_change(programs.trace(loss, params, batch)[0])
    found, expected = (jax.jit(jax.value_and_grad(f))(params, batch) for f in (rewrites.rewritten(loss), loss))
    assert_trees_close(found, expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_rewritten_convolution_equals_xla_s(seed):
    rng = np.random.default_rng(seed)
    layouts = [("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW"), ("CWHN", "WOIH", "HCNW")][seed % 3]
    sizes = dict(N=2, C=3, H=9, W=8), dict(I=3, O=4, H=rng.integers(1, 4), W=rng.integers(1, 4))  # noqa: C408
    x, kernel = (
        np.float32(rng.normal(size=[size[a] for a in axes])) for size, axes in zip(sizes, layouts, strict=False)
    )
    strides, dilation = rng.integers(1, 3, (2, 2)).tolist()
    padding = rng.integers(-1, 3, (2, 2)).tolist()

    def loss(x, kernel):
        responses = lax.conv_general_dilated(x, kernel, strides, padding, None, dilation, layouts)
        return jnp.sin(responses + jnp.arange(responses.size).reshape(responses.shape)).sum()

    assert "conv_general" not in str(jax.make_jaxpr(rewrites.rewritten(loss))(x, kernel))
    found, expected = (jax.jit(jax.value_and_grad(f, (0, 1)))(x, kernel) for f in (rewrites.rewritten(loss), loss))
    assert_trees_close(found, expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(2, 6, 4, 1), (2, 5, 7, 3), (3, 4, 6, 5), (2, 7, 3, 4), (2, 1, 1, 4)], ids=str)
def test_convolving_and_pooling_at_once_equals_xla_s_two_steps(shape):
    rng = np.random.default_rng(0)
    maps, kernel = np.float32(rng.normal(size=shape)), np.float32(rng.normal(size=(9, shape[3], 6)))

    def two_steps(kernel, maps):
        layouts = "NHWC", "HWIO", "NHWC"
        responses = lax.conv_general_dilated(maps, kernel.reshape(3, 3, -1, 6), (1, 1), "SAME", None, None, layouts)
        return lax.reduce_window(responses, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "SAME")

    def with_gradients(function):
        pooled, pull_back = jax.vjp(function, kernel, maps)
        return pooled, pull_back(jnp.cos(jnp.arange(pooled.size, dtype=jnp.float32)).reshape(pooled.shape))

    assert_trees_close(*(jax.jit(with_gradients, static_argnums=0)(f) for f in (convolve_and_pool, two_steps)), 1e-4)


@pytest.mark.parametrize("length", [1, 16, 53])
def test_counting_sorts_stably(length):
    values = np.random.default_rng(length).choice(np.uint32([0, 5, 6, 2**31 - 1, 2**31]), length)
    np.testing.assert_array_equal(jax.jit(argsort_by_counting)(values), np.argsort(values, kind="stable"))


@pytest.mark.parametrize("batch_size", [10, "full"])
def test_a_convolutional_network_in_chunks_equals_it_whole(batch_size, monkeypatch):
    def init(key, shape, outputs):
        return jax.random.normal(key, (outputs, 1, 3, 3)) / 3

    def apply(kernel, x):
        return jnp.tanh(lax.conv(x.reshape(-1, 1, 6, 10), kernel, (1, 1), "VALID")).mean(axis=(2, 3))

    sweep = {"seeds": 2, "split.test_subjects": ["p1"], "model.kind": jaxface.Network(init, apply)}
    sweep["train"] = {"epochs": 3, "batch_size": batch_size, "optimizer": "sgd"}
    monkeypatch.setattr("jaxface.estimators.supervised.MAPS_AT_ONCE", 16)
    scores = []
    for chunk in (4, None):
        monkeypatch.setattr("jaxface.estimators.descent.chunk_for", lambda *_, chunk=chunk: chunk)
        scores.append(jaxface.run(sweep, blobs())["ensemble_scores"].values)
    np.testing.assert_allclose(*scores, atol=1e-6)
