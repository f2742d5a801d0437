"""Warm training speed: the whole `jaxface.run` call on loaded data, against peers doing the same work."""

from functools import partial

import by_hand
import numpy as np
from common import agreement, cmu_split, main, quietly, race, row, seconds, synthetic, table, timed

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


def against_jax(ours, theirs, styles=by_hand.STYLES, repeats=2):
    """The cells under `HEADINGS`, against the quickest way by hand. `theirs` takes a style, and predicts."""
    found = {style: theirs(style) for style in styles}
    quickest = min(styles, key=lambda style: seconds(partial(theirs, style)))
    same = agreement(predictions(quietly(ours)), found[quickest])
    rounds = [(seconds(ours), seconds(partial(theirs, quickest))) for _ in range(repeats)]
    mine, hand = np.min(rounds, axis=0).tolist()
    return mine, hand, hand / mine, same


def predictions(results):
    """(setting, seed, test image), for a sweep with one split."""
    return results["prediction"].isel(fold=0).values[..., results["role"].isel(fold=0).values == "test"]


def matrix_peak():
    """GFLOP/s of the best float32 product that JAX reaches here, with every device busy."""
    import jax

    from jaxface.compute import devices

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


def torch_vmap():
    """It needs `torch`."""
    import other_peers

    table("runs × epochs, images × pixels, hidden", "jaxface s", "torch.func.vmap s", *HEADINGS[2:])
    train, test, size, hidden, epochs, rates, momenta = CASES[0]
    faces, split = cmu_split(train, test)
    ours = partial(jaxface.run, sweep_for(split, size, hidden, learning_rate=rates, momentum=momenta), faces)
    data = by_hand.prepare(*arrays(faces, "pose", size), train)
    theirs = partial(other_peers.torch_vmap, data, 20, rates[0], momenta[0], hidden, epochs)
    mine, peer = race({"ours": ours, "theirs": theirs}, 2).values()
    row(name(*CASES[0]), mine, peer, peer / mine, agreement(predictions(quietly(ours)), theirs()))


def widths():
    """The first call traces and compiles, with no compilation cache on either side."""
    faces, split = cmu_split(80, 40)
    keys = {"learning_rate": 0.9, "momentum": 0.6, "epochs": 1000, "goal": 0.05}
    sweep = sweep_for(split, (30, 27), WIDTHS, 10, "expression", **keys) | {"features": {"scaling": "symmetric"}}
    images, labels = arrays(faces, "expression", (30, 27))

    def theirs(style, widths=WIDTHS):
        data = by_hand.prepare(images, labels, 80, "symmetric")
        models = [by_hand.study_mlp(width, style.samples_last) for width in widths]
        return np.concatenate([by_hand.sweep(data, m, "gdm", 10, [0.9], [0.6], 1000, style, goal=0.05) for m in models])

    trial = race({style: partial(theirs, style, [50]) for style in by_hand.STYLES}, 1)
    sides = {
        "ours": lambda: predictions(jaxface.run(sweep, faces)),
        "theirs": partial(theirs, min(trial, key=trial.get)),
    }
    table("17 hidden sizes × 10 seeds, 80 × 810, 1,000 epochs or a goal", *HEADINGS)
    for call in ("first call", "warm"):
        (mine, found), (hand, expected) = map(timed, sides.values())
        row(call, mine, hand, hand / mine, agreement(found, expected))


def direct():
    table("direct form, 20 seeds", *HEADINGS)
    for count, hidden, epochs, batch in ((5000, 5, 100, None), (5000, 64, 15, None), (5000, 64, 5, 40)):
        faces = jaxface.load(synthetic(count * 5 // 4, 30, 32, people=5))
        faces = faces.take(np.argsort(faces.table["subject"].to_numpy(), kind="stable"))
        optimizer, rate = ("adam", 1e-3) if batch else ("gdm", 0.3)
        train = {"optimizer": optimizer, "learning_rate": rate, "epochs": epochs, "batch_size": batch or "full"}
        ours = partial(jaxface.run, sweep_for({"test_subjects": ["4"]}, (30, 32), hidden, **train), faces)
        images, labels = arrays(faces, "pose", (30, 32))

        def theirs(style, rows=(images, labels, count), hidden=hidden, train=train, batch=batch):
            model = by_hand.study_mlp(hidden, style.samples_last)
            grid = 20, [train["learning_rate"]], [0.6], train["epochs"]
            return by_hand.sweep(by_hand.prepare(*rows), model, train["optimizer"], *grid, style, batch=batch)

        batches = f" in batches of {batch}" if batch else ""
        row(f"{count:,} × 960, {hidden} hidden, {epochs} epochs of {optimizer}{batches}", *against_jax(ours, theirs))


if __name__ == "__main__":
    main(gram, torch_vmap, widths, direct)
