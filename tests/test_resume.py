"""Nothing is lost: real processes are killed, starved of disk and run side by side."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import COMMAND, blobs, cli, same_results

import jaxface
from jaxface.engine.jobs import Block
from jaxface.engine.store import Store

pytestmark = pytest.mark.slow
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
SWEEP = "seeds = 6\n[data]\nsource = 'a.npz'\n[split]\nfolds = 4\n[train]\nlearning_rate = [0.1, 0.5]\nepochs = 12000\n"


@pytest.fixture(scope="module", autouse=True)
def commands_compile_optimised_code():
    """Unlike the other tests, these spend their time in training."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XLA_FLAGS", os.environ["XLA_FLAGS"].replace("--xla_backend_optimization_level=0", "").strip())
        yield


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder, faces = tmp_path_factory.mktemp("sweep"), blobs()
    np.savez(folder / "a.npz", features=faces.store, label=faces.column("label"), subject=faces.column("subject"))
    (folder / "a.toml").write_text(SWEEP)
    return folder / "a.toml"


@pytest.fixture(scope="module")
def unbroken(sweep):
    cli("run", sweep, "--no-report", "--out", sweep.parent / "unbroken")
    return jaxface.open_results(sweep.parent / "unbroken")


def start(sweep, *arguments):
    return subprocess.Popen(
        [*COMMAND, "run", sweep, "--no-report", "--out", "out", *arguments], stderr=subprocess.PIPE, text=True
    )


def has_trained_work():
    """Baselines are stored first, and have no form."""
    return any(result.form for folder in Path("out").glob(".jaxface/work/*") for result in Store(folder).read())


def wait_for_stored_work(process):
    while not has_trained_work():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


@posix
@pytest.mark.parametrize("blow", ["SIGINT", "SIGKILL"])
def test_a_killed_run_carries_on_to_the_same_results(sweep, unbroken, blow):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a child would inherit its being ignored
    process = start(sweep)
    signal.signal(signal.SIGINT, handler)
    wait_for_stored_work(process)
    process.send_signal(getattr(signal, blow))
    assert "Traceback" not in process.communicate()[1] and process.returncode != 0
    assert "stored already" in cli("run", sweep, "--no-report", "--out", "out").stderr
    same_results(unbroken, jaxface.open_results("out"))


@posix
def test_a_full_disk_loses_nothing(sweep, unbroken):
    limited = cli("run", sweep, "--no-report", "--out", "out", code=1, ulimit="-f 20")
    assert "Finished work is kept" in limited.stderr and not Path("out/results.nc").exists()
    assert "Training 0 runs" in cli("run", sweep, "--no-report", "--out", "out").stderr
    same_results(unbroken, jaxface.open_results("out"))


def test_two_processes_share_a_folder(sweep, unbroken):
    processes = [start(sweep), start(sweep)]
    messages = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    assert sorted("Training 0 runs" in message for message in messages) == [False, True]
    same_results(unbroken, jaxface.open_results("out"))


def test_only_new_work_is_trained_and_none_is_stale(monkeypatch):
    trained = []
    run_block = Block.run

    def run_and_count(block, *arguments):
        if block.is_reported:
            trained.extend(block.seeds)
        return run_block(block, *arguments)

    monkeypatch.setattr(Block, "run", run_and_count)

    def count(faces, **keys):
        trained.clear()
        sweep = {
            "seeds": 2,
            "split": {"folds": 3, "select": "none"},
            "train": {"learning_rate": [0.1, 0.5], "epochs": 20},
        }
        results, new = jaxface.run(sweep, faces, overrides=keys, out="out", report=False), len(trained)
        same_results(results, jaxface.run(sweep, faces, overrides=keys), exact=False)
        return new

    faces = blobs()
    assert [count(faces), count(faces), count(faces, seeds=3)] == [12, 0, 6]
    assert count(faces, **{"train.learning_rate": [0.9, 0.5, 0.1]}) == 6
    assert count(faces, **{"features.scaling": "minmax"}) == 12
    for path in Path("out").glob(".jaxface/work/*/*.npz"):
        path.write_bytes(path.read_bytes()[:-30])
    assert count(faces) == 12
    faces.store[0, 0] += 1
    assert count(faces) == 12
    assert len(list(Path("out/earlier").iterdir())) == 5


@posix
def test_a_cluster_that_loses_a_worker_gives_the_local_results(sweep, unbroken):
    distributed = pytest.importorskip("distributed")
    dask, local = (
        [sys.executable, "-m", "dask"],
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", "s.json"],
    )
    with contextlib.ExitStack() as stack:
        commands = [["scheduler", "--port", "0"], *[["worker", "--no-nanny", "--nthreads", "1"]] * 2]
        processes = [subprocess.Popen([*dask, *command, *local], stderr=subprocess.DEVNULL) for command in commands]
        for process in processes:
            stack.callback(process.wait)
            stack.callback(process.kill)
        client = stack.enter_context(distributed.Client(scheduler_file="s.json", timeout=60))
        client.wait_for_workers(2, timeout=60)
        process = start(sweep, "--cluster", client.scheduler.address)
        stack.callback(process.kill)
        wait_for_stored_work(process)
        processes[1].kill()
        assert process.poll() is None
        assert process.wait(timeout=200) == 0, process.stderr.read()
        same_results(unbroken, jaxface.open_results("out"))
        same_results(unbroken, jaxface.run(sweep, cluster=client))
        assert len(client.nthreads()) == 1
