"""Whole commands, each in a new process, on the usual input and on one ten times its size."""

import shutil
import sys

import numpy as np
from common import cmu_archive, cmu_split, fresh_folder, main, process, race, row, table
from PIL import Image
from training import CASES, name

import jaxface


def best(*arguments, repeats=3, **options):
    return min(process(*(a() if callable(a) else a for a in arguments), **options)[0] for _ in range(repeats))


def cold():
    """The first command finds an empty cache; later ones find decoded pixels and compiled programs there."""
    table("runs × epochs, images × pixels, hidden", "jaxface, first s", "jaxface, later s", "bare script s")
    for case in CASES:
        train, test, size, hidden, epochs, rates, momenta = case
        (faces, split), folder = cmu_split(train, test), fresh_folder()
        for files in faces.store:
            for file in files:
                shutil.copy(file, folder)
        (folder / "list.txt").write_text(
            "".join(f"{folder}/{path.split('/')[-1][:-4]}\n" for path in faces.table["path"])
        )
        keys = {
            "split.test_subjects": split["test_subjects"],
            "split.select": "none",
            "image.height": size[0],
            "image.width": size[1],
        }
        keys |= {
            "model.hidden": hidden,
            "train.epochs": epochs,
            "train.learning_rate": rates,
            "train.momentum": momenta,
        }
        command = ["-m", "jaxface", "run", "pose", "--data", folder, "--no-report", "--out", fresh_folder]
        command += [f"--set={key}={value}" for key, value in keys.items()]
        bare = [
            "by_hand.py",
            folder / "list.txt",
            train,
            f"_{120 // size[0]}",
            hidden,
            epochs,
            20,
            *(",".join(map(str, axis)) for axis in (rates, momenta)),
        ]
        times = [
            (
                best(*command, repeats=1, cache=(cache := fresh_folder())),
                best(*command, repeats=1, cache=cache),
                best(*bare, repeats=1),
            )
            for _ in range(3)
        ]
        row(name(*case), *np.min(times, axis=0).tolist())


def report():
    faces = jaxface.load(cmu_archive())
    results = jaxface.run("pose", faces)
    times = race(
        {"run": lambda: jaxface.run("pose", faces), "report": lambda: jaxface.write_report(results, fresh_folder())}, 3
    )
    table("the pose sweep, warm", "training s", "report s")
    row("from Python", *times.values())


def each_command():
    """Class folders of synthetic JPEGs, with the default sweep at 30×32."""
    drawn, times = jaxface.load("demo"), {}
    images, rng = drawn.images(), np.random.default_rng(0)
    for count in (500, 5000):
        faces, out, model = fresh_folder(), fresh_folder(), fresh_folder() / "model.npz"
        for i in range(count):
            path = faces / drawn.table["pose"][i % 480] / f"S{i % 480 // 32:03}_001_{i:08}.jpg"
            path.parent.mkdir(exist_ok=True)
            Image.fromarray(images[i % 480] // 2 + rng.integers(0, 32, images[0].shape, np.uint8)).save(path)
        commands = {
            "inspect": ["inspect", faces, "--out", fresh_folder()],
            "run --dry-run": ["run", "pose", "--data", faces, "--set", "data.label=label", "--dry-run"],
            "run": ["run", "pose", "--data", faces, "--set", "data.label=label", "--out", out],
            "run, all stored, --no-report": [
                "run",
                "pose",
                "--data",
                faces,
                "--set",
                "data.label=label",
                "--out",
                out,
                "--no-report",
            ],
            "report": ["report", out],
            "export": ["export", out, model],
            "predict, the folder": ["predict", model, faces, "--csv"],
            "predict, one image": ["predict", model, path],
            "--help": ["--help"],
        }
        for title, command in commands.items():
            times.setdefault(f"`{title}`", []).append(
                best("-m", "jaxface", *command, repeats=1 if title == "run" else 2)
            )
    table("command", "500 images s", "5,000 images s")
    for title, pair in times.items():
        row(title, *pair)
    row("`import jax`, for scale", best("-c", "import jax"), "")


def shipped():
    """Name sweeps after `shipped` to time only those."""
    from jaxface.config.files import shipped

    table("sweep on CMU, with its report", "s", "peak MB", "headline %")
    named = [sweep for sweep in shipped() if sweep in sys.argv]
    on_cmu = [sweep for sweep in shipped() if not sweep.startswith("expressions-")]
    for sweep in named or on_cmu:
        out = fresh_folder()
        data = [] if sweep == "demo" else ["--data", cmu_archive()]
        elapsed, memory, _ = process("-m", "jaxface", "run", sweep, *data, "--out", out)
        row(
            f"`{sweep}`",
            elapsed,
            round(memory),
            100 * float(jaxface.tables.headline(jaxface.open_results(out))["accuracy"][0]),
        )


if __name__ == "__main__":
    main(cold, report, each_command, shipped)
