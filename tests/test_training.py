"""Whole runs against the NumPy loop in `oracle`, and the optimisers against published vectors."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import oracle
import pytest
from scipy import ndimage
from support import blobs

import jaxface
from jaxface.networks import convnet, mlp
from jaxface.training import loop, optimizers

FACES = blobs()
HOLD_OUT = {"test_subjects": ["p1", "p2"], "select": "none"}


def initial_layers(key, model, x):
    input_range = np.float32([x.min(axis=0), x.max(axis=0)])
    if model["kind"] == "linear":
        return mlp.linear.init(key, (60,), 3, model["init"], input_range)
    return mlp.init(key, (60,), 3, model["hidden"], model["init"], model["activation"], input_range)


def check_against_numpy(model, train, split=HOLD_OUT, seeds=(3, 11)):
    results = jaxface.run({"seeds": seeds, "split": split, "model": model, "train": train}, FACES)
    role, labels, x = results["role"].values[0], results["label"].values, np.float64(FACES.store)
    x = (x - x[role == "train"].mean(0)) / x[role == "train"].std(0, ddof=1)
    parts = {part: (x[role == part], labels[role == part]) for part in set(role)}
    for number, text in enumerate(results["resolved"].values):
        setting = json.loads(text)
        keys = setting["train"]
        full = keys["batch_size"] == "full"
        activation = setting["model"].get("activation", "logistic")
        is_random = setting["model"]["init"] != "zeros" or not full
        for seed in seeds if is_random else seeds[:1]:
            init_key, epoch_key = loop.keys(seed)
            layers = initial_layers(init_key, setting["model"], parts["train"][0])
            initial = [np.float64(array) for layer in layers for array in layer]

            def orders(epoch, key=epoch_key):
                draws = jax.random.bits(jax.random.split(jax.random.fold_in(key, epoch))[0], parts["train"][1].shape)
                return np.argsort(np.asarray(draws) >> 1, kind="stable")

            theta, status, epochs, history = oracle.train(
                initial, parts["train"], parts.get("validation"), activation, None if full else orders, **keys
            )
            run = results.sel(setting=number, fold=0, seed=seed)
            assert (run["status"].item(), run["epochs"].item()) == (status, epochs)
            given = oracle.forward(theta, parts["test"][0], activation)[1].argmax(1)
            np.testing.assert_array_equal(run["prediction"][role == "test"], given)
            if keys["loss"] == "mse":
                for part in ("train", "test"):
                    expected = oracle.loss_and_gradient(theta, *parts[part], activation, "mse")[0]
                    assert run[f"{part}_mse"].item() == pytest.approx(expected, rel=2e-3)
            if full:
                np.testing.assert_allclose(
                    run["train_curve"], np.take(history, run["epoch"], mode="clip"), rtol=2e-3, atol=1e-6
                )
    return results


@pytest.mark.parametrize("init", ["zero-hidden", "uniform"])
def test_gram_equals_direct_equals_numpy(init):
    train = {"form": ["gram", "direct"], "epochs": 150, "learning_rate": [0.3, 2], "weight_decay": [0, 0.01]}
    results = check_against_numpy({"init": init}, train)
    assert results["form"].values.tolist() == ["gram"] * 4 + ["direct"] * 4
    np.testing.assert_allclose(results["test_mse"][:4], results["test_mse"][4:], atol=1e-5)


@pytest.mark.parametrize(
    ("model", "train"),
    [
        ({"init": "nguyen-widrow"}, {"optimizer": "gdx", "learning_rate": [0.5, 300], "weight_decay": [0, 1e-3]}),
        ({"init": "glorot"}, {"optimizer": "rprop", "epochs": 8}),
        ({"activation": "tanh"}, {"optimizer": "sgd", "nesterov": True, "schedule": "cosine", "momentum": [0, 0.8]}),
        ({"hidden": [[7, 4]], "activation": "relu"}, {"loss": "cross-entropy", "schedule": "linear"}),
        ({"hidden": 20, "init": "glorot"}, {"optimizer": "adam", "weight_decay": [0, 0.5], "loss": "hinge"}),
        ({"kind": "linear"}, {"optimizer": "gdm", "schedule": "exponential", "learning_rate": 0.05}),
        ({"kind": "linear"}, {"optimizer": "sgd", "loss": "perceptron", "batch_size": 1, "epochs": 2}),
        ({}, {"optimizer": "sgd", "batch_size": 10, "epochs": [3, 9], "goal": [0, 0.1], "schedule": "linear"}),
        ({"init": "zeros"}, {}),
        ({"init": "uniform"}, {"optimizer": "gdx", "batch_size": 10, "epochs": 6, "form": "gram"}),
    ],
    ids=lambda keys: "-".join(map(str, keys.values())),
)
def test_each_optimiser_loss_and_activation(model, train):
    check_against_numpy(model, {"epochs": 30} | train)


@pytest.mark.parametrize("form", ["gram", "direct"])
def test_every_stopping_rule_within_one_batch(form):
    train = {"learning_rate": 8, "epochs": [10, 300], "goal": [0, 0.03], "min_grad": [0, 0.02], "form": form}
    train |= {"early_stopping": [True, False], "max_fail": 2}
    results = check_against_numpy({"init": "uniform"}, train, HOLD_OUT | {"validation": 0.3})
    assert set(results["status"].values.ravel()) == {"epochs", "goal", "min_grad", "validation"}


def test_padded_widths_and_regrouped_runs_equal_numpy():
    train = {"learning_rate": [0.5, 1, 3], "epochs": 500, "goal": 0.01}
    results = check_against_numpy(
        {"hidden": [1, 3, 16], "init": ["nguyen-widrow", "glorot"]}, train, seeds=tuple(range(5))
    )
    assert len(np.unique(results["epochs"])) > 10


@pytest.mark.parametrize(
    ("optimizer", "gradients", "updates"),
    [
        (optimizers.gdm(0.9, 0.6, 0), [1, 2, -1, 0.5], [-0.9, -1.26, -0.396, -0.4176]),
        (optimizers.rprop(0), [1, 1, 1, -1, -1], [-0.084, -0.1008, -0.12096, 0.06048, 0.072576]),
    ],
)
def test_matlab_vectors(optimizer, gradients, updates):
    state = optimizer.init(jnp.zeros(()))
    for gradient, expected in zip(gradients, updates, strict=True):
        update, state = optimizer.update(jnp.float32(gradient), state, jnp.zeros(()))
        assert update == pytest.approx(expected, rel=1e-5)


def test_initialisations():
    def layers(init):
        return mlp.init(jax.random.key(0), (40,), 30, hidden=50, init=init)

    (first, last), (hidden, _), (glorot, _) = layers("zero-hidden"), layers("nguyen-widrow"), layers("glorot")
    assert not first.weights.any() and not first.bias.any()
    assert -1 <= last.weights.min() < -0.98 and 0.98 < last.weights.max() <= 1 and last.bias.all()
    length = 2.8 * 50 ** (1 / 40)
    np.testing.assert_allclose(np.linalg.norm(hidden.weights, axis=1), length, rtol=1e-5)
    np.testing.assert_allclose(hidden.bias, length * np.linspace(-1, 1, 50) * np.sign(hidden.weights[:, 0]), atol=1e-5)
    assert abs(glorot.weights).max() == pytest.approx(np.sqrt(6 / 90), rel=0.01)


@pytest.mark.parametrize(("activation", "active_range"), [("logistic", 4), ("tanh", 2)])
def test_nguyen_widrow_spreads_the_units_over_the_inputs_range(activation, active_range):
    def first_layer(hidden, input_range):
        return mlp.init(jax.random.key(1), (2,), 3, hidden, "nguyen-widrow", activation, input_range)[0]

    low, high = np.float32([[0, -5], [255, 20]])
    on_unit_range, scaled = first_layer(9, None), first_layer(9, np.stack([low, high]))
    np.testing.assert_allclose(np.linalg.norm(on_unit_range.weights, axis=1), 0.7 * active_range * 3, rtol=1e-5)
    points = np.random.default_rng(0).uniform(-1, 1, (2, 20)).astype(np.float32)
    stretched = ((high - low)[:, None] * points + (high + low)[:, None]) / 2
    np.testing.assert_allclose(scaled(stretched), on_unit_range(points), atol=1e-4)
    assert first_layer(1, None).bias == 0  # a single unit is centred on the inputs


def test_full_rank_pca_changes_nothing_from_zero_hidden():
    sweep = {
        "seeds": 2,
        "split": HOLD_OUT,
        "projection": {"kind": ["none", "pca"], "dims": 500},
        "train": {"epochs": 80},
    }
    results = jaxface.run(sweep, FACES)
    np.testing.assert_allclose(*results["test_mse"], atol=1e-5)
    assert results["dims_used"][1, 0] == (results["role"] == "train").sum() - 1


def test_a_convolution_equals_xla_s():
    conv, last = layers = convnet.init(jax.random.key(1), (5, 7, 2), 3, channels=4, head="max")
    x = np.random.default_rng(0).normal(size=(130, 5, 7, 2)).astype(np.float32)
    x = (x - x.mean((1, 2, 3), keepdims=True)) / x.std((1, 2, 3), keepdims=True)
    maps = jax.lax.conv_general_dilated(
        x,
        conv.weights.T.reshape(3, 3, 2, 4),
        (1, 1),
        "SAME",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision="highest",
    )
    expected = np.tanh(maps).max((1, 2)) @ np.asarray(last.weights).T
    with jax.default_matmul_precision("highest"):
        np.testing.assert_allclose(convnet.apply(layers, x, head="max", activation="tanh"), expected, atol=1e-4)


def test_pooling_takes_the_maximum_of_each_square_and_of_an_odd_edge():
    conv, last = layers = convnet.init(jax.random.key(1), (5, 7), 3, channels=4)
    x = np.random.default_rng(0).normal(size=(6, 5, 7)).astype(np.float32)
    x = (x - x.mean((1, 2), keepdims=True)) / x.std((1, 2), keepdims=True)
    kernels = np.asarray(conv.weights).reshape(4, 3, 3)
    pooled = np.zeros((6, 3, 4, 4))
    for example, row, column, channel in np.ndindex(pooled.shape):
        responses = ndimage.correlate(x[example], kernels[channel], mode="constant")
        pooled[example, row, column, channel] = responses[2 * row : 2 * row + 2, 2 * column : 2 * column + 2].max()
    expected = np.tanh(pooled).reshape(6, -1) @ np.asarray(last.weights).T
    with jax.default_matmul_precision("highest"):
        np.testing.assert_allclose(convnet.apply(layers, x, activation="tanh"), expected, atol=1e-4)
