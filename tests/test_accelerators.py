"""The plan for accelerators, carried out on CPU devices and lowered for CUDA and TPU."""

import re
import threading

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from support import SMALL, blobs, make_plan, same_results

import jaxface
from jaxface import InputError
from jaxface.compute import devices, programs
from jaxface.config.files import read_sweep
from jaxface.engine.jobs import Block
from jaxface.interfaces.records import Hardware
from jaxface.running.study import prepare
from jaxface.training import stages

FACES = blobs()
GPU = Hardware("gpu", "a stand-in", 2, 2**32)


def as_on_a_gpu(monkeypatch, hardware=GPU):
    monkeypatch.setattr("jaxface.running.runner.local_hardware", lambda memory: hardware)


@pytest.mark.parametrize(
    "keys",
    [
        {"train": {"learning_rate": [0.5, 4], "epochs": [7, 45], "goal": 0.02}, "split.validation": 0.3},
        {"train": {"optimizer": "adam", "batch_size": 5, "epochs": 4, "schedule": "cosine"}, "model.init": "glorot"},
    ],
    ids=["nested, Gram, stopping", "mini-batches"],
)
def test_stacked_folds_give_the_results_of_one_after_another(keys, monkeypatch):
    sweep = {"seeds": 3, "split.folds": 3, **keys}
    faces = FACES.take(np.arange(11, len(FACES)))  # folds of unequal size
    expected = jaxface.run(sweep, faces, keep_params=True)
    as_on_a_gpu(monkeypatch)
    found = jaxface.run(sweep, faces, keep_params=True)
    names = [name for name in expected.data_vars if name not in ("seconds", "params")]
    same_results(found[names], expected[names], exact=False)
    for pair in zip(
        *(jax.tree.leaves(jaxface.get_params(r, setting=0, fold=2)) for r in (found, expected)), strict=True
    ):
        np.testing.assert_allclose(*pair, atol=1e-4)


def test_a_users_loss_on_folds_of_unequal_size(monkeypatch):
    x = np.random.default_rng(0).normal(size=(20, 3))

    def losses():
        return jaxface.sweep_model(
            lambda key: jax.random.normal(key, (3,)),
            lambda weights, batch: jnp.mean((batch[0] @ weights - batch[1]) ** 2),
            optax.adam,
            (x, x.sum(axis=1)),
            grid={"learning_rate": [0.1]},
            split={"folds": 3},
            epochs=20,
        )["test_loss"]

    expected = losses()
    as_on_a_gpu(monkeypatch)
    np.testing.assert_allclose(losses(), expected, rtol=1e-4)


def test_a_group_is_one_job_and_memory_splits_it():
    study = prepare(read_sweep({"train.learning_rate": [0.1, 0.3, 0.9], "train.epochs": 50}), FACES)

    def stacks(hardware):
        jobs = make_plan(study, hardware).jobs()
        return [(len(job.folds), len(job.which)) for job in jobs if isinstance(job, Block) and job.batch.form]

    assert stacks(GPU) == [(5, 60), (10, 60)]
    small = stacks(GPU._replace(memory=4e5))
    assert 1 < max(folds for folds, _ in small) < 5
    assert sum(folds * runs for folds, runs in small) == 15 * 60


class Lowered(Exception):
    pass


@pytest.mark.parametrize(("model", "precision"), [("mlp", "float32"), ("convnet", "float32"), ("mlp", "bfloat16")])
def test_the_lowered_program_has_its_precision_and_no_loop_that_asks_the_host(demo, model, precision, monkeypatch):
    def lower(trainer, key, specs, data):
        batched = stages.batched(trainer)
        arguments = jax.eval_shape(batched.start, specs, data), data, np.int32(0), np.int32(9)
        step = jax.jit(batched.advance.__wrapped__)
        texts = [jax.export.export(step, platforms=[name])(*arguments).mlir_module() for name in ("cuda", "tpu")]
        raise Lowered(jax.make_jaxpr(step)(*arguments), texts, len(data.train.real))

    as_on_a_gpu(monkeypatch)
    monkeypatch.setattr(stages, "compiled", lower)
    sweep = {"image": SMALL, "model.kind": model, "split.validation": 0.2, "seeds": 2}
    with pytest.raises(Lowered) as raised:
        jaxface.run(sweep | {"train": {"min_grad": 1e-6, "precision": precision}}, demo.where({"eyes": "open"}))
    program, texts, folds = raised.value.args
    assert folds == 5
    assert not {"while", "cond"} & {equation.primitive.name for equation in programs.equations(program)}
    for text in texts:
        products = re.findall(r"stablehlo.dot_general .*", text)
        assert {"HIGHEST" in product for product in products} == {precision == "float32"}
        assert "callback" not in text
        for condition in re.findall(r"cond \{\n(.*?)\} do", text, re.DOTALL):
            assert re.search(r"stablehlo.compare +LT, %iterArg\w*, %c\w*,", condition)  # a counter and a constant


def test_xla_knows_the_option_for_the_same_bits_on_a_gpu():
    options = devices.compiler_options("gpu")
    assert options and jax.jit(lambda x: x + 1, compiler_options=options)(1) == 2  # an unknown name is refused


def test_the_precision_is_recorded():
    results = jaxface.run({"seeds": 1, "split.folds": 2, "train": {"epochs": 2, "precision": "bfloat16"}}, FACES)
    assert results.attrs["precision"] == "bfloat16"


@pytest.mark.parametrize(("hosts", "message"), [("a,b,c,d", "has 4 hosts"), ("", "has not started")])
def test_a_tpu_of_several_hosts_is_refused(hosts, message, monkeypatch):
    released = threading.Event()
    monkeypatch.setenv("TPU_WORKER_HOSTNAMES", hosts)
    monkeypatch.setattr(devices, "_uses_tpu", lambda: True)
    monkeypatch.setattr(devices, "_TPU_START_SECONDS", 0.05)
    monkeypatch.setattr(jax, "local_devices", released.wait)
    with pytest.raises(InputError, match=f"{message}.*--cluster"):
        devices.mesh.__wrapped__()
    released.set()
