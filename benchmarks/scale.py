"""Many runs, images and classes. Each is measured in a process of its own, for its peak memory."""

import re
from functools import partial

import by_hand
import numpy as np
from common import cmu_split, fresh_folder, main, process, race, row, seconds, synthetic, table
from training import MOMENTA, RATES, arrays, sweep_for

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


def large_sweep(path):
    faces = jaxface.load(path)
    return faces, partial(
        jaxface.run, sweep_for({"test_subjects": ["10"]}, (48, 48), 5, label="label", epochs=100), faces
    )


def many_images():
    path = synthetic(33_000, 48, 48, people=11)
    memory = process("-c", f"import scale; scale.large_sweep({str(path)!r})[1]()")[1]
    faces, ours = large_sweep(path)
    images, labels = arrays(faces.take(np.argsort(faces.table["subject"] == "10", kind="stable")), "label", (48, 48))
    data = by_hand.prepare(images, labels, 30_000)
    trial = race({style: partial(by_hand.sweep, data, 20, [0.3], [0.6], 5, 10, style) for style in by_hand.STYLES}, 1)

    def theirs():
        by_hand.sweep(by_hand.prepare(images, labels, 30_000), 20, [0.3], [0.6], 5, 100, min(trial, key=trial.get))

    mine, hand = race({"ours": ours, "theirs": theirs}, 1).values()
    table("20 seeds × 100 epochs", "jaxface s", "JAX by hand s", "times faster", "peak MB")
    row("30,000 × 2,304", mine, hand, hand / mine, round(memory))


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


if __name__ == "__main__":
    main(many_runs, many_images, many_classes)
