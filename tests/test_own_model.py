from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxface
from jaxface import InputError

RNG = np.random.default_rng(0)
X = np.float32(RNG.normal(size=(70, 4)))
Y = np.float32(X @ [1, -2, 0, 3] + RNG.normal(size=70))


def init(key, scale=0.0):
    return scale * jax.random.normal(key, (4,))


def loss(weights, batch, ridge=0.0):
    return jnp.mean((batch[0] @ weights - batch[1]) ** 2) + ridge * weights @ weights


def test_a_regression_equals_a_numpy_loop_and_gets_a_report():
    grid = {"learning_rate": [0.01, 0.1, 50.0], "ridge": [0, 0.5]}
    metrics = {"error": lambda weights, batch: abs(batch[0] @ weights - batch[1]).mean()}
    results = jaxface.sweep_model(
        init, loss, optax.sgd, (X[:50], Y[:50]), (X[50:], Y[50:]), grid=grid, seeds=2, epochs=30, metrics=metrics
    )
    for setting in range(4):
        run, weights = results.sel(setting=setting, fold=0, seed=1), np.zeros(4)
        for _ in range(30):
            weights -= (
                run["learning_rate"].item()
                * 2
                * (X[:50].T @ (X[:50] @ weights - Y[:50]) / 50 + run["ridge"].item() * weights)
            )
        assert run["test_error"] == pytest.approx(abs(X[50:] @ weights - Y[50:]).mean(), rel=1e-4)
    jaxface.write_report(results, "out")
    assert jaxface.tables.summary(results)["diverged"].tolist() == [0, 0, 0, 0, 2, 2]
    assert {"curves", "heat-map", "by-ridge"} <= {path.stem for path in Path("out/figures").iterdir()}


def test_a_classifier_with_static_widths_dropout_and_early_stopping():
    def init(key, width):
        return 0.3 * jax.random.normal(key, (4, width)), jnp.zeros((width, 2))

    def predict(params, x):
        return jnp.tanh(x @ params[0]) @ params[1]

    def loss(params, batch, key):
        x = batch[0] * jax.random.bernoulli(key, 0.95, batch[0].shape)
        return optax.softmax_cross_entropy_with_integer_labels(predict(params, x), batch[1]).mean()

    train, validation, test = zip(np.split(X, [40, 50]), np.split(np.int32(Y > 0), [40, 50]), strict=True)
    grid = {"width": [2, 8], "learning_rate": 0.05}
    results = jaxface.sweep_model(
        init, loss, optax.adam, train, test, validation=validation, grid=grid, predict=predict, seeds=3, batch_size=16
    )
    assert results["test_accuracy"].mean() > 0.7 and (results["status"] == "validation").all()
    jaxface.write_report(results, "out")
    assert Path("out/figures/confusion.png").exists()


def test_training_rows_alone_are_enough():
    results = jaxface.sweep_model(init, loss, lambda: optax.adam(0.1), (X, Y), goal=2.0, seeds=1)
    assert results["status"].item() == "goal" and results["train_loss"].item() <= 2
    assert jaxface.write_report(results, "out").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"grid": {"rate": [0.1]}}, "no function has"),
        ({"grid": {"seed": [1]}}, "rename"),
        ({"test": (X, Y[:3])}, "same number of rows"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        jaxface.sweep_model(init, loss, optax.sgd, (X, Y), **keys)
