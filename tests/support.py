"""Small data sets, and ways to run the command."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import jaxface
from jaxface.config.files import parse_overrides
from jaxface.data.faces import Faces
from jaxface.engine.plan import Plan

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
COMMAND = [sys.executable, "-m", "jaxface"]
HOSTILE = ["<script>document.title='x'</script>", "=1+1", "50%_a&b", "$x^$", "[red]|*a*\\", "_under"]
SMALL = {"height": 15, "width": 16}


def from_arrays(store, **columns):
    columns = {name: [str(value) for value in values] for name, values in columns.items()}
    return Faces.from_columns(
        {"path": [f"row {i}" for i in range(len(store))], **columns}, store, "npz", source="made.npz"
    )


def blobs(people=8, each=9, features=60, classes=3, signal=0.5, seed=0):
    """Lopsided data: uneven classes and people, and features of unlike scale and offset."""
    rng = np.random.default_rng(seed)
    subjects = np.r_[np.repeat(np.arange(people), each), 0, 0, 1]
    labels = np.arange(len(subjects)) % (classes + 1) % classes
    x = rng.normal(size=(len(labels), features)) + signal * rng.normal(size=(classes, features))[labels]
    x = np.float32(x * rng.uniform(0.5, 3, features) + rng.normal(size=features))
    return from_arrays(x, label=labels, subject=[f"p{person}" for person in subjects])


def face(index=0, size=(30, 32)):
    return jaxface.load("demo").images(*size)[index]


def write_images(root, names, size=(12, 10)):
    """A different image for each name, whatever its extension."""
    rng = np.random.default_rng(len(names))
    for name in names:
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, size, np.uint8)).save(Path(root, name), "PNG")
    return Path(root)


def cli(*arguments, code=0, env=None, ulimit=None):
    limited = ["bash", "-c", f'ulimit {ulimit} && exec "$@"', "-"] if ulimit else []
    environment = os.environ | {"PYTHONUTF8": "1"} | (env or {})
    done = subprocess.run(
        [*limited, *COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", env=environment
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def make_plan(study, hardware):
    return Plan(study.experiment(), hardware)


def trained_batches(plan):
    """The batches of the outer folds, without the baselines'."""
    outer = [group for group in plan.groups if group.folds.start == 0]
    return [group.batch for group in outer if not plan.experiment.trials[group.trials[0]].is_baseline]


def same_results(a, b, exact=True):
    for name in a.data_vars.keys() - {"seconds"}:
        if exact or a[name].dtype.kind != "f":
            np.testing.assert_array_equal(a[name], b[name], name)
        else:
            np.testing.assert_allclose(a[name], b[name], rtol=2e-3, atol=2e-4, err_msg=name)


def offered(error):
    """The answers that a question offers, each as the dotted keys that it prints."""
    answers = []
    for line in str(error.value).splitlines():
        if line.startswith("    "):
            answers[-1] |= parse_overrides([line])
        elif line.startswith("  "):
            answers.append({})
    return answers
