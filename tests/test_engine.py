import json
import os
import subprocess
import sys
from dataclasses import dataclass

import jax
import numpy as np
import pytest
from support import ROOT, blobs, make_plan, same_results, trained_batches

import jaxface
from jaxface.base.digests import digest
from jaxface.config.files import read_sweep
from jaxface.engine.jobs import Block
from jaxface.estimators.baselines import nearest_bytes
from jaxface.estimators.neighbors import Neighbors
from jaxface.interfaces.records import Hardware
from jaxface.running.study import prepare
from jaxface.training.tiling import local_hardware

FACES = blobs()
SPLIT = {"folds": 3, "select": "none"}
TWO_CORES = Hardware("cpu", "cpu", 2, 2**29)


@pytest.mark.parametrize("train", [{}, {"optimizer": "sgd", "batch_size": 8}])
def test_each_slice_of_a_sweep_equals_that_run_alone(train):
    def run(seeds, hidden, rate, momentum):
        keys = {"learning_rate": rate, "momentum": momentum, "epochs": 25, **train}
        return jaxface.run(
            {"seeds": seeds, "split": SPLIT, "model": {"hidden": hidden, "init": "uniform"}, "train": keys}, FACES
        )

    sweep = run([4, 0, 9], [3, 6], [0.1, 0.9], [0, 0.6])
    for setting, seed in ((0, 9), (3, 4), (6, 0)):
        part = sweep.sel(setting=[setting], seed=[seed])
        alone = run([seed], *(part[key].item() for key in ("model.hidden", "train.learning_rate", "train.momentum")))
        same_results(alone[["prediction", "test_mse", "train_mse", "train_curve", "test_curve"]], part, exact=False)


def test_new_numbers_cause_no_new_trace():
    def run(**train):
        jaxface.run({"seeds": 3, "split": SPLIT, "train": {"epochs": 20, **train}}, FACES)

    run(learning_rate=[0.1, 0.2])
    events = []
    jax.monitoring.register_event_duration_secs_listener(listener := lambda event, *_, **__: events.append(event))
    run(learning_rate=[0.5, 3], momentum=0.1, weight_decay=0.01, goal=0.02, epochs=50)
    assert not events
    run(learning_rate=[0.5, 3], loss="hinge")
    jax.monitoring.unregister_event_duration_listener(listener)
    assert any("trace" in event for event in events)


def test_a_diverged_run_is_marked_counted_and_never_chosen():
    train = {"optimizer": "gdm", "learning_rate": [1e4, 0.01], "epochs": 40}
    results = jaxface.run({"seeds": 2, "split": {"folds": 3}, "model": {"kind": "linear"}, "train": train}, FACES)
    unstable = results.sel(setting=0)
    assert (unstable["status"] == "diverged").all() and (unstable["prediction"] == -1).all()
    assert (unstable["test_accuracy"] == 0).all() and unstable["test_mse"].isnull().all()
    assert jaxface.tables.summary(results)["diverged"].tolist() == [6, 0]
    assert jaxface.tables.headline(results)[["chosen", "diverged"]].values.tolist() == [["1 1 1", 6]]
    assert "6 runs diverged" in jaxface.write_report(results, "out").read_text(encoding="utf-8")


def test_blocks_under_a_small_memory_budget_give_the_same_results():
    sweep = {"seeds": 7, "split": SPLIT, "train": {"learning_rate": [0.3, 1], "epochs": 20}}
    plan = make_plan(prepare(read_sweep(sweep), FACES), local_hardware(1e-4))
    blocks = [job for job in plan.jobs() if isinstance(job, Block) and job.is_reported]
    assert len(blocks) > 6
    same_results(jaxface.run(sweep, FACES), jaxface.run(sweep, FACES, memory=1e-4), exact=False)


@pytest.mark.parametrize(
    ("features", "train", "gram"),
    [(200, {}, True), (12, {}, False), (200, {"optimizer": "adam"}, False), (200, {"batch_size": 8}, True)],
)
def test_the_form_is_chosen_by_cost_where_it_is_exact(features, train, gram):
    plan = make_plan(prepare(read_sweep({"train": train}), blobs(features=features)), TWO_CORES)
    assert [batch.form for batch in trained_batches(plan)] == ["gram" if gram else "direct"]


def test_the_studys_hidden_sizes_share_a_few_programs():
    study = prepare(read_sweep("expression-hidden", {"image.crop": "none", "split.select": "none"}), "demo")
    plan = make_plan(study, TWO_CORES)
    assert len(study.settings) == 34
    assert len(trained_batches(plan)) <= 12


def test_variants_that_share_a_setting_train_it_once():
    variants = [{"name": "a", "train.momentum": [0, 0.5]}, {"name": "b", "train.momentum": 0.5}]
    results = jaxface.run({"seeds": 3, "split": SPLIT, "train": {"epochs": 20}, "variant": variants}, FACES)
    assert results["variant"].values.tolist() == ["a", "a", "b"]
    np.testing.assert_array_equal(results["seconds"][1], results["seconds"][2])


SCRIPT = """
import json, sys, jax
{}
import jaxface
from support import blobs
r = jaxface.run({{"seeds": 5, "split": {{"test_fraction": 0.3}}, "train": {{"epochs": 200, "goal": 0.05}}}}, blobs())
print(json.dumps([r.attrs["devices"], r["test_mse"].values.tolist(), r["epochs"].values.tolist()]))
"""


@pytest.mark.parametrize(
    ("before", "count"),
    [
        ('jax.config.update("jax_num_cpu_devices", 3)', 3),
        ('import os; os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"', 8),
        ('jax.config.update("jax_enable_x64", True); jax.numpy.zeros(1)', 1),
    ],
    ids=["three", "eight", "one, as JAX has started in float64"],
)
def test_runs_shard_over_the_devices_there_are(before, count):
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT.format(before)], cwd=ROOT / "tests", env=environment)
    used, errors, epochs = json.loads(output)
    here = jaxface.run({"seeds": 5, "split": {"test_fraction": 0.3}, "train": {"epochs": 200, "goal": 0.05}}, FACES)
    assert used == count
    np.testing.assert_allclose(errors, here["test_mse"], rtol=1e-4)
    np.testing.assert_array_equal(epochs, here["epochs"])


def test_the_nearest_neighbour_in_bytes_is_exact():
    from scipy.spatial.distance import cdist

    queries, train = np.split(np.random.default_rng(0).choice(np.uint8([0, 3, 128, 255]), (90, 700)), [33])
    np.testing.assert_array_equal(nearest_bytes(queries, train), cdist(queries, train).argmin(axis=1))


def test_a_model_too_large_for_memory_is_refused():
    with pytest.raises(jaxface.InputError, match="one run would take"):
        jaxface.run({"model.hidden": [[10**6, 10**6]]}, FACES)


@pytest.mark.parametrize("wrap", [lambda x: {"w": x}, lambda x: {"layers": [{"w": (x,)}]}], ids=["flat", "nested"])
@pytest.mark.parametrize("convert", [np.array, jax.numpy.array], ids=["numpy", "jax"])
def test_a_digest_tells_dicts_of_large_arrays_apart(wrap, convert):
    first = np.zeros(5000, np.float32)
    second = first.copy()
    second[2500] = 1
    assert repr(wrap(convert(first))) == repr(wrap(convert(second)))
    assert digest(wrap(convert(first))) != digest(wrap(convert(second)))
    assert digest(wrap(convert(first))) == digest(wrap(convert(first.copy())))


@dataclass(frozen=True)
class Hesitant(Neighbors):
    confidence: float = 1.0

    def predict(self, params, x, task):
        return self.confidence * super().predict(params, x, task)


def test_a_tie_in_accuracy_goes_to_the_lower_mse():
    """The classes are far apart, so every setting gets every image right. The MSE's target is 0.9."""
    sweep = {"seeds": 1, "split": {"folds": 3}, "model": {"kind": Hesitant, "confidence": [0.5, 0.9, 0.7]}}
    results = jaxface.run(sweep, blobs(signal=5))
    assert (results["inner_accuracy"] == 1).all() and (results["test_accuracy"] == 1).all()
    assert (results["inner_mse"].argmin("setting") == 1).all()
    assert jaxface.tables.headline(results)["chosen"].tolist() == ["1 1 1"]


def test_folds_side_by_side_give_the_same_results_and_pass_on_a_failure(monkeypatch):
    sweep = {"model": {"kind": "ridge", "penalty": [1, 30]}, "projection": {"kind": "pca", "dims": [3, 9]}}
    monkeypatch.setattr("jaxface.engine.local.cores", lambda: 1)
    in_turn = jaxface.run(sweep, FACES)
    monkeypatch.setattr("jaxface.engine.local.cores", lambda: 3)
    same_results(jaxface.run(sweep, FACES), in_turn, exact=False)
    with pytest.raises(jaxface.InputError, match="never negative"):
        jaxface.run({"model": {"kind": "knn", "distance": "chi2"}}, FACES)
