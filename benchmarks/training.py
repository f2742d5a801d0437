"""Warm training speed: the whole `jaxface.run` call on loaded data, against peers doing the same work."""

import importlib.util
import itertools
from functools import partial

import by_hand
import numpy as np
import other_peers
from common import agreement, cmu_archive, cmu_split, main, process, quietly, race, row, seconds, synthetic, table

import jaxface

RATES, MOMENTA = [0.1, 0.5, 0.9, 1.5, 3, 6, 10, 20, 30, 50, 60], [0, 0.6, 0.99]
HEADINGS = "jaxface s", "JAX by hand s", "times faster", "same predictions"
WIDTHS = [1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 30, 40, 60, 80, 120, 200, 300]
# Training images, test images, image size, hidden units, epochs, rates and momenta; 20 seeds of each.
CASES = [
    (80, 40, (30, 32), 5, 1500, [0.3], [0.6]),
    (80, 40, (30, 32), 8, 200, RATES, MOMENTA),
    (408, 200, (30, 32), 5, 1500, [0.3], [0.6]),
    (408, 200, (60, 64), 5, 1500, [0.3], [0.6]),
]


def name(train, _, size, hidden, epochs, rates, momenta):
    return f"{20 * len(rates) * len(momenta)} × {epochs}, {train} × {size[0] * size[1]}, {hidden}"


def sweep_for(split, size, hidden, seeds=20, label="pose", **train):
    image = {"height": size[0], "width": size[1]}
    return {
        "seeds": seeds,
        "data": {"label": label},
        "image": image,
        "split": split,
        "model": {"hidden": hidden},
        "train": train,
    }


def arrays(faces, label, size):
    return faces.images(*size), np.unique(faces.table[label], return_inverse=True)[1]


def against_jax(ours, theirs, styles=by_hand.STYLES, repeats=3):
    """The cells under `HEADINGS`, against the quickest way by hand. `theirs` takes a style, and predicts."""
    trial = race({style: partial(theirs, style) for style in styles}, 1)
    quickest = partial(theirs, min(trial, key=trial.get))
    mine, hand = race({"ours": ours, "theirs": quickest}, repeats).values()
    return mine, hand, hand / mine, agreement(predictions(quietly(ours)), quickest())


def predictions(results):
    """(setting, seed, test image), for a sweep with one split."""
    return results["prediction"].isel(fold=0).values[..., results["role"].isel(fold=0).values == "test"]


def matrix_peak():
    """GFLOP/s of the best float32 product that JAX reaches here, with every device busy."""
    import jax

    from jaxface import devices

    rates = []
    for size in (256, 512, 1024, 2048):
        count, steps = devices.mesh().size, 2**34 // size**3
        a = devices.put(np.full((count * size, size), 1 / size, np.float32), devices.SPLIT)
        chain = devices.spread(lambda a, n=steps: jax.lax.fori_loop(0, n, lambda _, b: b @ a, a), (devices.SPLIT,))
        rates.append(2e-9 * count * steps * size**3 / race({0: lambda f=chain, a=a: f(a).block_until_ready()}, 3)[0])
    return max(rates)


def gram():
    peak = matrix_peak()
    table("runs × epochs, images × pixels, hidden", *HEADINGS, f"training's share of {peak:.0f} GFLOP/s")
    for case in CASES:
        train, test, size, hidden, epochs, rates, momenta = case
        faces, split = cmu_split(train, test)
        sweep = sweep_for(split, size, hidden, learning_rate=rates, momentum=momenta, epochs=epochs)
        images, labels = arrays(faces, "pose", size)

        def theirs(style, case=case, images=images, labels=labels):
            train, _, _, hidden, epochs, rates, momenta = case
            model = by_hand.study_mlp(hidden, style.samples_last)
            return by_hand.sweep(
                by_hand.prepare(images, labels, train), model, "gdm", 20, rates, momenta, epochs, style
            )

        ours = partial(jaxface.run, sweep, faces)
        cells = against_jax(ours, theirs, repeats=5)
        training = min(float(quietly(ours)["seconds"].sum()) for _ in range(3))
        products = 2e-9 * 20 * len(rates) * len(momenta) * epochs * train * hidden * (train + 3 * 4)
        row(name(*case), *cells, f"{products / training / peak:.0%}")


def others():
    table(
        "runs × epochs, images × pixels, hidden", "jaxface s", "scikit-learn s, scaled from 2 runs", "torch.func.vmap s"
    )
    for case in CASES:
        train, test, size, hidden, epochs, rates, momenta = case
        faces, split = cmu_split(train, test)
        ours = partial(
            jaxface.run, sweep_for(split, size, hidden, learning_rate=rates, momentum=momenta, epochs=epochs), faces
        )
        data, runs = (
            by_hand.prepare(*arrays(faces, "pose", size), train),
            list(itertools.product(range(20), rates, momenta)),
        )
        mine, loop = (
            race({0: ours}, 3)[0],
            race({0: partial(other_peers.scikit_learn, data, runs[:2], hidden, epochs)}, 1)[0],
        )
        torch = "not installed"
        if importlib.util.find_spec("torch"):
            other_peers.torch_vmap(data, 20, rates, momenta, hidden, 2)
            torch = seconds(partial(other_peers.torch_vmap, data, 20, rates, momenta, hidden, epochs))
        row(name(*case), mine, loop * len(runs) / 2, torch)


def width_sweeps():
    faces, split = cmu_split(80, 40)
    sweep = sweep_for(
        split, (30, 27), WIDTHS, 10, "expression", learning_rate=0.9, momentum=0.6, epochs=4000, goal=0.05
    )
    images, labels = arrays(faces, "expression", (30, 27))

    def theirs(style):
        data = by_hand.prepare(images, labels, 80, "symmetric")
        return [by_hand.sweep(data, 10, [0.9], [0.6], width, 4000, style, goal=0.05) for width in WIDTHS]

    return partial(jaxface.run, sweep | {"features": {"scaling": "symmetric"}}, faces), theirs


def widths():
    """Cold is the first call in a new process: tracing, compiling and training, with no compilation cache."""
    data = by_hand.prepare(*arrays(cmu_split(80, 40)[0], "expression", (30, 27)), 80, "symmetric")
    trial = {
        style: partial(by_hand.sweep, data, 10, [0.9], [0.6], 120, 100, style, goal=0.05) for style in by_hand.STYLES
    }
    style = min((times := race(trial, 2)), key=times.get)
    twice = "import training as t, jaxface.devices as d; d.mesh(); w = t.width_sweeps()[{}];"
    twice += "print(*(t.seconds(lambda: w({})) for _ in 'ab'))"
    ours, theirs = (map(float, process("-c", twice.format(*who))[2].split()) for who in ((0, ""), (1, style)))
    table("17 hidden sizes × 10 seeds, 80 × 810, goal 0.05", "jaxface s", "JAX by hand s", "times faster")
    for when, mine, hand in zip(("cold", "warm"), ours, theirs, strict=True):
        row(when, mine, hand, hand / mine)


def direct():
    table("direct form, 20 seeds", "jaxface s", "JAX by hand s", "times faster")
    for count, hidden, epochs, batch in (
        (5000, 5, 300, None),
        (5000, 64, 50, None),
        (5000, 5, 10, 40),
        (5000, 64, 5, 40),
        (400, 16, 100, 16),
    ):
        faces = jaxface.load(synthetic(count * 5 // 4, 30, 32, classes=4, people=5))
        faces = faces.take(np.argsort(faces.table["subject"].to_numpy(), kind="stable"))
        train = {"optimizer": "adam", "batch_size": batch} if batch else {}
        ours = partial(
            jaxface.run,
            sweep_for({"test_subjects": ["4"]}, (30, 32), hidden, label="label", epochs=epochs, **train),
            faces,
        )
        images, labels = arrays(faces, "label", (30, 32))

        def theirs(style, data=(images, labels, count), shape=(hidden, epochs), batch=batch):
            return by_hand.sweep(
                by_hand.prepare(*data), 20, [1e-3 if batch else 0.3], [0.6], *shape, style, batch=batch
            )

        mine, hand = against_jax(ours, theirs, 3)
        row(
            f"{count} × 960, {hidden} hidden, {epochs} epochs, {f'Adam in batches of {batch}' if batch else 'gdm'}",
            mine,
            hand,
            hand / mine,
        )


def nested():
    faces = jaxface.load(cmu_archive())
    sweeps = {
        select: sweep_for({"select": select}, (30, 32), 5, learning_rate=[0.1, 0.3, 0.9], epochs=500)
        for select in ("none", "nested")
    }
    plain, selected = race({select: partial(jaxface.run, sweep, faces) for select, sweep in sweeps.items()}, 2).values()
    table("3 rates × 20 seeds × 5 folds of CMU", "plain s", "nested s", "ratio")
    row("warm", plain, selected, selected / plain)


def convnets():
    """`vmap` over seeds against `lax.map`, which is what a tile of one lane amounts to."""
    from unittest import mock

    from jaxface.training.tiling import Tiling

    faces, split = cmu_split(408, 200)
    sweep = sweep_for(split, (30, 32), None, 8, epochs=2) | {"model": {"kind": "convnet"}}

    def timed(lanes):
        with mock.patch(
            "jaxface.estimators.descent.choose_tiling",
            lambda c, runs, e, h: Tiling(h.devices, runs // h.devices // lanes, lanes),
        ):
            jaxface.run(sweep, faces)

    times = race({lanes: partial(timed, lanes) for lanes in (1, 4)}, 2)
    table("8 convnets × 2 epochs, 408 × 960", "lax.map s", "vmap s")
    row("warm", times[1], times[4])


if __name__ == "__main__":
    main(gram, others, widths, direct, nested, convnets)
