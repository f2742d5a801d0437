"""Timing, data and printing that the benchmarks share."""

import contextlib
import io
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SCRATCH = tempfile.TemporaryDirectory()
os.environ.setdefault("JAXFACE_CACHE", f"{SCRATCH.name}/cache")


def cmu_archive():
    archive = Path(os.environ.get("JAXFACE_DATA", ""), "faces.tar.gz")
    if not archive.is_file():
        sys.exit("Set JAXFACE_DATA to a folder that holds the CMU faces.tar.gz.")
    return archive


def cmu_split(train, test):
    """So many CMU images of the first 13 people to train, and of the other 7 to test."""
    import jaxface

    faces = jaxface.load(cmu_archive())
    held_out = sorted(set(faces.table["subject"]))[13:]
    is_test, rng = faces.table["subject"].isin(held_out).to_numpy(), np.random.default_rng(0)
    rows = [
        rng.choice(np.flatnonzero(side), size, replace=False) for side, size in ((~is_test, train), (is_test, test))
    ]
    return faces.take(np.concatenate(rows)), {"test_subjects": held_out, "select": "none"}


def shaded(images, rng):
    """Each image under a light of its own, so that none is taken for another's copy and kept from training."""
    from PIL import Image

    size = images.shape[2], images.shape[1]
    lights = rng.uniform(0.5, 1, (len(images), 8, 8)).astype(np.float32)
    return np.stack(
        [
            np.uint8(image * np.asarray(Image.fromarray(light).resize(size, Image.Resampling.BILINEAR)))
            for image, light in zip(images, lights, strict=True)
        ]
    )


def synthetic(count, height, width, classes=7, people=40):
    """An .npz of the demo's synthetic faces, repeated with shading and noise. It serves for timing only."""
    import jaxface

    rng = np.random.default_rng(0)
    drawn = jaxface.load("demo")
    rows = rng.integers(len(drawn), size=count)
    images = shaded(drawn.images(height, width)[rows] // 2, rng) + rng.integers(0, 32, (count, height, width), np.uint8)
    path = Path(SCRATCH.name, f"{count}x{height}x{width}.npz")
    poses = drawn.table["pose"].to_numpy(str)[rows]
    np.savez(path, images=images, label=rows // 2 % 16 % classes, pose=poses, subject=np.arange(count) % people)
    return path


def quietly(work):
    with contextlib.redirect_stderr(io.StringIO()):  # each run says what it read
        return work()


def timed(work):
    began = time.perf_counter()
    result = quietly(work)
    return time.perf_counter() - began, result


def seconds(work):
    return timed(work)[0]


def agreement(ours, theirs, least=0.95):
    """The share of predictions that are the same. Rounding differs, and training can magnify that."""
    share = np.mean(np.asarray(ours) == np.asarray(theirs))
    if share < least:
        sys.exit(f"Only {share:.1%} of the predictions are the same, so the two sides do different work.")
    return f"{share:.1%}"


def race(contenders, repeats=5):
    """Each contender's best warm time. They take turns, so that a noisy moment hits them all."""
    for work in contenders.values():
        seconds(work)
    rounds = [{name: seconds(work) for name, work in contenders.items()} for _ in range(repeats)]
    return {name: min(times[name] for times in rounds) for name in contenders}


def process(*arguments, cache=None, checkout=None):
    """Run Python afresh; return its seconds, its peak memory in MB, and its output."""
    environment = os.environ | ({"JAXFACE_CACHE": str(cache)} if cache else {})
    if checkout:
        environment["PYTHONPATH"] = str(checkout)
    # A child inherits its parent's peak, so a small launcher stands between them.
    launcher = (
        "import json, resource, subprocess, sys, time; t = time.perf_counter();"
        "done = subprocess.run([sys.executable, *sys.argv[1:]], capture_output=True, text=True);"
        "sys.exit(done.stderr) if done.returncode else print(json.dumps([time.perf_counter() - t,"
        "resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, done.stdout]))"
    )
    command = [sys.executable, "-c", launcher, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=environment, cwd=Path(__file__).parent))


def fresh_folder():
    return Path(tempfile.mkdtemp(dir=SCRATCH.name))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def table(*headings):
    print()
    row(*headings)
    row(*["---"] * len(headings))


def main(*benchmarks):
    """Run the benchmarks named on the command line, or all of them."""
    import jax

    from jaxface.training.tiling import local_hardware

    hardware = local_hardware()
    print(f"Python {platform.python_version()}, JAX {jax.__version__}, {hardware.devices} × {hardware.kind}")
    for benchmark in benchmarks:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
