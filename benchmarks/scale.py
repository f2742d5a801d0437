"""Many runs, images and classes. Each is measured in a process of its own, for its peak memory."""

import re
from functools import partial

import by_hand
import numpy as np
from common import cmu_split, fresh_folder, main, process, row, seconds, synthetic, table
from training import HEADINGS, MOMENTA, RATES, against_jax, arrays, sweep_for

import jaxface


def time_runs(runs):
    """Runs a second, warm; then the same sweep is written to a folder with its report."""
    faces, split = cmu_split(80, 40)
    rates, momenta = (RATES, MOMENTA) if runs == 660 else (np.geomspace(0.1, 60, runs // 200), np.linspace(0, 0.99, 10))
    work = partial(jaxface.run, sweep_for(split, (30, 32), 8, learning_rate=rates, momentum=momenta, epochs=200), faces)
    written = seconds(partial(work, out=fresh_folder()))
    print(runs / min(seconds(work) for _ in range(9 if runs == 660 else 1)), written)


def many_runs():
    table(
        "runs of 200 epochs on 80 × 960",
        "runs a second",
        "share of that at 660",
        "first call with all files s",
        "peak MB",
    )
    for runs in (660, 10_000, 100_000):
        _, memory, printed = process("-c", f"import scale; scale.time_runs({runs})")
        speed, written = map(float, printed.split())
        base = speed if runs == 660 else base
        row(f"{runs:,}", round(speed), f"{speed / base:.0%}", written, round(memory))


def many_images():
    faces = jaxface.load(synthetic(33_000, 48, 48, people=11))
    faces = faces.take(np.argsort(faces.table["subject"] == "10", kind="stable"))
    ours = partial(jaxface.run, sweep_for({"test_subjects": ["10"]}, (48, 48), 5, epochs=30), faces)
    images, labels = arrays(faces, "pose", (48, 48))

    def theirs(style):
        model = by_hand.study_mlp(5, style.samples_last)
        return by_hand.sweep(by_hand.prepare(images, labels, 30_000), model, "gdm", 20, [0.3], [0.6], 30, style)

    table("direct form, 20 seeds", *HEADINGS)
    sharded = [style for style in by_hand.STYLES if style.sharded]
    row("30,000 × 2,304, 5 hidden, 30 epochs of gdm", *against_jax(ours, theirs, sharded, repeats=1))


def dry_run_with_classes(shape, columns, *settings):
    """Plan a sweep on random 8 × 8 images with these columns, and print its row of the table."""
    folder = fresh_folder()
    count = len(columns["subject" if "subject" in columns else "label"])
    images = np.random.default_rng(0).integers(0, 256, (count, 8, 8), np.uint8)
    np.savez(folder / "faces.npz", images=images, **columns)
    (folder / "sweep.toml").write_text("[data]\nsource = 'faces.npz'\n[train]\nlearning_rate = [0.1, 0.3]\n")
    overrides = [f"--set={setting}" for setting in settings]
    elapsed, memory, plan = process("-m", "jaxface", "run", folder / "sweep.toml", "--dry-run", *overrides)
    estimate = re.search(r"memory +about (.+) GB", plan)[1]
    row(shape, elapsed, round(memory), estimate)


def many_classes():
    """A dry run holds the data and the splits. The estimate that it prints is for the training that would follow."""
    classes = 10_000
    image = np.arange(5 * classes)
    label = image // 5
    table("dry run, 10,000 classes of 5 images", "s", "peak MB", "estimate for training, GB")
    dry_run_with_classes("people unknown", {"label": label})
    for people in (25_000, 400, 20):
        dry_run_with_classes(f"{people:,} people", {"label": label, "subject": image % people})
    dry_run_with_classes("the label is the person", {"subject": label}, "data.label=subject", "split.by=image")


def measure_growth(shape, arrays, sweep):
    """Plan a sweep on these arrays, run it with its report, and print its row of the table."""
    folder = fresh_folder()
    np.savez(folder / "faces.npz", **arrays)
    (folder / "sweep.toml").write_text(f"data.source = 'faces.npz'\n{sweep}")
    command = ("-m", "jaxface", "run", folder / "sweep.toml", "--out", folder / "out")
    _, _, plan = process(*command, "--dry-run")
    estimate = 1024 * float(re.search(r"memory +about (.+) GB", plan)[1])
    _, peak, _ = process(*command)
    sizes = {path: path.stat().st_size / 2**20 for path in (folder / "out").rglob("*") if path.is_file()}
    stored_work = sum(size for path, size in sizes.items() if ".jaxface" in path.parts)
    files = sum(sizes.values()) - stored_work
    row(shape, round(peak), round(estimate), estimate / peak, sizes[folder / "out/results.nc"], files, stored_work)


def random_images(count, height, width, **columns):
    images = np.random.default_rng(0).integers(0, 256, (count, height, width), np.uint8)
    return {"images": images, "label": np.arange(count) % 4, **columns}


def growth():
    """The memory and the files of a whole command, beside what its dry run expects. The images are noise."""
    table("sweep", "peak MB", "dry run MB", "ratio", "results.nc MB", "all files MB", "stored work MB")
    measure_growth("leave-one-out on 3,000 rows", random_images(3000, 8, 8), "split.folds = 3000\nmodel.kind = 'knn'")
    measure_growth(
        "100,000 runs of 200 epochs on 120 × 960",
        random_images(120, 30, 32, subject=np.arange(120) // 4 % 3),
        "split = { test_subjects = ['2'], select = 'none' }\nmodel.hidden = 8\ntrain.epochs = 200\n"
        f"train.learning_rate = {np.geomspace(0.1, 60, 500).tolist()}\n"
        f"train.momentum = {np.linspace(0, 0.99, 10).tolist()}",
    )
    measure_growth(
        "20 seeds on 20,000 × 2,304",
        random_images(20_000, 48, 48, subject=np.arange(20_000) // 4 % 10),
        "split.test_subjects = ['9']\ntrain.epochs = 5",
    )
    rng = np.random.default_rng(0)
    measure_growth(
        "regression, 40 settings × 20 seeds on 5,000 × 64",
        random_images(5000, 8, 8, subject=np.arange(5000) // 50, pan=rng.normal(size=5000), tilt=rng.normal(size=5000)),
        "data.task = 'regression'\ndata.label = ['pan', 'tilt']\ntrain.epochs = 5\n"
        f"train.learning_rate = {np.geomspace(0.001, 0.1, 40).tolist()}",
    )


if __name__ == "__main__":
    main(many_runs, many_images, many_classes, growth)
