"""Whole commands, each in a new process, on the usual input and on one ten times its size."""

import itertools
import os
import shutil
import sys
from pathlib import Path

import numpy as np
from common import cmu_archive, cmu_split, fresh_folder, main, process, row, synthetic, table
from PIL import Image
from training import CASES, name

import jaxface


def best(*arguments, repeats=3, **options):
    return min(process(*(a() if callable(a) else a for a in arguments), **options)[0] for _ in range(repeats))


def cold():
    """A first command finds an empty cache. A later one finds compiled programs there, on both sides."""
    headings = "jaxface, first s", "bare script, first s", "jaxface, later s", "bare script, later s", "accuracies"
    table("runs × epochs, images × pixels, hidden", *headings)
    for case in CASES:
        train, test, size, hidden, epochs, rates, momenta = case
        faces, split = cmu_split(train, test)
        folder = fresh_folder()
        for file in itertools.chain(*faces.store):
            shutil.copy(file, folder)
        listing = fresh_folder() / "list.txt"
        listing.write_text("".join(f"{folder / Path(path).stem}\n" for path in faces.table["path"]))
        keys = {"split.test_subjects": split["test_subjects"], "split.select": "none"}
        keys |= {"image.height": size[0], "image.width": size[1], "model.hidden": hidden}
        keys |= {"train.epochs": epochs, "train.learning_rate": rates, "train.momentum": momenta}
        command = ["-m", "jaxface", "run", "pose", "--data", folder, "--no-report"]
        command += [f"--set={key}={value}" for key, value in keys.items()]
        grid = [",".join(map(str, axis)) for axis in (rates, momenta)]
        bare = ["by_hand.py", listing, train, f"_{120 // size[0]}", hidden, epochs, *grid]

        cache = fresh_folder()
        times = []
        for _ in ("first", "later"):
            out = fresh_folder()
            times.append(process(*command, "--out", out, cache=cache)[0])
            elapsed, _, printed = process(*bare, cache=cache)
            times.append(elapsed)
        accuracy = float(jaxface.open_results(out)["test_accuracy"].mean())
        assert abs(accuracy - float(printed)) < 0.01
        row(name(*case), *times, f"{accuracy:.3f}, {float(printed):.3f}")


def against_a_checkout():
    """Whole commands beside the code in the folder that `JAXFACE_OTHER` names, such as an earlier commit's."""
    checkouts = None, os.environ["JAXFACE_OTHER"]
    table("command", "this code s", "the other s", "share", "largest difference in the headline")

    def compare(title, arguments, caches):
        outs = [fresh_folder() for _ in checkouts]
        mine, other = (
            process("-m", "jaxface", "run", *arguments, "--out", out, cache=cache, checkout=checkout)[0]
            for out, cache, checkout in zip(outs, caches, checkouts, strict=True)
        )
        ours, theirs = (jaxface.tables.headline(jaxface.open_results(out))["value"] for out in outs)
        row(title, mine, other, mine / other, float(abs(ours - theirs).max()))

    caches = [fresh_folder() for _ in checkouts]
    for when in ("first", "later", "later"):
        compare(f"`pose`, {when}", ["pose", "--data", cmu_archive()], caches)
    study = ["expressions-7", "--data", synthetic(1280, 150, 110), "--set", "image.crop=none"]
    compare("the nested subspace study", study, caches)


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
    on_cmu = [sweep for sweep in shipped() if not sweep.startswith(("expressions-", "angles"))]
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
    main(cold, against_a_checkout, each_command, shipped)
